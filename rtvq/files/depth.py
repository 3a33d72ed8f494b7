"""How the source's samples were stored, so that decoding can store them in the same way."""

import enum

_FLOAT = 128


class Depth(enum.Enum):
    """Each value is the container's code: the number of bits, plus 128 for floating point."""

    INT8 = 8
    INT16 = 16
    INT24 = 24
    INT32 = 32
    FLOAT32 = _FLOAT + 32
    FLOAT64 = _FLOAT + 64

    def __str__(self) -> str:
        return f"{self.bits}-bit {'float' if self.is_float else 'integer'}"

    @property
    def bits(self) -> int:
        return self.value % _FLOAT

    @property
    def is_float(self) -> bool:
        return self.value > _FLOAT
