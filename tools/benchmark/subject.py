"""rtvq, through its public interface, at each effort."""

import importlib
from typing import ClassVar

import numpy as np

from .clips import SAMPLE_RATE, Pcm
from .codec import Codec, Flags, Packets


class Rtvq(Codec):
    name = "rtvq"
    effort: ClassVar[str] = "default"
    packet_samples = 64

    def __init__(self, channels: int, kbps: int) -> None:
        super().__init__(channels, kbps)
        rtvq = importlib.import_module("rtvq")  # late, so that the peers run without it
        fmt = rtvq.Format(
            sample_rate=SAMPLE_RATE, channels=channels, bitrate=kbps * 1000 * channels
        )
        self.packet_frames = self.packet_samples // fmt.frame_samples
        self.encoder = rtvq.Encoder(fmt, effort=self.effort)
        self.decoder = rtvq.Decoder(fmt)

    def encode(self, pcm: Pcm) -> Packets:
        payload = np.frombuffer(self.encoder.encode(pcm) + self.encoder.flush(), np.uint8)
        return payload.reshape(len(pcm) // self.packet_samples, -1)

    def decode(self, packets: Packets, lost: Flags) -> Pcm:
        pieces: list[Pcm] = []
        start = 0
        for gap in np.flatnonzero(lost).tolist():
            pieces.append(self.decoder.decode(packets[start:gap].tobytes()))
            pieces.append(self.decoder.conceal(self.packet_frames))
            start = gap + 1
        rest: Pcm = self.decoder.decode(packets[start:].tobytes())
        return np.concatenate([*pieces, rest]) if pieces else rest

    def close(self) -> None:
        """Python owns all of the memory."""


class RtvqFast(Rtvq):
    name = "rtvq fast"
    effort = "fast"


class RtvqBest(Rtvq):
    name = "rtvq best"
    effort = "best"
