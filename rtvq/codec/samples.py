"""Audio as users hand it over, and as they want it back."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from rtvq.errors import RtvqError

Bytes: TypeAlias = bytes | bytearray | memoryview

RAW_FORMATS = {"int16": "<i2", "int24": "V3", "int32": "<i4", "float32": "<f4"}
OUTPUT_TYPES = tuple(np.dtype(kind) for kind in (np.float32, np.int16, np.int32))


def check_samples(pcm: ArrayLike, channels: int) -> NDArray[Any]:
    """`pcm` as an array, if it is float, int16 or int32 audio with that many channels."""
    if isinstance(pcm, bytes | bytearray):
        raise RtvqError(f"raw bytes need their sample format: one of {', '.join(RAW_FORMATS)}")
    samples = np.asarray(pcm)
    dtype, shape = samples.dtype, samples.shape
    if dtype.kind != "f" and (dtype.kind, dtype.itemsize) not in (("i", 2), ("i", 4)):
        raise RtvqError(
            f"samples must be floats, with full scale at 1.0, or int16 or int32, not {dtype}"
        )
    if shape[1:] != (channels,) and (len(shape) != 1 or channels != 1):
        hint = "; transpose it" if len(shape) == 2 and shape[0] == channels else ""
        raise RtvqError(f"samples must have the shape (samples, {channels}), not {shape}{hint}")
    return samples


def unpack(data: Any, sample_format: DTypeLike, channels: int) -> NDArray[Any]:
    """Interleaved little-endian bytes as `(samples, channels)`."""
    name = getattr(sample_format, "__name__", None) or str(sample_format)
    if name not in RAW_FORMATS:
        raise RtvqError(f"the sample format must be one of {', '.join(RAW_FORMATS)}, not {name!r}")
    kind, octets = np.dtype(RAW_FORMATS[name]), np.frombuffer(as_bytes(data, "raw PCM"), np.uint8)
    if len(octets) % (stride := kind.itemsize * channels):
        raise RtvqError(
            f"{len(octets)} bytes are not whole samples: {channels} channel(s) of {name} "
            f"take {stride} bytes"
        )
    if name == "int24":
        octets, kind = np.pad(octets.reshape(-1, 3), ((0, 0), (1, 0))).ravel(), np.dtype("<i4")
    return octets.view(kind).reshape(-1, channels)


def as_bytes(data: Any, name: str) -> bytes:
    """Anything that holds single bytes. Wider items are samples, or some other mistake."""
    if type(data) is bytes:
        return data
    try:
        view = memoryview(data)
    except TypeError:
        raise RtvqError(f"{name} must be bytes, not {type(data).__name__}") from None
    if view.itemsize != 1:
        raise RtvqError(f"{name} must be bytes, not items of {view.itemsize} bytes")
    return view.tobytes()


def as_floats(samples: NDArray[Any]) -> NDArray[np.float32]:
    """Checked samples as interleaved, aligned float32."""
    if samples.dtype == np.float32 and samples.flags.aligned:
        return samples.ravel()
    if samples.dtype.kind == "i":
        floats = samples.astype(np.float32, order="C").ravel()
        floats *= np.float32(2.0 ** (1 - 8 * samples.itemsize))
        return floats
    with np.errstate(all="ignore"):  # the encoder counts and cleans what is not finite
        return samples.astype(np.float32).ravel()


def check_output_type(dtype: DTypeLike) -> np.dtype[Any]:
    try:
        if (kind := np.dtype(dtype)) in OUTPUT_TYPES:
            return kind
    except TypeError:
        pass
    raise RtvqError(f"samples come as float32, int16 or int32, not {dtype}")


def as_type(pcm: NDArray[np.float32], kind: np.dtype[Any]) -> NDArray[Any]:
    """As one of OUTPUT_TYPES."""
    return pcm if kind.kind == "f" else to_integers(pcm, 8 * kind.itemsize)


def to_integers(pcm: NDArray[np.float32], bits: int) -> NDArray[Any]:
    """Round to `bits` bits, saturating. The result is int16 up to 16 bits, and int32 above."""
    scale = 2.0 ** (bits - 1)
    scaled = np.multiply(pcm, scale, dtype=np.float32 if bits <= 24 else np.float64)
    scaled.clip(-scale, scale - 1, out=scaled)
    return np.rint(scaled, out=scaled).astype("<i2" if bits <= 16 else "<i4")
