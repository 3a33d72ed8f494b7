"""Runs the loop on arrays, calling its callback block by block just as a device would."""

from collections.abc import Iterable, Iterator

import numpy as np
from numba import types
from numpy.typing import ArrayLike, NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.codec.samples import as_floats, check_samples
from rtvq.errors import RtvqError
from rtvq.native.compile import reads, typed_entry
from rtvq.native.foreign import call_at, pointer
from rtvq.native.memory import Array
from rtvq.stream.drivers.driven import ULONG, Driven

MAX_BLOCK = 1 << 22  # samples

Samples = NDArray[np.float32]


@typed_entry(
    types.intp,
    types.intp,
    reads(types.float32, 2),
    types.float32[:, ::1],
    types.intp,
)
def _call(callback: int, state: int, source: Array, sink: Array, block: int) -> None:
    for at in range(0, len(source), block):
        count = ULONG(min(block, len(source) - at))
        call_at(
            callback, pointer(source, (at, 0)), pointer(sink, (at, 0)), count, 0, ULONG(0), state
        )


def drive(loop: Driven, pcm: ArrayLike, block: int) -> Samples:
    """What a device would play for this input, delay included. The last block may be short."""
    _check_block(block)
    source = _rows(loop, pcm)
    sink = np.empty((len(source), loop.output_width), np.float32)
    loop.prepare()
    _call(loop.callback, loop.address, source, sink, block)
    return sink


def stream(loop: Driven, pieces: Iterable[ArrayLike], block: int) -> Iterator[Samples]:
    """The output for audio in pieces of any size, with the input's length and alignment."""
    _check_block(block)
    waiting = last = np.empty((0, loop.input_width), np.float32)
    driven = 0
    for piece in pieces:
        rows = _rows(loop, piece)
        last = rows[-1:].copy() if len(rows) else last
        waiting = np.concatenate([waiting, rows])
        whole = len(waiting) - len(waiting) % block
        if whole:
            output = drive(loop, waiting[:whole], block)
            yield output[max(loop.delay - driven, 0) :]
            waiting, driven = waiting[whole:], driven + whole
    if len(last):
        # Repeat the final sample, as `Encoder.flush` does, until the delay has passed. Whole
        # frames are driven, since a ragged last block would lengthen that delay.
        padding = np.repeat(last, -len(waiting) % FRAME + FRAME, axis=0)
        output = drive(loop, np.concatenate([waiting, padding]), block)
        yield output[max(loop.delay - driven, 0) : len(waiting) + loop.delay]


def _rows(loop: Driven, pcm: ArrayLike) -> Samples:
    channels = loop.input_width or 1  # with no input, only the length counts
    return as_floats(check_samples(pcm, channels)).reshape(-1, channels)


def _check_block(block: int) -> None:
    if not 1 <= block <= MAX_BLOCK:
        raise RtvqError(f"a block must be 1 to {MAX_BLOCK} samples, not {block}")
