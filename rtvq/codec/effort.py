"""How hard the encoder works. The format does not depend on it."""

from typing import Literal, NamedTuple, TypeAlias

Effort: TypeAlias = Literal["fast", "default", "best"]


class Work(NamedTuple):
    beam: int  # paths kept across a frame's vectors
    gains: int  # gains tried on each frame
    shaping_period: int  # frames between two looks at the input's spectrum


EFFORTS = {"fast": Work(1, 1, 8), "default": Work(2, 3, 4), "best": Work(8, 7, 1)}
