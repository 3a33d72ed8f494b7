"""The encoder's state and kernels. `Encoder` and the live callback both run them."""

import numpy as np
from numba import types

from rtvq.codec.core import bits, channel, codebook, frame, predictor
from rtvq.codec.core.allpole import PAD
from rtvq.codec.core.layout import FRAME, MAX_CHANNELS, ORDER, RESTARTS
from rtvq.codec.core.pcm import FULL, get_frames
from rtvq.codec.encode import anchors, balance, quantise, shaping, stereo
from rtvq.codec.encode.search.beam import SEARCH
from rtvq.codec.encode.search.candidates import BOOKS, list_transforms
from rtvq.codec.encode.settings import SETTINGS, SPAN
from rtvq.codec.encode.source import LEAN_BITS, SOURCE, settings_of
from rtvq.codec.encode.target import carry_error, find_target, is_drowned
from rtvq.native.compile import inline, kernel, typed_entry
from rtvq.native.memory import Array, Record, record, record_at
from rtvq.native.vector import Vector, greatest, load, store

READ_SAMPLES = types.Array(types.float32, 1, "C", readonly=True)

ENCODER = record(
    books=BOOKS,
    settings=(SETTINGS, (2,)),  # for the stream's rate, and for a lean channel
    search=SEARCH,
    choice=quantise.CHOICE,
    work=codebook.WORKSPACE,
    shaping=shaping.WORKSPACE,
    balance=balance.WORKSPACE,
    samples=(np.float32, (2, FRAME)),
    signal=(np.float32, 2 * FRAME),
    writer=bits.WRITER,
    sources=(SOURCE, (MAX_CHANNELS,)),
    pairs=(stereo.STEREO, (MAX_CHANNELS // 2,)),
    channels=np.int64,
    frame_bytes=np.int64,
    cleaned=np.int64,  # samples that were not finite, or were past +12 dB
    started=np.bool_,
)


@typed_entry(types.intp, types.intp, READ_SAMPLES, types.uint8[::1])
def encode_frames(address: int, frames: int, pcm: Array, payload: Array) -> None:
    """Encode frames with the encoder at `address`.

    `pcm` is interleaved float32 samples, and `payload` takes the bytes. Both are one-dimensional.
    """
    encoder = record_at(address, ENCODER)
    channels, frame_bytes = encoder.channels, encoder.frame_bytes
    if not encoder.started:
        _start(encoder)
    for number in range(frames):
        for first in range(0, channels, 2):
            count = min(channels - first, 2)
            at = number * FRAME * channels + first
            encoder.cleaned += get_frames(pcm, at, channels, encoder.samples, count, FULL)
            begin, size = channel.bounds(frame_bytes, channels, first)
            _encode_group(encoder, first, count, begin, size)
        bits.deliver(encoder.writer, payload, number * frame_bytes, frame_bytes)


@typed_entry(types.intp, types.intp, types.intp)
def list_books(address: int, work_address: int, predictor_address: int) -> None:
    """Fill in what BOOKS take from the decoder's own kernels. The other two records are scratch."""
    books, work = record_at(address, BOOKS), record_at(work_address, codebook.WORKSPACE)
    state = record_at(predictor_address, predictor.PREDICTOR)
    codebook.list_words(books.tables, work)
    list_transforms(books, work)
    for shape in range(RESTARTS):
        predictor.restart(books.tables, state, shape)
        store(books.restart_taps, (shape, 0), load(state.coefficients, PAD, ORDER))


@kernel
def _start(encoder: Record) -> None:
    tables, encoder.started = encoder.books.tables, True
    for index in range(encoder.channels):
        channel.start(tables, encoder.sources[index].shared)
        encoder.sources[index].shaper.bass.response[FRAME] = 1


@inline
def _encode_group(encoder: Record, first: int, count: int, position: int, size: int) -> None:
    """A pair or a lone channel, in `size` bits from `position` on."""
    tables, leader = encoder.books.tables, encoder.sources[first]
    for row in range(count):
        source, samples = encoder.sources[first + row], load(encoder.samples, (row, 0), FRAME)
        peak = greatest(abs(samples))
        shaping.take_input(encoder.settings[0], source.shaper, samples)
        source.bits, source.paired, source.silent = size, count == 2, peak == 0
        source.due = anchors.is_due(
            tables, encoder.settings[0], source.anchors, source.shared, peak
        )
    if count == 2:
        follower = encoder.sources[first + 1]
        stereo.choose_pairing(
            tables, encoder.settings[0], encoder.pairs[first >> 1], leader, follower, size
        )

    for row in range(count):
        source, samples = encoder.sources[first + row], load(encoder.samples, (row, 0), FRAME)
        if row:
            channel.couple(tables, leader.shared, source.shared)
            samples -= channel.latest(leader.shared) * source.shared.coupling
        _encode_channel(encoder, source, samples)
        position = frame.write_header(source.shared.fields, source.paired, encoder.writer, position)
    for row in range(count):
        source = encoder.sources[first + row]
        frame.write_codes(source.shared.fields, encoder.writer, position)
        position += source.bits - source.shared.fields.header_bits


@inline
def _encode_channel(encoder: Record, source: Record, samples: Vector) -> None:
    source.lean = source.paired and source.bits < LEAN_BITS
    tables, fields = encoder.books.tables, source.shared.fields
    settings = settings_of(encoder, source)
    wanted, recent = samples, source.shaper.input
    if encoder.settings[0].balances:
        wanted -= balance.correction(
            settings.equaliser, source.balance, recent, SPAN, encoder.balance
        )
    if source.silent or (source.failures and is_drowned(settings, source)):
        fields.ceiling = source.shaper.energy = 0
        fields.restart = not source.silent  # the long taps would bring the burst back
        quantise.rest(encoder, source)
    else:
        quantise.choose(encoder, source, find_target(encoder, source, wanted))
        if fields.anchor:
            anchors.send(tables, settings, source.anchors, source.shared, source.pairing_changed)
    if settings.watches_gain:
        anchors.watch_gain(source.anchors, fields)
    channel.step(tables, source.shared, encoder.work)
    output = channel.latest(source.shared)
    carry_error(encoder, source, wanted - output)
    if encoder.settings[0].balances:  # a pair's second channel gets the first's share back
        balance.remember(source.balance, load(recent, SPAN, FRAME) - samples + output)
