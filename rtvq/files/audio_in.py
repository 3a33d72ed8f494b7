"""Audio files in, a block at a time."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import soundfile
from numpy.typing import NDArray

from rtvq.errors import RtvqError
from rtvq.files import wav
from rtvq.files.depth import Depth
from rtvq.files.paths import Name, input_label, open_input

_BLOCK = 1 << 17  # samples, of all channels together
_ENDLESS = 1 << 62  # libsndfile gives more than this for a length that it does not know
_LINEAR = {
    "PCM_S8": Depth.INT8,
    "PCM_U8": Depth.INT8,
    "PCM_16": Depth.INT16,
    "PCM_24": Depth.INT24,
    "PCM_32": Depth.INT32,
    "FLOAT": Depth.FLOAT32,
    "DOUBLE": Depth.FLOAT64,
}
_DEPTHS = _LINEAR | {
    "ALAC_20": Depth.INT24,
    "ALAC_24": Depth.INT24,
    "ALAC_32": Depth.INT32,
    "DWVW_24": Depth.INT24,
}


class _Forwards(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read if it can, and that restarts a FLAC or MP3 decoder."""

    def seekable(self) -> bool:
        return False


@dataclass(frozen=True)
class AudioInput:
    """An open audio file. A lossy one, which has no bit depth, counts as 16-bit."""

    sample_rate: int
    channels: int
    depth: Depth
    length: int | None
    """The number of samples that the header gives, if it gives one."""
    _read: Callable[[int, bool], NDArray[Any]]  # takes a count, and whether int16 will do

    def blocks(self, samples: int | None = None) -> Iterator[NDArray[np.float32]]:
        """The audio as `(samples, channels)`. Only the last block is short."""
        return self._blocks(samples, compact=False)

    def compact_blocks(self) -> Iterator[NDArray[Any]]:
        """Like `blocks`, but int16 where that is exact and quicker."""
        return self._blocks(None, compact=True)

    def _blocks(self, samples: int | None, compact: bool) -> Iterator[NDArray[Any]]:
        samples = samples or max(_BLOCK // self.channels, 1)
        left = _ENDLESS if self.length is None else self.length
        while len(block := self._read(min(samples, left), compact)):
            left -= len(block)
            yield block


@contextlib.contextmanager
def read_audio(name: Name) -> Iterator[AudioInput]:
    """Open any file that soundfile reads, or standard input."""
    with open_input(name) as stream, contextlib.ExitStack() as stack:
        try:
            audio = _open(cast(io.RawIOBase, stream.raw), stack)
        except (soundfile.LibsndfileError, RtvqError) as error:
            raise _unreadable(name, error) from error
        try:
            yield audio
        except soundfile.LibsndfileError as error:
            raise _unreadable(name, error) from error


def _open(stream: io.RawIOBase, stack: contextlib.ExitStack) -> AudioInput:
    """libsndfile would stop at a header's false length, and needs to seek in most formats."""
    header = wav.read_header(stream)
    if header.is_whole and (header.size is None or not stream.seekable()):
        with soundfile.SoundFile(io.BytesIO(header.data)) as told:
            rate, channels, depth = told.samplerate, told.channels, _LINEAR.get(told.subtype)
        if depth is not None:
            length = header.size and 8 * header.size // (channels * depth.bits)
            return AudioInput(
                rate,
                channels,
                depth,
                length,
                lambda count, _: wav.read_samples(stream, count, channels, depth),
            )
    if stream.seekable():
        stream.seek(-len(header.data), io.SEEK_CUR)
        return _through_soundfile(stream.fileno(), stack)
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.write(header.data)
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return _through_soundfile(copy.fileno(), stack)


def _through_soundfile(descriptor: int, stack: contextlib.ExitStack) -> AudioInput:
    # libsndfile gets a descriptor of its own, since it closes one that it cannot read.
    file = stack.enter_context(_Forwards(os.dup(descriptor)))
    if file.format in ("WAV", "WAVEX") and os.fstat(descriptor).st_size > wav.UNKNOWN + 8:
        raise RtvqError("it is over 4 GB, so its WAV header is wrong; convert it to RF64 or FLAC")

    def read(count: int, compact: bool) -> Any:
        dtype = "int16" if compact and file.subtype == "PCM_16" else "float32"
        return file.read(count, dtype, always_2d=True)

    length = file.frames if file.frames < _ENDLESS else None
    depth = _DEPTHS.get(file.subtype, Depth.INT16)
    return AudioInput(file.samplerate, file.channels, depth, length, read)


def _unreadable(name: Name, error: Exception) -> RtvqError:
    reason = str(getattr(error, "error_string", error)).removeprefix("Error : ").rstrip(".")
    return RtvqError(f"cannot read {input_label(name)} as audio: {reason}")
