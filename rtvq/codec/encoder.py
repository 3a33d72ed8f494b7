"""Samples in, frames out."""

from typing import Any

import numpy as np
from numba import types
from numpy import empty, ndarray, uint8
from numpy.typing import ArrayLike, DTypeLike, NDArray

from rtvq.codec import snapshot
from rtvq.codec.coder import Coder
from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.pcm import cleaned
from rtvq.codec.encode.effort import Effort
from rtvq.codec.encode.loop import encode_frames
from rtvq.codec.format import Format
from rtvq.codec.samples import Bytes, as_floats, check_samples, unpack
from rtvq.codec.state import new_encoder, set_work
from rtvq.errors import RtvqError
from rtvq.native.compile import direct, reads, typed_entry
from rtvq.native.memory import Array

_BLOCK = 1 << 16  # samples converted at a time, so that the copy stays small and in cache
_FLOAT32, _BYTE = np.dtype(np.float32), np.dtype(uint8)


@typed_entry(types.intp, types.intp, reads(types.float32), types.uint8[::1])
def _encode(address: int, frames: int, pcm: Array, payload: Array) -> None:
    encode_frames(address, frames, pcm, payload)


class Encoder(Coder):
    """Encodes one stream. `effort` trades speed for quality, and the decoder need not know it.

    Calls release the GIL. Calls from several threads take turns.
    """

    def __init__(self, fmt: Format, effort: Effort = "default") -> None:
        self._effort = effort
        super().__init__(fmt)
        self._run, self._row = direct(_encode), (fmt.channels,)

    def _start(self) -> None:
        self._own(new_encoder(self._format, self._effort))
        self._waiting: NDArray[np.float32] | None = None  # interleaved, and less than a frame

    def _follow_rate(self) -> None:
        set_work(self._state, self._format, self._effort)

    @property
    def effort(self) -> Effort:
        """It can be changed between any two calls."""
        return self._effort

    @effort.setter
    def effort(self, effort: Effort) -> None:
        with self._lock:
            set_work(self._state, self._format, effort)
            self._effort = effort

    @property
    def cleaned_samples(self) -> int:
        """How many samples were NaN or infinite, and became 0, or were clipped at +12 dB."""
        return int(self._state.cleaned)

    def encode(self, pcm: ArrayLike | Bytes, sample_format: DTypeLike | None = None) -> bytes:
        """The frames that `pcm` completes. The rest of it waits for the next call.

        `pcm` is `(samples, channels)`, or one-dimensional for mono. It holds floats, where full
        scale is 1.0, or int16 or int32. With a `sample_format`, it is interleaved little-endian
        bytes of "int16", "int24", "int32" or "float32".
        """
        if sample_format is not None:
            pcm = unpack(pcm, sample_format, self._format.channels)
        elif (
            type(pcm) is ndarray
            and pcm.dtype is _FLOAT32
            and pcm.shape[1:] == self._row
            and pcm.flags.carray
        ):
            with self._lock:  # it needs no conversion, so a short call skips the general checks
                return self._encode(pcm.ravel())
        samples = check_samples(pcm, self._format.channels)
        with self._lock:
            if len(samples) <= _BLOCK:
                return self._encode(as_floats(samples))
            blocks = (samples[at : at + _BLOCK] for at in range(0, len(samples), _BLOCK))
            return b"".join([self._encode(as_floats(block)) for block in blocks])

    def flush(self) -> bytes:
        """The last frame, if samples are waiting. It is filled up by repeating the final one."""
        with self._lock:
            if self._waiting is None:
                return b""
            channels = self._format.channels
            last = cleaned(self._waiting[-channels:])  # so that it is counted only once
            return self._encode(np.tile(last, FRAME - len(self._waiting) // channels))

    def _encode(self, floats: NDArray[np.float32]) -> bytes:
        if self._waiting is not None:
            floats = np.concatenate([self._waiting, floats])
        fmt = self._format
        frames, extra = divmod(len(floats), FRAME * fmt.channels)
        payload = empty(frames * fmt.frame_bytes, _BYTE)
        self._run(self._address, frames, floats, payload)
        self._waiting = floats[-extra:].copy() if extra else None
        return payload.tobytes()

    def _more_to_save(self) -> dict[str, Any]:
        waiting = b"" if self._waiting is None else self._waiting.astype("<f4").tobytes()
        return {"effort": self._effort, "waiting": waiting, "cleaned": self.cleaned_samples}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        with snapshot.restoring(self):
            Encoder.__init__(self, Format.from_bytes(saved["format"]), saved["effort"])
            if self.encode(saved["waiting"], "float32"):
                raise RtvqError("a whole frame of it is still to be encoded")
            snapshot.restore(self._state, saved["state"])
            self._state.cleaned = saved["cleaned"]
