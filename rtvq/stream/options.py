"""The loop's choices and limits. Importing them loads no Numba."""

from typing import Literal, TypeAlias, get_args

Listen: TypeAlias = Literal["decoded", "original", "residual", "error"]
LISTENS: tuple[Listen, ...] = get_args(Listen)

DEFAULT_BLOCK = 512  # samples in each call, for a file
DEFAULT_BUFFER = 0.02  # seconds of fed packets that are kept in hand
MAX_BUFFER = 5.0
MAX_GAIN_DB = 24
