"""Frames in, samples out."""

import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.coder import Coder
from rtvq.codec.core.layout import FRAME
from rtvq.codec.decode.loop import NO_BYTES, decode_frames
from rtvq.codec.format import Format
from rtvq.codec.state import new_decoder
from rtvq.errors import RtvqError

Payload: TypeAlias = bytes | bytearray | memoryview | NDArray[np.uint8]


class Decoder(Coder):
    """Decodes one stream, from its start or from any later frame.

    Calls release the GIL. Calls from several threads take turns.
    """

    def __init__(self, fmt: Format) -> None:
        super().__init__(fmt, new_decoder(fmt))

    def decode(self, payload: Payload) -> NDArray[np.float32]:
        """Whole frames to float32 `(samples, channels)`, where full scale is 1.0."""
        data = np.frombuffer(payload if type(payload) is bytes else _as_bytes(payload), np.uint8)
        frames, extra = divmod(len(data), self._format.frame_bytes)
        if extra:
            raise RtvqError(
                f"a payload must be whole frames of {self._format.frame_bytes} bytes, "
                f"not {len(data)} bytes"
            )
        return self._run(frames, data)

    def conceal(self, frames: int = 1) -> NDArray[np.float32]:
        """Samples in place of lost frames. A gap fades to silence between 32 and 48 frames."""
        if operator.index(frames) < 0:
            raise RtvqError(f"the number of lost frames must be 0 or more, not {frames}")
        return self._run(operator.index(frames), NO_BYTES)

    def _run(self, frames: int, data: NDArray[np.uint8]) -> NDArray[np.float32]:
        pcm = np.empty((frames * FRAME, self._format.channels), np.float32)
        with self._lock:
            decode_frames(self._address, frames, data, pcm.ravel())
        return pcm


def _as_bytes(payload: Any) -> bytes:
    try:
        view = memoryview(payload)
    except TypeError:
        raise RtvqError(f"a payload must be bytes, not {type(payload).__name__}") from None
    if view.itemsize != 1:
        raise RtvqError(f"a payload must be bytes, not items of {view.itemsize} bytes")
    return view.tobytes()
