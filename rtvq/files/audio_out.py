"""Audio files out, a block at a time."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.samples import to_integers
from rtvq.errors import RtvqError
from rtvq.files.depth import Depth
from rtvq.files.metadata import Metadata
from rtvq.files.paths import KNOWN_ENDINGS, STANDARD, Name, is_file, open_output
from rtvq.files.speakers import VORBIS_ORDERS, mask_of
from rtvq.files.wav import UNKNOWN, WavWriter

Write: TypeAlias = Callable[[NDArray[np.float32]], None]

FORMATS = {
    ".wav": "WAV",
    ".flac": "FLAC",
    ".aiff": "AIFF",
    ".aif": "AIFF",
    ".caf": "CAF",
    ".w64": "W64",
    ".rf64": "RF64",
    ".au": "AU",
    ".ogg": "OGG",
    ".mp3": "MP3",
}
_SUBTYPES = {  # in order of preference
    Depth.INT8: ("PCM_S8", "PCM_U8"),
    Depth.INT16: ("PCM_16",),
    Depth.INT24: ("PCM_24",),
    Depth.INT32: ("PCM_32", "PCM_24"),
    Depth.FLOAT32: ("FLOAT", "PCM_24"),
    Depth.FLOAT64: ("DOUBLE", "PCM_24"),
}
_UNTAGGED = ("W64", "AU")
_PIECE = 1 << 14  # samples; libvorbis copies each write onto the stack
_MAX_BYTES = {"AIFF": UNKNOWN - 4096}  # libsndfile would write on, under a wrong header


@contextlib.contextmanager
def write_audio(
    name: Name,
    sample_rate: int,
    channels: int,
    depth: Depth,
    *,
    force: bool = False,
    inputs: Iterable[Name | None] = (),
    metadata: Metadata | None = None,
) -> Iterator[Write]:
    """Gives a function that takes float32 `(samples, channels)`. Integer depths saturate.

    The name's ending picks the format, and one with no ending, such as `-`, gets WAV. `force`
    and `inputs` are those of `open_output`.
    """
    suffix = Path(name).suffix.lower() or ".wav"
    if suffix not in FORMATS:
        raise RtvqError(f"cannot write audio to {name}: end it in one of {', '.join(FORMATS)}")
    target = Path(os.path.realpath(name))
    if FORMATS.get(ending := target.suffix.lower()) != FORMATS[suffix] and ending in KNOWN_ENDINGS:
        raise RtvqError(f"{name} is a link to {target.name}, which cannot hold {FORMATS[suffix]}")
    with open_output(name, force=force, inputs=inputs) as stream:
        kind, shape = FORMATS[suffix], (sample_rate, channels, depth)
        rewind = name != STANDARD and is_file(stream)
        if kind != "WAV" and not rewind:
            raise RtvqError(f"cannot write {kind} to a pipe; use .wav")
        if kind in ("WAV", "RF64"):
            writer = WavWriter(stream, *shape, rewind, *_for_wav(metadata), kind == "RF64")
            yield writer.write
            writer.close()
        elif metadata and kind not in _UNTAGGED:
            from rtvq.files.tags import copy_with

            # libsndfile knows ten tags and no layout. Its file lies beside the output meanwhile.
            with tempfile.TemporaryFile(dir=target.parent) as plain:
                with _through_soundfile(plain, kind, *shape) as write:
                    yield write
                copy_with(metadata, kind, plain, stream)
        else:
            with _through_soundfile(stream, kind, *shape) as write:
                yield write


def lost_metadata_note(name: Name, metadata: Metadata) -> str | None:
    """What to tell the user, if `write_audio` has no place for all of it under that name."""
    kind = FORMATS.get(Path(name).suffix.lower())
    if metadata and kind in _UNTAGGED:
        lost = "tags or a layout"
    elif metadata.layout and kind in ("AIFF", "CAF", "MP3"):
        lost = "the layout"
    else:
        return None
    return f"{name} has no place for {lost}; .wav and .flac have"


def _for_wav(metadata: Metadata | None) -> tuple[int, list[tuple[bytes, bytes]]]:
    if not metadata:
        return 0, []
    from rtvq.files.tags import wav_chunks  # plain output does not wait for FFmpeg to load

    return mask_of(metadata.layout), wav_chunks(metadata)


@contextlib.contextmanager
def _through_soundfile(
    stream: IO[bytes], kind: str, sample_rate: int, channels: int, depth: Depth
) -> Iterator[Write]:
    import soundfile  # WAV output does not wait for it

    usable = [subtype for subtype in _SUBTYPES[depth] if soundfile.check_format(kind, subtype)]
    subtype = usable[0] if usable else soundfile.default_subtype(kind)
    if (kind, subtype, channels) == ("AIFF", "PCM_S8", 1):
        subtype = "PCM_16"  # libsndfile would count the byte that pads an odd length as a sample
    bits = int(subtype[4:].lstrip("SU")) if subtype.startswith("PCM_") else None
    order = VORBIS_ORDERS.get(channels, slice(None)) if kind == "OGG" else slice(None)
    refusal = f"cannot write {channels} channel(s) at {sample_rate} Hz as {kind}"

    def write(pcm: NDArray[np.float32]) -> None:
        try:
            if bits is None:
                for at in range(0, len(pcm), _PIECE):
                    file.write(pcm[at : at + _PIECE, order])
            else:  # libsndfile would round down, and it takes an integer's highest bits
                file.write(to_integers(pcm, bits) << (-bits % 16))
        except (soundfile.LibsndfileError, AssertionError) as error:  # it asserts a whole write
            _check_room(stream)
            raise RtvqError(f"{refusal}; use .wav") from error
        if kind in _MAX_BYTES and os.fstat(stream.fileno()).st_size > _MAX_BYTES[kind]:
            raise RtvqError(f"{kind} cannot hold over 4 GB; use .wav, .flac or .caf")

    try:
        file = soundfile.SoundFile(
            os.dup(stream.fileno()), "w", sample_rate, channels, subtype, format=kind
        )
    except soundfile.LibsndfileError as error:
        _check_room(stream)
        raise RtvqError(f"{refusal}; use .wav") from error
    with file:
        yield write
    if not _check_room(stream):
        raise RtvqError(f"cannot write 0 samples as {kind}; use .wav")


def _check_room(stream: IO[bytes]) -> int:
    """The size of the file. It raises the error of a full disk, which libsndfile may drop."""
    size = os.lseek(stream.fileno(), 0, os.SEEK_END)
    os.write(stream.fileno(), b"\0")
    os.ftruncate(stream.fileno(), size)
    return size
