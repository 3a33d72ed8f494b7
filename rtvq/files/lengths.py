"""Lengths of audio: seconds as samples, and blocks cut to one size. It loads no kernels."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

NEVER = 1 << 61
"""A sample past the end of any audio. The sum of two still fits in 64 bits."""


def to_samples(seconds: float, sample_rate: int) -> int:
    """The nearest sample, from 0 to NEVER."""
    return round(min(max(seconds, 0) * sample_rate, NEVER))


def recut(blocks: Iterable[NDArray[np.float32]], samples: int) -> Iterator[NDArray[np.float32]]:
    """The same audio in blocks of that many samples. Only the last may have fewer."""
    rest = None
    for block in blocks:
        rest = block if rest is None else np.concatenate([rest, block])
        while len(rest) >= samples:
            yield rest[:samples]
            rest = rest[samples:]
    if rest is not None and len(rest):
        yield rest
