"""The functions that rtvq.h declares, as kernels: they check their arguments, and run the codec.

Each takes the address of STORED, and then its own arguments as `intp`. A handle is the address of
a HEAD, and the encoder's or the decoder's own record follows that.
"""

import numpy as np

from rtvq.codec.core.layout import (
    MAX_CHANNEL_BYTES,
    MAX_CHANNELS,
    MAX_SAMPLE_RATE,
    MIN_CHANNEL_BYTES,
    MIN_SAMPLE_RATE,
)
from rtvq.codec.decode import loop as decoding
from rtvq.codec.decode.loop import DECODER
from rtvq.codec.encode import loop as encoding
from rtvq.codec.encode.effort import EFFORTS
from rtvq.codec.encode.loop import ENCODER
from rtvq.export.stored import STORED, load_settings, nearest_rate
from rtvq.native.compile import inline, kernel
from rtvq.native.foreign import place_of, word
from rtvq.native.memory import CACHE_LINE, Record, array_at, record, record_at, shortened

OK, BAD_STATE, NULL_BUFFER, BAD_FRAMES, BAD_FRAME_BYTES = range(0, -5, -1)
MOST_FRAMES = 1 << 16  # in a call; its buffers then fit in 32-bit memory

HEAD = record(mark=np.int64, rate=np.int64, effort=np.int64)
_HEAD_BYTES, _EFFORTS = HEAD.itemsize, len(EFFORTS)
_ENCODING, _DECODING = (int.from_bytes(mark) for mark in (b"rtvq-enc", b"rtvq-dec"))

# Bytes for no channel, with room to reach a cache line, and bytes for each channel.
_ENCODER_BYTES, _DECODER_BYTES = (
    (CACHE_LINE - 1 + _HEAD_BYTES + shortened(kind, 0).itemsize, kind[-1].base.itemsize)
    for kind in (ENCODER, DECODER)
)


@inline
def _size(sizes: tuple[int, int], channels: int) -> int:
    fixed, each = sizes
    return fixed + each * channels if 1 <= channels <= MAX_CHANNELS else 0


@kernel
def _claim(memory: int, size: int, needed: int) -> int:
    """A handle to zeros in the caller's memory, or 0 if that will not do."""
    if memory == 0 or needed == 0 or 0 <= size < needed:
        return 0
    array_at(memory, needed, np.uint8)[:] = 0
    return (memory + CACHE_LINE - 1) & -CACHE_LINE


@inline
def _check(handle: int, mark: int, frames: int, first: int, second: int) -> int:
    if handle == 0 or handle & (CACHE_LINE - 1) or record_at(handle, HEAD).mark != mark:
        return BAD_STATE
    if not 0 <= frames <= MOST_FRAMES:
        return BAD_FRAMES
    return NULL_BUFFER if frames and not (first and second) else OK


@inline
def _suits(coder: Record, frame_bytes: int) -> bool:
    channels = int(coder.channels)
    return MIN_CHANNEL_BYTES * channels <= frame_bytes <= MAX_CHANNEL_BYTES * channels


@kernel
def encoder_size(_: int, channels: int) -> int:
    return _size(_ENCODER_BYTES, channels)


@kernel
def decoder_size(_: int, channels: int) -> int:
    return _size(_DECODER_BYTES, channels)


@kernel
def setup_encoder(
    data: int, sample_rate: int, channels: int, effort: int, memory: int, size: int
) -> int:
    if not (MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE and 0 <= effort < _EFFORTS):
        return 0
    handle, stored = _claim(memory, size, encoder_size(data, channels)), record_at(data, STORED)
    if handle:
        head, encoder = record_at(handle, HEAD), record_at(handle + _HEAD_BYTES, ENCODER)
        head.mark, head.rate, head.effort = _ENCODING, nearest_rate(stored, sample_rate), effort
        encoder.books, encoder.channels = place_of(stored.books), channels
        load_settings(stored, head.rate, effort, word(MIN_CHANNEL_BYTES), encoder.settings[1])
    return handle


@kernel
def setup_decoder(data: int, channels: int, memory: int, size: int) -> int:
    handle = _claim(memory, size, decoder_size(data, channels))
    if handle:
        record_at(handle, HEAD).mark, decoder = _DECODING, record_at(handle + _HEAD_BYTES, DECODER)
        decoder.tables, decoder.channels = place_of(record_at(data, STORED).books.tables), channels
    return handle


@kernel
def encode(data: int, handle: int, pcm: int, frames: int, frame_bytes: int, payload: int) -> int:
    fault = _check(handle, word(_ENCODING), frames, pcm, payload)
    if fault:
        return fault
    head, encoder = record_at(handle, HEAD), record_at(handle + _HEAD_BYTES, ENCODER)
    if not _suits(encoder, frame_bytes):
        return BAD_FRAME_BYTES
    if frame_bytes != encoder.frame_bytes:
        size = frame_bytes // encoder.channels
        load_settings(record_at(data, STORED), head.rate, head.effort, size, encoder.settings[0])
        encoder.frame_bytes, encoder.is_ready = frame_bytes, False
    encoding.run(place_of(encoder), frames, pcm, payload)
    return OK


@kernel
def decode(_: int, handle: int, payload: int, frames: int, frame_bytes: int, pcm: int) -> int:
    fault = _check(handle, word(_DECODING), frames, payload, pcm)
    if fault:
        return fault
    decoder = record_at(handle + _HEAD_BYTES, DECODER)
    if not _suits(decoder, frame_bytes):
        return BAD_FRAME_BYTES
    decoder.frame_bytes = frame_bytes
    decoding.run(place_of(decoder), frames, payload, pcm)
    return OK


@kernel
def conceal(_: int, handle: int, frames: int, pcm: int) -> int:
    fault = _check(handle, word(_DECODING), frames, pcm, pcm)
    if fault:
        return fault
    decoding.run(handle + _HEAD_BYTES, frames, word(0), pcm)
    return OK


FUNCTIONS = {  # C's types: the result's, and then the arguments'
    encoder_size: "size int",
    decoder_size: "size int",
    setup_encoder: "pointer int int int pointer size",
    setup_decoder: "pointer int pointer size",
    encode: "int pointer pointer int int pointer",
    decode: "int pointer pointer int int pointer",
    conceal: "int pointer int pointer",
}
