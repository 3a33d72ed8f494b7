"""Which channel goes where: from a device into the codec, and from a source to the outputs."""

import math
from collections.abc import Sequence, Sized

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import MAX_CHANNELS
from rtvq.errors import RtvqError

_LEFT, _RIGHT, _CENTRE, _LFE = (1, 0), (0, 1), (math.sqrt(0.5),) * 2, (0, 0)
_SURROUNDS = (math.sqrt(0.5), 0), (0, math.sqrt(0.5))
_IN_STEREO = {  # ITU-R BS.775's weights, for the usual layout of each number of channels
    3: (_LEFT, _RIGHT, _CENTRE),
    4: (_LEFT, _RIGHT, *_SURROUNDS),
    5: (_LEFT, _RIGHT, _CENTRE, *_SURROUNDS),
    6: (_LEFT, _RIGHT, _CENTRE, _LFE, *_SURROUNDS),
    7: (_LEFT, _RIGHT, _CENTRE, _LFE, (0.5, 0.5), *_SURROUNDS),
    8: (_LEFT, _RIGHT, _CENTRE, _LFE, *_SURROUNDS, *_SURROUNDS),
}


def check_channels(name: str, numbers: Sequence[int]) -> tuple[int, ...]:
    """Channels as users count them, from 1, to indices."""
    if not isinstance(numbers, Sized):
        raise RtvqError(f"{name} must be a list, such as [{numbers!r}]")
    if len(numbers) == 0 or any(number not in range(1, MAX_CHANNELS + 1) for number in numbers):
        raise RtvqError(f"{name} must be numbers from 1 to {MAX_CHANNELS}, not {list(numbers)}")
    if len(set(numbers)) < len(numbers):
        raise RtvqError(f"{name} names a channel twice: {list(numbers)}")
    return tuple(int(number) - 1 for number in numbers)


def weights(channels: int, outputs: int, pan: float) -> NDArray[np.float64]:
    """`(channels, outputs)`. No output gets more than the loudest channel, in all.

    One channel plays on the first two outputs. More than there are outputs are mixed down.
    `pan`, from -1 to 1, moves the second output's sound to the first, or the other way.
    """
    if channels <= outputs:
        matrix = np.eye(channels, outputs)
        if channels == 1:
            matrix[0, :2] = 1
    elif outputs <= 2 and channels in _IN_STEREO:
        matrix = np.array(_IN_STEREO[channels], float).reshape(channels, outputs, -1).sum(axis=2)
    else:
        matrix = np.eye(outputs)[np.arange(channels) % outputs]
    matrix /= matrix.sum(axis=0).max()
    if outputs > 1 and pan:
        near, far, amount = int(pan > 0), int(pan < 0), abs(pan)
        matrix[:, near] = (matrix[:, near] + amount * matrix[:, far]) / (1 + amount)
        matrix[:, far] *= 1 - amount
    return matrix
