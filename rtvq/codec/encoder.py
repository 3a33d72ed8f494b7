"""Samples in, frames out."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtvq.codec.coder import Coder
from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.pcm import FULL
from rtvq.codec.encode.effort import Effort
from rtvq.codec.encode.loop import encode_frames
from rtvq.codec.format import Format
from rtvq.codec.samples import as_floats, check_samples
from rtvq.codec.state import new_encoder, set_effort

_BLOCK = 1 << 16  # samples converted at a time, so that the copy stays small and in cache


class Encoder(Coder):
    """Encodes one stream. `effort` trades speed for quality, and the decoder need not know it.

    Calls release the GIL. Calls from several threads take turns.
    """

    def __init__(self, fmt: Format, effort: Effort = "default") -> None:
        super().__init__(fmt, new_encoder(fmt, effort))
        self._effort = effort
        self._waiting = np.empty(0, np.float32)  # interleaved, and less than a frame

    @property
    def effort(self) -> Effort:
        """It can be changed between any two calls."""
        return self._effort

    @effort.setter
    def effort(self, effort: Effort) -> None:
        with self._lock:
            set_effort(self._state, self._format, effort)
            self._effort = effort

    @property
    def cleaned_samples(self) -> int:
        """How many samples were NaN or infinite, and became 0, or were clipped at +12 dB."""
        return int(self._state.cleaned)

    def encode(self, pcm: ArrayLike) -> bytes:
        """The frames that `pcm` completes. The rest of it waits for the next call.

        `pcm` is `(samples, channels)`, or one-dimensional for mono. It holds floats, where full
        scale is 1.0, or int16.
        """
        samples = check_samples(pcm, self._format.channels)
        with self._lock:
            if len(samples) <= _BLOCK:
                return self._encode(as_floats(samples))
            blocks = (samples[at : at + _BLOCK] for at in range(0, len(samples), _BLOCK))
            return b"".join([self._encode(as_floats(block)) for block in blocks])

    def flush(self) -> bytes:
        """The last frame, if samples are waiting. It is filled up by repeating the final one."""
        with self._lock:
            channels = self._format.channels
            missing = -len(self._waiting) // channels % FRAME
            last = self._waiting[-channels:]
            cleaned = np.where(np.isfinite(last), last, 0).clip(-FULL, FULL)  # counted only once
            return self._encode(np.tile(cleaned, missing))

    def _encode(self, floats: NDArray[np.float32]) -> bytes:
        if len(self._waiting):
            floats = np.concatenate([self._waiting, floats])
        frames, extra = divmod(len(floats), FRAME * self._format.channels)
        payload = np.empty(frames * self._format.frame_bytes, np.uint8)
        encode_frames(self._address, frames, floats, payload)
        if extra or len(self._waiting):
            self._waiting = floats[len(floats) - extra :].copy()
        return payload.tobytes()
