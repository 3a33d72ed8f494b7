"""What the two ends of a link must agree on."""

import os
import struct
import zlib
from dataclasses import dataclass
from typing import Any, ClassVar

from rtvq.codec.core import layout
from rtvq.codec.preset import Preset
from rtvq.errors import RtvqError

VERSION = 1
"""The newest format version that this release reads, and the one that it writes."""

_MAGIC = b"RTVF"
_HEAD = struct.Struct("<4sBBHI")  # magic, version, channels, bytes in a frame, sample rate
_SHORT = struct.Struct("<BBH3s")  # the same, with no magic


@dataclass(frozen=True, init=False)
class Format:
    """A stream's sample rate, channels, frame size and tables.

    `bitrate` is in bit/s for all channels together, and is rounded down to whole bytes a frame.
    It may be 1 to 6 bits a sample, and defaults to 3. `preset` is a `Preset` or the path of one.
    """

    sample_rate: int
    channels: int
    frame_bytes: int
    preset: Preset
    frame_samples: ClassVar[int] = layout.FRAME

    def __init__(
        self,
        sample_rate: int = 48_000,
        channels: int = 1,
        bitrate: float | None = None,
        preset: Preset | str | os.PathLike[str] | None = None,
    ) -> None:
        sample_rate, channels = check_shape(sample_rate, channels)
        byte_rate = 8 * sample_rate / layout.FRAME  # the bit/s of one more byte in each frame
        if bitrate is None:
            bitrate = layout.DEFAULT_CHANNEL_BYTES * channels * byte_rate
        if isinstance(bitrate, str | bytes):
            raise RtvqError(f"the bit rate must be a number of bit/s, not {bitrate!r}")
        low = layout.MIN_CHANNEL_BYTES * channels * byte_rate
        high = layout.MAX_CHANNEL_BYTES * channels * byte_rate
        if not low <= bitrate < high + byte_rate:
            raise RtvqError(
                f"the bit rate must be {low / 1000:g} to {high / 1000:g} kbit/s in total for "
                f"{channels} channel(s) at {sample_rate} Hz, not {bitrate / 1000:g} kbit/s"
            )
        object.__setattr__(self, "sample_rate", sample_rate)
        object.__setattr__(self, "channels", channels)
        object.__setattr__(self, "frame_bytes", int(bitrate // byte_rate))
        object.__setattr__(self, "preset", _as_preset(preset))

    @classmethod
    def with_frame_bytes(
        cls, sample_rate: int, channels: int, frame_bytes: int, preset: Preset | None = None
    ) -> "Format":
        """The format whose frames have this size."""
        frame_bytes = _whole("the size of a frame", frame_bytes, 0, 0xFFFF)
        return cls(sample_rate, channels, frame_bytes * 8 * sample_rate / layout.FRAME, preset)

    @property
    def bitrate(self) -> float:
        """The exact rate of the payload, in bit/s. It is an `int` when it is whole."""
        exact = self.frame_bytes * 8 * self.sample_rate / layout.FRAME
        return int(exact) if exact.is_integer() else exact

    def to_bytes(self, short: bool = False) -> bytes:
        """All of the format, with its tables and a checksum, to send to the other end.

        If `short`, it takes 11 bytes, and the other end must have the preset already.
        """
        shape = VERSION, self.channels, self.frame_bytes
        if short:
            body = _SHORT.pack(*shape, self.sample_rate.to_bytes(3, "little"))
            return body + _checksum(body + self.preset.digest)
        body = _HEAD.pack(_MAGIC, *shape, self.sample_rate) + self.preset.to_bytes()
        return body + _checksum(body)

    @classmethod
    def from_bytes(
        cls, data: bytes, preset: Preset | str | os.PathLike[str] | None = None
    ) -> "Format":
        """The inverse of `to_bytes`. A short form needs its `preset`, unless that is shipped."""
        body, checksum = bytes(data[:-4]), bytes(data[-4:])
        if len(body) == _SHORT.size and not body.startswith(_MAGIC):
            return cls._from_short(body, checksum, _as_preset(preset))
        if len(body) < _HEAD.size or not body.startswith(_MAGIC):
            raise RtvqError("these bytes are not an rtvq format")
        _, version, channels, frame_bytes, sample_rate = _HEAD.unpack_from(body)
        check_version(version)
        if _checksum(body) != checksum:
            raise RtvqError("the format is damaged: its checksum does not match")
        tables = Preset.from_bytes(body[_HEAD.size :])
        return cls.with_frame_bytes(sample_rate, channels, frame_bytes, tables)

    @classmethod
    def _from_short(cls, body: bytes, checksum: bytes, preset: Preset) -> "Format":
        if _checksum(body + preset.digest) != checksum:
            raise RtvqError(
                f"the short format is damaged, or its preset is not {preset.digest.hex()}; "
                "give the sender's preset, or have the whole format sent"
            )
        version, channels, frame_bytes, rate = _SHORT.unpack(body)
        check_version(version)
        return cls.with_frame_bytes(int.from_bytes(rate, "little"), channels, frame_bytes, preset)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def _as_preset(preset: Preset | str | os.PathLike[str] | None) -> Preset:
    if isinstance(preset, Preset):
        return preset
    return Preset.default() if preset is None else Preset.load(preset)


def check_version(version: int) -> None:
    """Refuse, by name, a format version that this release does not know."""
    if version != VERSION:
        advice = "; upgrade rtvq" if version > VERSION else ""
        raise RtvqError(f"this is format version {version}, and this rtvq reads {VERSION}{advice}")


def check_shape(sample_rate: int, channels: int) -> tuple[int, int]:
    """Both as `int`, if the codec takes them."""
    rates = layout.MIN_SAMPLE_RATE, layout.MAX_SAMPLE_RATE
    return (
        _whole("the sample rate", sample_rate, *rates),
        _whole("the number of channels", channels, 1, layout.MAX_CHANNELS),
    )


def _whole(name: str, value: Any, low: int, high: int) -> int:
    if value not in range(low, high + 1):
        raise RtvqError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)
