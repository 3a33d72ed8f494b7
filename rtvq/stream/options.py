"""The loop's choices and limits. Importing them loads no Numba."""

from typing import Literal, TypeAlias, get_args

from rtvq.errors import RtvqError

Listen: TypeAlias = Literal["decoded", "original", "residual", "error"]
LISTENS: tuple[Listen, ...] = get_args(Listen)

DeviceName: TypeAlias = int | str | None
"""A device's number, a part of its name, or None for the default."""

DEFAULT_BLOCK = 512  # samples in each of the file driver's calls
MAX_BLOCK = 1 << 22
MAX_PERIOD = 8192  # samples in each of a device's calls
DEFAULT_BUFFER = 0.02  # seconds of received packets that are kept in hand
MAX_BUFFER = 5.0


def check_period(period: int | None) -> None:
    if period is not None and not 1 <= period <= MAX_PERIOD:
        raise RtvqError(f"the period must be 1 to {MAX_PERIOD} samples, not {period}")
