"""Whether an audio file and a `.rtvq` file hold the same sound, without decoding much of either."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.pcm import cleaned
from rtvq.errors import RtvqError
from rtvq.files.damage import DamagedFileError
from rtvq.files.paths import Name
from rtvq.files.whole import read

BLOCK = 1 << 16  # samples that are compared
_MOST_NOISE = 0.7  # of the sound's energy; white noise at the lowest rate has about 0.4


def is_alike(blocks: Iterator[NDArray[np.float32]], coded: Name, first: int, rate: int) -> bool:
    """By the first of `blocks` that is not silent. They start at the sample `first` of `coded`."""
    sound = next(blocks, None)
    if sound is None:
        return True
    while not sound.any() and (following := next(blocks, None)) is not None:
        first, sound = first + len(sound), following
    try:
        heard = read(coded, start=first / rate, duration=len(sound) / rate)[0]
    except DamagedFileError as error:
        heard = error.pcm
    except RtvqError:  # it ends before that
        return False
    sound = cleaned(sound)
    if heard.shape != sound.shape:
        return False
    return bool(np.square(heard - sound).sum() <= _MOST_NOISE * np.square(sound).sum())
