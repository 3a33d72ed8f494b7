"""How hard the encoder works. The format does not depend on it."""

from typing import Literal, NamedTuple, TypeAlias

Effort: TypeAlias = Literal["fast", "default", "best"]


GAINS_UP_TO = (8, 14, 24)
"""Bits in a vector. Deeper searches cost more, and gain less from trying several gains."""


class Work(NamedTuple):
    beam: int  # paths kept across a frame's vectors
    gains: tuple[int, ...]  # gains tried on each frame, for each range of depths
    shaping_period: int  # frames between two looks at the input's spectrum
    coarse_bits: int  # up to so many bits a frame, the search may use long taps a few frames old


EFFORTS = {
    "fast": Work(1, (1, 1, 1), 8, 72),
    "default": Work(2, (3, 2, 1), 4, 0),
    "best": Work(8, (7, 5, 3), 1, 0),
}
