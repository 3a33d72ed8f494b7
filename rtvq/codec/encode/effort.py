"""How hard the encoder works. The format does not depend on it."""

from typing import Literal, NamedTuple, TypeAlias

from rtvq.errors import RtvqError

Effort: TypeAlias = Literal["fast", "default", "best"]


GAIN_DEPTHS = (6, 8, 9)  # bits in a vector. From 9, a search has stages and costs far more.
DEPTHS = (12, 16, 20, 24)  # at which the survivors are given
BEAM_BYTES = (8, 9, 21, 22)  # in a channel's frame


class Work(NamedTuple):
    beam: tuple[int, ...]  # paths kept across a frame's vectors, at each of BEAM_BYTES
    survivors: tuple[int, ...]  # kept from one stage of a vector to the next
    gains: tuple[int, ...]  # gains tried on each frame, at each of GAIN_DEPTHS
    adapts: bool  # from 8 bits on: one more of them after a poor first, or one fewer after a good
    patience: float  # the share of the best try's cost by which another may fall behind it
    eighths: int  # of a large listed codebook, in each scan
    shaping_period: int  # frames between two looks at the input's spectrum
    bass_bytes: int  # in a channel's frame, up to which it resolves the bass too
    balances: bool  # whether it keeps the treble's energy
    # Up to so many bits in a channel's frame, the search is greedy, and may use poles and long taps
    # that are a few frames old. A pair's shares stay equal, as the larger would be searched slowly.
    coarse_bits: int


EFFORTS = {
    "fast": Work((1, 1, 1, 1), (1, 1, 1, 1), (1, 1, 1), False, 0.15, 3, 20, 0, False, 96),
    "default": Work((3, 2, 2, 1), (3, 4, 3, 2), (3, 2, 1), True, 0.3, 4, 4, 21, True, 0),
    "best": Work((8, 8, 8, 8), (8, 8, 8, 8), (3, 3, 4), False, 1, 8, 4, 24, True, 0),
}


def check_effort(effort: Effort) -> Effort:
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise RtvqError(f"the effort must be one of {', '.join(EFFORTS)}, not {effort!r}")
    return effort
