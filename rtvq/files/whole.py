"""A whole `.rtvq` file in one call."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from rtvq.codec.core.layout import MAX_CHANNELS
from rtvq.codec.encode.effort import Effort
from rtvq.codec.encoder import Encoder
from rtvq.codec.format import Format
from rtvq.codec.preset import Preset
from rtvq.codec.samples import as_type, check_output_type, check_samples
from rtvq.errors import RtvqError
from rtvq.files.coding import cleaning_note, decode_blocks, encode_blocks
from rtvq.files.damage import DamagedFileError
from rtvq.files.depth import Depth
from rtvq.files.metadata import Metadata
from rtvq.files.paths import CODED, Name, open_input, open_output
from rtvq.files.reader import ContainerReader

_BLOCK = 1 << 16  # samples


def write(
    file: Name | io.BufferedIOBase,
    pcm: ArrayLike,
    sample_rate: int,
    *,
    bitrate: float | None = None,
    effort: Effort = "default",
    preset: Preset | Name | None = None,
    metadata: Metadata | None = None,
) -> None:
    """Encode `pcm`, which is as `Encoder.encode` takes it, to a path or an open binary file.

    `bitrate` is in bit/s for all channels together. A file at that path is replaced once the new
    one is complete. Samples that had to be cleaned give a `RuntimeWarning`.
    """
    samples = np.asarray(pcm)
    channels = samples.shape[1] if samples.ndim == 2 else 1
    if channels > MAX_CHANNELS >= len(samples):
        raise RtvqError(f"samples must be (samples, channels), not {samples.shape}; transpose it")
    encoder = Encoder(Format(sample_rate, channels, bitrate, preset), effort)
    check_samples(samples, channels)
    if not isinstance(metadata, Metadata | None):
        raise RtvqError(f"metadata must be an rtvq.Metadata, not {type(metadata).__name__}")
    depth = Depth(8 * samples.itemsize) if samples.dtype.kind == "i" else Depth.FLOAT32
    blocks = (samples[at : at + _BLOCK] for at in range(0, len(samples), _BLOCK))
    with contextlib.ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            file = stack.enter_context(open_output(file, force=True, kind=CODED))
        encode_blocks(blocks, encoder, file, depth, metadata=metadata)
    if encoder.cleaned_samples:
        warnings.warn(cleaning_note(encoder.cleaned_samples), RuntimeWarning, stacklevel=2)


def read(
    file: Name | io.BufferedIOBase,
    *,
    start: float = 0,
    duration: float | None = None,
    preset: Preset | Name | None = None,
    dtype: DTypeLike = np.float32,
) -> tuple[NDArray[Any], int]:
    """Decode a path or an open binary file to `(samples, channels)` and its sample rate.

    `start` and `duration` are in seconds. A damaged file raises `DamagedFileError`, which holds
    what was recovered. `preset` is used only in place of damaged tables.
    """
    kind = check_output_type(dtype)
    with _reading(file, preset) as (name, reader):
        pcm = bytearray()  # grows in place, where joining blocks would need twice the memory
        for block in decode_blocks(reader, start, duration):
            pcm += as_type(block, kind).data
    samples = np.frombuffer(pcm, kind).reshape(-1, reader.format.channels)
    if reader.damage:
        raise DamagedFileError(f"{name} is damaged: {reader.damage}", samples, reader.damage)
    return samples, reader.format.sample_rate


def read_metadata(file: Name | io.BufferedIOBase) -> Metadata:
    """The tags, the layout and the time reference of a path or an open binary file."""
    with _reading(file, None) as (name, reader):
        metadata = reader.read_metadata()
    if reader.damage:
        raise RtvqError(f"{name} is damaged: {reader.damage}")
    return metadata


@contextlib.contextmanager
def _reading(
    file: Name | io.BufferedIOBase, preset: Preset | Name | None
) -> Iterator[tuple[str, ContainerReader]]:
    """With what a message calls the file."""
    if isinstance(file, str | os.PathLike):
        with open_input(file) as stream:
            yield os.fspath(file), ContainerReader(stream, preset)
    else:
        yield "the file", ContainerReader(file, preset)
