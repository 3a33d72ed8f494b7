"""Audio as users hand it over."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtvq.errors import RtvqError

_INT16_STEP = np.float32(2**-15)


def check_samples(pcm: ArrayLike, channels: int) -> NDArray[Any]:
    """`pcm` as an array, if it is float or int16 audio with that many channels."""
    samples = np.asarray(pcm)
    dtype, shape = samples.dtype, samples.shape
    if dtype.kind != "f" and (dtype.kind, dtype.itemsize) != ("i", 2):
        raise RtvqError(f"samples must be floats, with full scale at 1.0, or int16, not {dtype}")
    if shape[1:] != (channels,) and (len(shape) != 1 or channels != 1):
        hint = "; transpose it" if len(shape) == 2 and shape[0] == channels else ""
        raise RtvqError(f"samples must have the shape (samples, {channels}), not {shape}{hint}")
    return samples


def as_floats(samples: NDArray[Any]) -> NDArray[np.float32]:
    """Checked samples as interleaved, aligned float32."""
    if samples.dtype == np.float32 and samples.flags.aligned:
        return samples.ravel()
    if samples.dtype.kind == "i":
        return (samples.astype(np.float32) * _INT16_STEP).ravel()
    with np.errstate(over="ignore"):  # the encoder counts and cleans what is not finite
        return samples.astype(np.float32).ravel()
