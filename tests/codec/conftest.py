"""Round trips, whole and with losses."""

import itertools

import numpy as np
import pytest

import rtvq


class Sent:
    """`pcm` encoded at so many kbit/s for each channel, reckoned at 48 kHz."""

    def __init__(self, pcm, kbps=144, effort="default", sample_rate=48_000):
        self.pcm = np.asarray(pcm).reshape(len(pcm), -1)
        channels = self.pcm.shape[1]
        self.format = rtvq.Format.with_frame_bytes(sample_rate, channels, kbps * channels // 12)
        self.encoder = rtvq.Encoder(self.format, effort)
        payload = self.encoder.encode(self.pcm) + self.encoder.flush()
        self.frames = np.frombuffer(payload, np.uint8).reshape(-1, self.format.frame_bytes)

    def decode(self, lost=None, start=0):
        """From frame `start` on, concealing the frames marked in `lost`."""
        decoder = rtvq.Decoder(self.format)
        lost = np.zeros(len(self.frames), bool) if lost is None else lost
        edges = [start, *(np.flatnonzero(np.diff(lost[start:])) + start + 1), len(lost)]
        parts = [
            decoder.conceal(end - first) if lost[first] else decoder.decode(self.frames[first:end])
            for first, end in itertools.pairwise(edges)
        ]
        return np.concatenate(parts)[: len(self.pcm) - 32 * start]


@pytest.fixture(scope="session")
def send():
    return Sent


@pytest.fixture(scope="session")
def band():
    """Two seconds of seeded mono: plucked notes, a bass, and bursts of noise."""
    random = np.random.default_rng(3)
    seconds = np.arange(96_000) / 48_000
    pcm = 0.1 * np.sin(2 * np.pi * 82 * seconds) + 3e-4 * random.standard_normal(len(seconds))
    for onset in np.arange(0.05, 2, 0.19):
        age, pitch = np.maximum(seconds - onset, 0), random.uniform(180, 700)
        for partial in range(1, 12):
            decay = np.exp(-age * (4 + partial)) * 0.15 / partial
            pcm += decay * np.sin(2 * np.pi * partial * pitch * age)
        pcm += 0.05 * (age > 0) * np.exp(-60 * age) * random.standard_normal(len(seconds))
    return pcm.astype(np.float32)
