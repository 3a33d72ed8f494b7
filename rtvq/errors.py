"""The error that rtvq raises for input that it cannot use."""


class RtvqError(ValueError):
    """Something given to rtvq is wrong. The message is one line, and names the cause."""
