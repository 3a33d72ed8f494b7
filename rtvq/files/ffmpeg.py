"""Audio out of FFmpeg's demuxers and decoders, through PyAV, with a note of what was lost."""

import contextlib
import io
import re
import threading
from collections.abc import Generator, Iterator
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from rtvq.codec.samples import as_floats
from rtvq.errors import RtvqError
from rtvq.files import extents
from rtvq.files.damage import Damage
from rtvq.files.depth import Depth
from rtvq.files.metadata import Metadata
from rtvq.files.speakers import wav_order
from rtvq.files.tags import read_metadata

RUN = 1 << 17  # samples, of all channels together, that are handed on at a time

_OPTIONS = {
    # No playlists, nothing headerless that any bytes would pass for, and no way to open more.
    "format_whitelist": "wav,w64,aiff,au,caf,flac,ogg,mp3,mov,matroska,aac,ac3,eac3,amr,asf,avi,"
    "flv,mpeg,mpegts,wv,ape,tta,tak,dsf,iff,voc,ircam,nistsphere,sox,avr,pvf,sds,wve",
    "protocol_whitelist": "none",
}
_ESTIMATED = "Estimating duration"  # in FFmpeg's log
_UNTIMED = ("ogg", "wav", "w64", "aiff", "avi", "asf", "mpeg", "mpegts")  # FFmpeg's length may err
_MISREAD = (("wav", "adpcm_g726"), ("wav", "amrnb"))  # libsndfile's G.721 and NMS, as noise
_FAULTS = ("CRC mismatch", "partial file", "duplicated MOOV", "EBML")  # in the log, signs of loss
_LONGEST_PACKET = 4096  # samples, in Vorbis
_JITTER = 0.1  # seconds by which sound files' timestamps and stated lengths are out
_EXACT = 0.5  # samples; in place of _JITTER, where any difference is a loss
_MOST_SILENCE = 600  # seconds that gaps may add, so that a small file cannot make gigabytes
_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}

_log_lock = threading.Lock()
_log_settings: list[tuple[int | None, bool]] = []

Samples = NDArray[Any]
"""`(samples, channels)`, as int16 or float32."""


@contextlib.contextmanager
def open_track(file: io.BufferedIOBase, start: int = 0) -> Iterator["Track"]:
    """The main audio of a file, from the byte `start` on.

    The file must not be a pipe: PyAV drops a Ctrl-C that comes while it waits for one.
    """
    file.seek(start)
    options = _OPTIONS | {"skip_initial_bytes": str(start)}
    if file.read(3) == b"ID3":
        options["formatprobesize"] = str(extents.MAX_CHUNK)  # cover art comes first
    file.seek(0)
    with _captured_log() as log:
        try:
            container = av.open(file, "r", container_options=options, metadata_errors="replace")
        except (av.FFmpegError, OSError) as error:  # a wrong size can make it seek out of range
            causes = [text for level, _, text in log if level <= av.logging.ERROR]
            known = causes and not re.search("whitelist|m3u8", causes[-1])
            raise RtvqError(causes[-1].strip() if known else "its format is not known") from error
        with container:
            yield Track(file, container, log)


@contextlib.contextmanager
def _captured_log() -> Iterator[list[tuple[int, str, str]]]:
    """Some faults show nowhere else. The settings are global, so the last reader restores them."""
    with _log_lock:
        _log_settings.append((av.logging.get_level(), av.logging.get_skip_repeated()))
        av.logging.set_level(av.logging.WARNING)
        av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as log:
            yield log
    finally:
        with _log_lock:
            level, skipping = _log_settings.pop()
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skipping)


class Track:
    """One audio stream of a file that FFmpeg has open, to be decoded once."""

    def __init__(
        self, file: io.BufferedIOBase, container: Any, log: list[tuple[int, str, str]]
    ) -> None:
        self._file, self._container, self._log = file, container, log
        self._stream = container.streams.best("audio")
        if self._stream is None:
            raise RtvqError("it has no audio")
        self._codec = codec = self._stream.codec_context
        if codec is None or not (codec.sample_rate and codec.channels and codec.format):
            raise RtvqError("its audio is in a codec that is not known, or is damaged")
        if codec.codec.lossless:  # lossy codecs' checksums are often wrong, and cover little
            codec.options = {"err_detect": "crccheck+explode"}
        self.kind: str = container.format.name.partition(",")[0]
        if (self.kind, codec.name) in _MISREAD:
            raise RtvqError("its audio is in a codec that is not known")
        # FFmpeg cuts too much from the end of these: from ALAC twice, from Vorbis if it is short.
        self._trims_by_hand = (self.kind, codec.name) in (("caf", "alac"), ("ogg", "vorbis"))
        if self._trims_by_hand:
            codec.options["flags2"] = "+skip_manual"
        self.sample_rate: int = codec.sample_rate
        self.channels: int = codec.channels
        self._jitter = _EXACT if self.kind == "flac" else _JITTER * self.sample_rate
        self._joined_at = 0  # the byte at which another file is joined on
        self._ended = self._broke_off = False
        self.length: int | None = None
        """Samples, by the header or by FFmpeg's estimate."""
        if self._stream.duration:
            self.length = round(self._stream.duration * self._stream.time_base * self.sample_rate)
        elif stated := re.fullmatch(
            r"(\d+):(\d+):(\d+\.?\d*)", self._stream.metadata.get("DURATION", "")
        ):
            hours, minutes, seconds = map(float, stated.groups())  # Matroska's, from time 0
            start = float((self._stream.start_time or 0) * self._stream.time_base)
            self.length = round((3600 * hours + 60 * minutes + seconds - start) * self.sample_rate)

    def metadata(self) -> tuple[Metadata, list[str]]:
        """With the names of any tags that do not fit."""
        return read_metadata(self._container, self._stream)

    @property
    def sample_bytes(self) -> int | None:
        """Of one sample of one channel, if the samples are stored as they are."""
        name = self._codec.name.removeprefix("pcm_").removesuffix("le").removesuffix("be")
        return int(name[1:]) // 8 if name[1:].isdecimal() and name != self._codec.name else None

    @property
    def depth(self) -> Depth:
        """A lossy codec counts as 16-bit."""
        codec, kind = self._codec, self._codec.format.packed.name
        if kind in ("flt", "dbl"):
            exact = self.sample_bytes or codec.name == "wavpack"
            return Depth[f"FLOAT{codec.format.bits}"] if exact else Depth.INT16
        bits = 8 * self.sample_bytes if self.sample_bytes else min(codec.format.bits, 24)
        # FLAC's extra data ends in the 34 bytes of STREAMINFO, which has the true bits less one.
        if codec.name == "flac" and len(info := codec.extradata or b"") >= 34:
            bits = (int.from_bytes(info[-22:-20], "big") >> 4 & 31) + 1
        return Depth(min(bits + -bits % 8, 32))

    def decode_bytes(self, data: bytes, big_endian: bool = False) -> Samples:
        """Whole samples of a track with `sample_bytes`. FFmpeg misses that RIFX is big-endian."""
        if big_endian and self._codec.name.endswith("le"):
            data = (
                np.frombuffer(data, np.uint8).reshape(-1, self.sample_bytes or 1)[:, ::-1].tobytes()
            )
        (frame,) = self._codec.decode(av.Packet(data))
        return _samples(frame)

    def runs(
        self, damage: Damage, shape: tuple[int, int], done: int
    ) -> Generator[Samples, None, int]:
        """All the audio that has this sample rate and number of channels, with silence in gaps.

        `done` samples came before this track. Returns the byte at which another file is joined
        on, or 0.
        """
        if (tracks := len(self._container.streams.audio)) > 1:
            damage.note(f"it has {tracks} audio tracks, and only one was read")
        gaps, begin = len(damage.gaps), done
        for run in self._gathered(damage):
            if isinstance(run, int):
                room = _MOST_SILENCE * shape[0] - sum(map(len, damage.gaps))
                damage.closed_up += max(run - room, 0)
                damage.gaps.append(range(done, done := done + min(run, room)))
                for at in damage.gaps[-1][:: RUN // shape[1]]:
                    yield np.zeros((min(RUN // shape[1], done - at), shape[1]), np.int16)
            elif (other := (run.sample_rate, run.layout.nb_channels)) != shape:
                damage.note(f"a part that has {other[1]} channel(s) at {other[0]} Hz was left out")
            else:
                samples = _samples(run)
                extra = done + len(samples) - begin - (self.length or 0)
                is_padded = self._ended and (self._trims_by_hand or self.kind == "mov")
                if is_padded and 0 < extra < (self._codec.frame_size or _LONGEST_PACKET):
                    samples = samples[:-extra]  # the last packet's padding
                done += len(samples)
                yield samples
        has_gaps, fault = len(damage.gaps) > gaps, self._fault()
        if not self._joined_at and not damage.notes and self._is_short(done - begin):
            if has_gaps or (fault and not self._broke_off):
                damage.note("it is shorter than its header says")
            else:
                damage.cut_at, fault = done, ""
        if fault and not has_gaps:
            damage.note(f"some of it could not be read ({fault})")
        return self._joined_at

    def _is_short(self, samples: int) -> bool:
        if self._broke_off:
            return True
        if any(_ESTIMATED in text for *_, text in self._log):
            return self.kind == "asf"  # it drops its stated length if the file's size is wrong
        return self.kind not in _UNTIMED and samples < (self.length or 0) - self._jitter

    def _skipped_start(self) -> bool:
        """FLAC's parser swallows a bad frame near the start, and numbers the first one late."""
        return self.kind == "flac" and any("decode_frame" in text for *_, text in self._log)

    def _fault(self) -> str:
        return next((f for *_, text in self._log for f in _FAULTS if f in text), "")

    def _gathered(self, damage: Damage) -> Iterator[Any]:
        """Long frames, and between them the numbers of samples that are missing."""
        fifo, enough = av.AudioFifo(), RUN // self.channels
        for frame in self._frames(damage):
            if not isinstance(frame, int) and fifo.samples < enough:
                try:
                    fifo.write(frame)
                    continue
                except ValueError:  # the frame is of another kind, and starts a new run
                    pass
            if fifo.samples:
                yield fifo.read()
            if isinstance(frame, int):
                yield frame
            else:
                (fifo := av.AudioFifo()).write(frame)
        self._ended = True
        if fifo.samples:
            yield fifo.read()

    def _frames(self, damage: Damage) -> Iterator[Any]:
        """Decoded frames, and gaps. It goes on after a bad packet."""
        decode, is_mp3 = self._codec.decode, self.kind == "mp3"
        tick = float(self._stream.time_base * self.sample_rate)  # samples
        jitter = self._jitter
        due, failed, last = None, False, None
        # Vorbis's first packet only starts an overlap.
        priming = self._trims_by_hand and self.kind == "ogg"
        try:
            for packet in self._container.demux(self._stream):
                try:
                    frames = decode(packet)
                except av.FFmpegError:
                    frames, failed = [], failed or bool(packet.size)
                if priming and frames:
                    frames, priming = frames[1:], False
                if frames and packet.size:
                    last = packet
                elif is_mp3 and packet.size and (rest := _after_tags(packet)) is not None:
                    self._joined_at = rest
                    return
                for frame in frames:
                    start = due if frame.pts is None else frame.pts * tick
                    if due is not None and start - due > (_EXACT if failed else jitter):
                        yield round(start - due)
                    elif failed or (due is None and start and self._skipped_start()):
                        damage.note("some packets could not be decoded")
                    failed, frame.pts = False, None
                    due = None if start is None else start + frame.samples
                    yield frame
                failed |= packet.is_corrupt
        except (av.FFmpegError, OSError):
            failed = True
        if failed and last is not None and last.pos is not None:
            self._file.seek(last.pos + last.size)
            after = self._file.read(extents.TRAILER_BYTES)
            failed = last.is_corrupt or not extents.is_trailer(after)
        # The MP3 decoder takes half a frame, where its parser waits for the rest.
        halved = is_mp3 and last and not av.CodecContext.create("mp3", "r").parse(bytes(last))
        ended_early = any("ended prematurely" in text for *_, text in self._log)
        self._broke_off = bool(failed or halved or ended_early)


def _after_tags(packet: Any) -> int | None:
    """Where to go on from, if an MP3 packet is a tag. FFmpeg would lose the frame after it."""
    data = bytes(packet)
    if extents.tag_size(data) is None:
        return None
    return int(packet.pos) + (0 if data.startswith(b"ID3") else extents.tag_size(data) or 0)


def _samples(frame: Any) -> Samples:
    """In the order of a WAV file's channels."""
    kind, channels = np.dtype(_TYPES[frame.format.packed.name]), frame.layout.nb_channels
    if frame.format.is_planar:
        planes = [np.frombuffer(plane, kind, frame.samples) for plane in frame.planes]
        samples = np.stack(planes, axis=1) if channels > 1 else planes[0][:, None]
    else:
        samples = np.frombuffer(frame.planes[0], kind, frame.samples * channels)
        samples = samples.reshape(-1, channels)
    if channels > 2:
        samples = samples[:, wav_order([channel.name for channel in frame.layout.channels])]
    if kind == np.uint8:
        return (samples.astype(np.int16) - 128) << 8
    return samples if kind in (np.int16, np.float32) else as_floats(samples).reshape(samples.shape)
