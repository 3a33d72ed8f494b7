"""What the benchmark asks of a codec."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from .clips import SAMPLE_RATE, Pcm

Packets = NDArray[np.uint8]
"""A constant-rate payload shaped (packets, bytes)."""

Flags = NDArray[np.bool_]


class Codec(ABC):
    """A fresh encoder and decoder for one stream, at `kbps` kbit/s per channel.

    Setting up belongs in the constructor, because `encode` and `decode` are what is timed.
    """

    name: ClassVar[str]
    rates: ClassVar[range] = range(48, 289)
    packet_samples: ClassVar[int]
    delay: ClassVar[int] = 0
    """Samples by which the decoder's output lags the input."""
    tail: ClassVar[int] = 0
    """Samples of further input that the decoder needs, if it removes its lag by itself."""
    conceals: ClassVar[bool] = True

    def __init__(self, channels: int, kbps: int) -> None:
        self.channels = channels
        self.coded_channels = channels
        self.kbps = kbps

    @abstractmethod
    def encode(self, pcm: Pcm) -> Packets:
        """Encode audio that `pad` has prepared."""

    @abstractmethod
    def decode(self, packets: Packets, lost: Flags) -> Pcm:
        """Decode the packets, concealing those marked in `lost`."""

    @abstractmethod
    def close(self) -> None:
        """Free whatever a C library allocated."""

    def expect_loss(self) -> None:  # noqa: B027
        """Take the codec's best settings for a lossy link, before any encoding."""

    def pad(self, pcm: Pcm) -> Pcm:
        """Append silence up to a whole packet, and enough of it to flush the codec."""
        flush = self.delay + self.tail
        return np.pad(pcm, ((0, flush + -(len(pcm) + flush) % self.packet_samples), (0, 0)))

    def align(self, decoded: Pcm, samples: int) -> Pcm:
        """The part of the decoder's output that matches the `samples` given to `pad`."""
        return decoded[self.delay : self.delay + samples]

    def packet_bytes(self, channels: int) -> int:
        """The rate in bytes a packet, rounded up so that a peer never gets less than rtvq."""
        return -(-self.kbps * 1000 * channels * self.packet_samples // (8 * SAMPLE_RATE))

    def empty_packets(self, pcm: Pcm) -> Packets:
        shape = len(pcm) // self.packet_samples, self.packet_bytes(self.coded_channels)
        return np.empty(shape, np.uint8)

    def empty_pcm(self, packets: Packets) -> Pcm:
        return np.empty((len(packets) * self.packet_samples, self.channels), np.float32)
