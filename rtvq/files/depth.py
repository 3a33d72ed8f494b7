"""How the source's samples were stored, so that decoding can store them in the same way."""

import enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


def to_integers(pcm: NDArray[np.float32], bits: int) -> NDArray[Any]:
    """Round to `bits` bits, saturating. The result is int16 up to 16 bits, and int32 above."""
    scale = 2.0 ** (bits - 1)
    scaled = np.multiply(pcm, scale, dtype=np.float32 if bits <= 24 else np.float64)
    scaled.clip(-scale, scale - 1, out=scaled)
    return np.rint(scaled, out=scaled).astype("<i2" if bits <= 16 else "<i4")
