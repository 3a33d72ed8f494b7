"""Audio files in, a block at a time."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import soundfile
from numpy.typing import NDArray

from rtvq.errors import RtvqError
from rtvq.files import wav
from rtvq.files.depth import Depth
from rtvq.files.paths import Name, input_label, open_input

_BLOCK = 1 << 17  # samples, of all channels together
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


class AudioInput:
    """An open audio file. A lossy one, which has no bit depth, counts as 16-bit."""

    def __init__(self, file: _Forwards, length: int | None) -> None:
        self._file = file
        self.sample_rate: int = file.samplerate
        self.channels: int = file.channels
        self.depth = _DEPTHS.get(file.subtype, Depth.INT16)
        self.length = length
        """The number of samples that the header gives, if it gives one."""

    def blocks(self, samples: int | None = None) -> Iterator[NDArray[np.float32]]:
        """The audio as `(samples, channels)`. Only the last block is short."""
        return self._blocks(samples, "float32")

    def compact_blocks(self) -> Iterator[NDArray[Any]]:
        """Like `blocks`, but int16 if the file is, which is quicker to read."""
        return self._blocks(None, "int16" if self._file.subtype == "PCM_16" else "float32")

    def _blocks(self, samples: int | None, dtype: str) -> Iterator[NDArray[Any]]:
        samples = samples or max(_BLOCK // self.channels, 1)
        left = self._file.frames if self.length is None else self.length
        while len(block := self._file.read(min(samples, left), dtype, always_2d=True)):
            left -= len(block)
            yield block


@contextlib.contextmanager
def read_audio(name: Name) -> Iterator[AudioInput]:
    """Open any file that soundfile reads, or standard input."""
    with open_input(name) as stream, contextlib.ExitStack() as stack:
        try:
            audio = _from_file(stream, stack) if stream.seekable() else _from_pipe(stream, stack)
        except (soundfile.LibsndfileError, RtvqError) as error:
            raise _unreadable(name, error) from error
        try:
            yield audio
        except soundfile.LibsndfileError as error:
            raise _unreadable(name, error) from error


def _from_file(stream: io.BufferedIOBase, stack: contextlib.ExitStack) -> AudioInput:
    file = _open(stream, stack)
    if file.format in ("WAV", "WAVEX") and os.fstat(stream.fileno()).st_size > wav.UNKNOWN + 8:
        raise RtvqError("no WAV header can give a length over 4 GB; convert it to RF64 or FLAC")
    return AudioInput(file, file.frames if file.frames < 2**62 else None)


def _from_pipe(stream: io.BufferedReader, stack: contextlib.ExitStack) -> AudioInput:
    """Plain WAV is read as it comes. libsndfile seeks in other formats, so they wait on disk."""
    header, size = wav.read_header(cast(io.RawIOBase, stream.raw))
    if size is not None:
        with soundfile.SoundFile(io.BytesIO(header)) as told:
            rate, channels, subtype = told.samplerate, told.channels, told.subtype
        if subtype in _LINEAR:
            file = _open(stream, stack, rate, channels, subtype, "LITTLE", "RAW")
            length = 8 * size // (channels * _LINEAR[subtype].bits)
            return AudioInput(file, None if wav.is_placeholder(size) else length)
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.write(header)
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return _from_file(copy, stack)


def _open(stream: io.BufferedIOBase, stack: contextlib.ExitStack, *layout: Any) -> _Forwards:
    # libsndfile gets a descriptor of its own, since it closes one that it cannot read.
    file: _Forwards = stack.enter_context(_Forwards(os.dup(stream.fileno()), "r", *layout))
    return file


def _unreadable(name: Name, error: Exception) -> RtvqError:
    reason = str(getattr(error, "error_string", error)).removeprefix("Error : ").rstrip(".")
    return RtvqError(f"cannot read {input_label(name)} as audio: {reason}")
