"""Frames in, samples out."""

import operator
from typing import Any, TypeAlias

import numpy as np
from numba import typeof, types
from numpy import empty, float32
from numpy.typing import DTypeLike, NDArray

from rtvq.codec import snapshot
from rtvq.codec.coder import Coder
from rtvq.codec.core.layout import FRAME
from rtvq.codec.decode.loop import DECODER, decode_frames
from rtvq.codec.format import Format
from rtvq.codec.samples import Bytes, as_bytes, as_type, check_output_type
from rtvq.codec.state import new_decoder
from rtvq.errors import RtvqError
from rtvq.native import builtin
from rtvq.native.compile import c_function, direct, typed_entry
from rtvq.native.memory import Array, record_at

Payload: TypeAlias = Bytes | NDArray[np.uint8]
Output: TypeAlias = NDArray[Any] | None


@typed_entry(types.intp, types.intp, typeof(b""), types.float32[:, ::1])
def _decode(address: int, frames: int, payload: Array, pcm: Array) -> None:
    decode_frames(address, frames, payload, pcm)


@c_function(result=types.intp)
def _decode_bytes(owner: int, payload: int) -> int:
    """`Decoder.decode`, from plain `bytes` to new float32."""
    context = builtin.context_of(owner)
    if not builtin.invoke(context, context.acquire):
        return 0
    decoder = record_at(context.state, DECODER)
    data, length = builtin.as_bytes(context, payload)
    if not data or length % decoder.frame_bytes:
        return builtin.decline(context)
    frames = length // decoder.frame_bytes
    pcm, samples = builtin.new_matrix(context, frames * FRAME, decoder.channels)
    return builtin.fill(context, pcm, decoder.function, frames, data, samples)


class Decoder(Coder):
    """Decodes one stream, from its start or from any later frame.

    Calls release the GIL. Calls from several threads take turns.
    """

    _shortcut = _decode_bytes

    def __init__(self, fmt: Format) -> None:
        super().__init__(fmt)
        self._run = direct(_decode)

    def _start(self) -> None:
        self._own(new_decoder(self._format))

    def _follow_rate(self) -> None:
        self._state.frame_bytes = self._format.frame_bytes

    def decode(
        self, payload: Payload, *, dtype: DTypeLike | None = None, out: Output = None
    ) -> NDArray[Any]:
        """Whole frames to `(samples, channels)`: float32, where full scale is 1.0, by default.

        `dtype` may be int16 or int32 too, which saturate. `out` is an array of one of those types
        and of just that size, which is filled and returned.
        """
        data = payload if type(payload) is bytes else as_bytes(payload, "a payload")
        pcm: Output = self._quickly(data) if dtype is None and out is None else None
        if pcm is not None:
            return pcm
        with self._lock:
            fmt = self._format
            frames, extra = divmod(len(data), fmt.frame_bytes)
            if extra:
                raise RtvqError(
                    f"a payload must be whole frames of {fmt.frame_bytes} bytes, "
                    f"not {len(data)} bytes"
                )
            return self._as_asked(frames, data, dtype, out)

    def conceal(
        self, frames: int = 1, *, dtype: DTypeLike | None = None, out: Output = None
    ) -> NDArray[Any]:
        """Samples in place of lost frames. A gap fades to silence between 32 and 48 frames."""
        try:
            count = operator.index(frames)
        except TypeError:
            count = -1
        if count < 0:
            raise RtvqError(f"the lost frames must be a whole number, 0 or more, not {frames!r}")
        with self._lock:
            return self._as_asked(count, b"", dtype, out)

    def _as_asked(
        self, frames: int, data: bytes, dtype: DTypeLike | None, out: Output
    ) -> NDArray[Any]:
        shape = frames * FRAME, self._format.channels
        kind = check_output_type(float32 if dtype is None else dtype)
        if out is not None:
            kind = _check_out(out, shape, None if dtype is None else kind)
        is_direct = out is not None and kind == float32 and out.flags.carray
        pcm = out.reshape(shape) if out is not None and is_direct else empty(shape, float32)
        self._run(self._address, frames, data, pcm)
        if out is None:
            return as_type(pcm, kind)
        if not is_direct:
            out[...] = as_type(pcm, kind).reshape(out.shape)
        return out

    def __setstate__(self, saved: dict[str, Any]) -> None:
        with snapshot.restoring(self):
            Decoder.__init__(self, Format.from_bytes(saved["format"]))
            snapshot.restore(self._state, saved["state"])
            vars(self).update(saved["added"])


def _check_out(out: Any, shape: tuple[int, int], wanted: np.dtype[Any] | None) -> np.dtype[Any]:
    if not isinstance(out, np.ndarray) or not out.flags.writeable:
        raise RtvqError("out must be a NumPy array that can be written to")
    if out.shape != shape and (*out.shape, 1) != shape:
        raise RtvqError(f"out must have the shape {shape}, not {out.shape}")
    if wanted is not None and wanted != out.dtype:
        raise RtvqError(f"dtype is {wanted}, but out holds {out.dtype}")
    return check_output_type(out.dtype)
