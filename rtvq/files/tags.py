"""Metadata out of audio files and into them. FFmpeg knows each format's names and bytes."""

import contextlib
import io
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from typing import IO, Any

import av

from rtvq.errors import RtvqError
from rtvq.files import extents
from rtvq.files.metadata import Metadata, fitting
from rtvq.files.speakers import layout_of

_MUXERS = {"FLAC": "flac", "OGG": "ogg", "MP3": "mp3", "AIFF": "aiff", "CAF": "caf"}
"""Of the formats that libsndfile writes, those that can hold any tag."""

_USUAL = re.compile(
    "title|artist|album|album_artist|date|genre|track|disc|comment|composer|performer|publisher|"
    "copyright|language|lyrics|description|encoded_by|time_reference",
    re.IGNORECASE,
)
# These describe the source's own coding, and would be false of any other file.
_TECHNICAL = re.compile(
    r"encoder(_options)?|major_brand|minor_version|compatible_brands|handler_name|vendor_id|"
    r"duration|bps|number_of_\w+|_statistics_\w+|itunsmpb|waveformatextensible_channel_mask|"
    r"metadata_block_picture|coverart\w*|id3v2_priv\..*|wmfsdk\w+|isvbr|deviceconformancetemplate",
    re.IGNORECASE,
)
# FFmpeg reads these fields of a broadcast WAV under other names than it writes them by.
_BROADCAST = {
    "comment": "description",
    "encoded_by": "originator",
    "date": "origination_date",
}
_WAV_TAG_CHUNKS = b"bext", b"LIST"
_OPTIONS = {"fflags": "+bitexact", "write_id3v2": "1"}  # the first keeps FFmpeg's own name out


def read_metadata(container: Any, stream: Any) -> tuple[Metadata, list[str]]:
    """That of an open file and its audio stream, and the names of any tags that do not fit."""
    tags = {
        name.lower() if _USUAL.fullmatch(name) else name: text
        for name, text in (stream.metadata | container.metadata).items()
        if name and text and not _TECHNICAL.fullmatch(name) and (name, text) != ("language", "und")
    }
    time = None
    if re.fullmatch("[0-9]{1,18}", tags.get("time_reference", "")):
        time = int(tags.pop("time_reference"))
    if re.fullmatch("[0-9]{2}.[0-9]{2}.[0-9]{2}", tags.get("creation_time", "")):
        tags["origination_time"] = tags.pop("creation_time")  # or FFmpeg would add today's date
    layout = layout_of([channel.name for channel in stream.codec_context.layout.channels])
    kept = fitting(tags)
    return Metadata(kept, layout, time), [name for name in tags if name not in kept]


def wav_chunks(metadata: Metadata) -> list[tuple[bytes, bytes]]:
    """(name, body): a broadcast chunk and a list for editors, and ID3 for all that they lack."""
    tags, is_broadcast = _as_tags(metadata), metadata.time_reference is not None
    renamed = {_BROADCAST[name]: text for name, text in tags.items() if name in _BROADCAST}
    wav = _empty_file("wav", "pcm_s16le", tags | renamed, write_bext=str(int(is_broadcast)))
    header = extents.read_header(io.BytesIO(wav), bytearray())
    assert header is not None
    chunks = [(name, wav[body]) for name, body in header.bodies.items() if name in _WAV_TAG_CHUNKS]
    if metadata.tags:
        mp3 = _empty_file("mp3", "mp3", metadata.tags, write_xing="0")
        chunks.append((b"id3 ", mp3[: extents.tag_size(mp3)]))
    return chunks


def copy_with(metadata: Metadata, kind: str, source: IO[bytes], target: IO[bytes]) -> None:
    """Copy a file in one of _MUXERS, with no decoding."""
    import soundfile  # reading audio does not wait for it

    source.seek(0)
    length = soundfile.info(source).frames
    source.seek(0)
    try:
        with (
            av.open(source, "r", _MUXERS[kind]) as old,
            _writing(target, _MUXERS[kind], _as_tags(metadata)) as new,
        ):
            stream = new.add_stream_from_template(old.streams[0])
            if metadata.layout and kind == "FLAC":  # for AIFF and CAF, it may name another order
                stream.codec_context.layout = "+".join(metadata.layout)
            new.start_encoding()
            end = 0
            for packet, following in itertools.pairwise(old.demux()):  # an empty one ends them
                if kind == "OGG" and not following.size:  # FFmpeg would cut a short file shorter
                    packet.pts = packet.dts = end
                    packet.duration = max(length - end, 0)
                end = (end if packet.pts is None else packet.pts) + (packet.duration or 0)
                packet.stream = stream
                new.mux(packet)
    except av.FFmpegError as error:
        raise RtvqError(f"cannot put the tags into {kind} ({error.strerror}); use .wav") from error
    target.flush()
    if soundfile.info(os.fsencode(target.name)).frames != length:
        raise RtvqError(f"tags would change the length of so short a file as {kind}; use .wav")


def _as_tags(metadata: Metadata) -> dict[str, str]:
    time = metadata.time_reference
    return {**metadata.tags} | ({} if time is None else {"time_reference": str(time)})


@contextlib.contextmanager
def _writing(file: Any, muxer: str, tags: Mapping[str, str], **options: str) -> Iterator[Any]:
    with av.open(file, "w", muxer, container_options=_OPTIONS | options) as container:
        container.metadata.update(tags)
        yield container


def _empty_file(muxer: str, codec: str, tags: Mapping[str, str], **options: str) -> bytes:
    with _writing(file := io.BytesIO(), muxer, tags, **options) as container:
        container.add_stream(codec, 48_000)
        container.start_encoding()
    return file.getvalue()
