"""Samples in, frames out."""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import ArrayLike, DTypeLike, NDArray

from rtvq.codec import snapshot
from rtvq.codec.coder import Coder
from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.pcm import cleaned
from rtvq.codec.encode.effort import Effort
from rtvq.codec.encode.loop import ENCODER, encode_frames
from rtvq.codec.format import Format
from rtvq.codec.samples import Bytes, as_floats, check_samples, unpack
from rtvq.codec.state import new_encoder, set_work
from rtvq.errors import RtvqError
from rtvq.native import builtin
from rtvq.native.compile import c_function, direct, reads, typed_entry
from rtvq.native.memory import Array, record_at

_BLOCK = 1 << 16  # samples converted at a time, so that the copy stays small and in cache


@typed_entry(types.intp, types.intp, reads(types.float32), types.uint8[::1])
def _encode(address: int, frames: int, pcm: Array, payload: Array) -> None:
    encode_frames(address, frames, pcm, payload)


@c_function(result=types.intp)
def _encode_whole_frames(owner: int, pcm: int) -> int:
    """`Encoder.encode`, for float32 that needs neither converting nor keeping."""
    context = builtin.context_of(owner)
    if not builtin.invoke(context, context.acquire):
        return 0
    encoder = record_at(context.state, ENCODER)
    samples, count, channels = builtin.as_matrix(context, pcm)
    if channels != encoder.channels or count % FRAME or encoder.is_holding:
        return builtin.decline(context)
    payload, data = builtin.new_bytes(context, count // FRAME * encoder.frame_bytes)
    return builtin.fill(context, payload, encoder.function, count // FRAME, samples, data)


class Encoder(Coder):
    """Encodes one stream. `effort` trades speed for quality, and the decoder need not know it.

    Calls release the GIL. Calls from several threads take turns.
    """

    _shortcut = _encode_whole_frames

    def __init__(self, fmt: Format, effort: Effort = "default") -> None:
        self._effort = effort
        super().__init__(fmt)
        self._run = direct(_encode)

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
        payload: bytes | None = self._quickly(pcm)
        if payload is not None:
            return payload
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
        payload = np.empty(frames * fmt.frame_bytes, np.uint8)
        self._run(self._address, frames, floats, payload)
        if extra or self._waiting is not None:
            self._state.is_holding = bool(extra)
        self._waiting = floats[-extra:].copy() if extra else None
        return payload.tobytes()

    def _more_to_save(self) -> dict[str, Any]:
        waiting = b"" if self._waiting is None else self._waiting.astype("<f4").tobytes()
        return {"effort": self._effort, "waiting": waiting, "cleaned": self.cleaned_samples}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        with snapshot.restoring(self):
            Encoder.__init__(self, Format.from_bytes(saved["format"]), saved["effort"])
            if Encoder.encode(self, saved["waiting"], "float32"):
                raise RtvqError("a whole frame of it is still to be encoded")
            snapshot.restore(self._state, saved["state"])
            self._state.cleaned = saved["cleaned"]
            vars(self).update(saved["added"])
