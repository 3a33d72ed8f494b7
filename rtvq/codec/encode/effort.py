"""How hard the encoder works. The format does not depend on it."""

from typing import Literal, NamedTuple, TypeAlias

from rtvq.errors import RtvqError

Effort: TypeAlias = Literal["fast", "default", "best"]


DEEP = 9  # bits in a vector. Such searches cost too much for several gains, but at the best effort.
DEPTHS = (12, 16, 20, 24)  # at which the survivors are given


class Work(NamedTuple):
    beam: tuple[int, int]  # paths kept across a frame's vectors: below 2 bits a sample, and from it
    survivors: tuple[int, ...]  # kept from one stage of a vector to the next
    gains: tuple[int, int]  # gains tried on each frame: below DEEP, and from there on
    coverage: float  # of a large listed codebook, in each scan
    shaping_period: int  # frames between two looks at the input's spectrum
    resolves_bass: bool
    # Up to so many bits in a channel's frame, the search may use long taps that are a few frames
    # old, and a pair's shares stay equal, since the larger would need a slower search.
    coarse_bits: int


EFFORTS = {
    "fast": Work((1, 1), (1, 1, 1, 1), (1, 1), 0.375, 16, False, 64),
    "default": Work((3, 2), (4, 4, 3, 2), (3, 1), 0.5, 4, True, 0),
    "best": Work((8, 8), (8, 8, 8, 8), (4, 4), 1, 4, True, 0),
}


def check_effort(effort: Effort) -> Effort:
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise RtvqError(f"the effort must be one of {', '.join(EFFORTS)}, not {effort!r}")
    return effort
