"""The encoder's state and kernels. `Encoder` and the live callback both run them."""

import numpy as np
from numba import types

from rtvq.codec import anchors, channel, codebook, frame, quantise, search, shaping, stereo
from rtvq.codec.allpole import PAD
from rtvq.codec.effort import Effort
from rtvq.codec.filters import convolve, integrate, respond
from rtvq.codec.format import Format
from rtvq.codec.front import BOOKS, lay_out
from rtvq.codec.layout import FRAME, MAX_CHANNELS, ORDER
from rtvq.codec.pcm import get_frames
from rtvq.codec.settings import SETTINGS, configure
from rtvq.codec.tables import tables_of
from rtvq.native.compile import inline, kernel, typed_entry
from rtvq.native.memory import Array, Record, address_of, allocate, record, record_at
from rtvq.native.vector import (
    Vector,
    convert,
    delay,
    fma,
    greatest,
    load,
    ramp,
    store,
    total,
)

READ_SAMPLES = types.Array(types.float32, 1, "C", readonly=True)
ATTACK = np.float32(8)  # a rise in residual power that makes the shaper look at once

_INPUT = record(
    shared=channel.CHANNEL,
    shaper=shaping.SHAPER,
    anchors=anchors.ANCHORS,
    usual_power=np.float32,  # of the residual, when the shaper last looked
    silent=np.bool_,
    due=np.bool_,  # for an anchor
    relinked=np.bool_,
)

ENCODER = record(
    books=BOOKS,
    settings=SETTINGS,
    search=search.SEARCH,
    choice=quantise.CHOICE,
    work=codebook.WORKSPACE,
    shaping=shaping.WORKSPACE,
    samples=(np.float32, (2, FRAME)),
    signal=(np.float32, 2 * FRAME),
    padded=(np.float32, 2 * FRAME),  # its first half stays zero
    words=(np.int64, frame.WORDS),
    inputs=(_INPUT, (MAX_CHANNELS,)),
    pairs=(stereo.STEREO, (MAX_CHANNELS // 2,)),
    channels=np.int64,
    frame_bytes=np.int64,
    cleaned=np.int64,  # samples that were not finite, or were past +12 dB
    started=np.bool_,
)


def new_encoder(fmt: Format, effort: Effort = "default") -> Record:
    """An encoder at the start of a stream. Its kernels are compiled when this returns."""
    encoder = allocate(ENCODER)
    configure(encoder.settings, fmt, effort)
    encoder.books["tables"] = tables_of(fmt.preset)
    encoder.channels, encoder.frame_bytes = fmt.channels, fmt.frame_bytes
    encode_frames(address_of(encoder), 0, np.empty(0, np.float32), np.empty(0, np.uint8))
    return encoder


@typed_entry(types.intp, types.intp, READ_SAMPLES, types.uint8[::1])
def encode_frames(address: int, frames: int, pcm: Array, payload: Array) -> None:
    """Encode frames with the encoder at `address`.

    `pcm` is interleaved float32 samples, and `payload` takes the bytes. Both are one-dimensional.
    """
    encoder = record_at(address, ENCODER)
    channels, frame_bytes = encoder.channels, encoder.frame_bytes
    if not encoder.started:
        encoder.started = True
        lay_out(encoder.books, encoder.work)
        for index in range(channels):
            channel.start(encoder.books.tables, encoder.inputs[index].shared)
    for number in range(frames):
        for word in range(0, (frame_bytes >> 2) + 2, 4):
            store(encoder.words, word, convert(ramp(4) * 0, np.int64))
        for first in range(0, channels, 2):
            count = min(channels - first, 2)
            at = number * FRAME * channels + first
            encoder.cleaned += get_frames(pcm, at, channels, encoder.samples, count)
            begin, bits = channel.bounds(frame_bytes, channels, first)
            _encode_group(encoder, first, count, begin, bits)
        for byte in range(frame_bytes):
            payload[np.uint64(number * frame_bytes + byte)] = encoder.words[byte >> 2] >> (
                8 * (byte & 3)
            )


@inline
def _encode_group(encoder: Record, first: int, count: int, position: int, bits: int) -> None:
    tables, paired, leader = encoder.books.tables, count == 2, encoder.inputs[first]
    for row in range(count):
        source, samples = encoder.inputs[first + row], load(encoder.samples, (row, 0), FRAME)
        peak = greatest(abs(samples))
        shaping.listen(source.shaper, samples)
        source.silent, source.relinked = peak == 0, False
        source.due = anchors.is_due(tables, source.anchors, source.shared.fields, peak)
    share = bits
    if paired:
        _link(encoder, first, bits)
        share = frame.first_share(leader.shared.fields.link, bits)

    for row in range(count):
        source, samples = encoder.inputs[first + row], load(encoder.samples, (row, 0), FRAME)
        if row:
            channel.couple(tables, leader.shared, source.shared)
            samples -= channel.latest(leader.shared) * source.shared.coupling
        _encode_channel(encoder, source, samples, paired, bits - share if row else share)
        position = frame.write_header(source.shared.fields, paired, encoder.words, position)
    for row in range(count):
        fields = encoder.inputs[first + row].shared.fields
        frame.write_codes(fields, encoder.words, position)
        position += share - fields.header_bits


@inline
def _link(encoder: Record, first: int, bits: int) -> None:
    leader, follower = encoder.inputs[first], encoder.inputs[first + 1]
    pair, due = encoder.pairs[first >> 1], leader.due or follower.due
    share, coupling = stereo.propose(
        encoder.books.tables, encoder.settings, pair, leader, follower, bits, due
    )
    if follower.silent:
        share, coupling = 0 if leader.silent else share, 0
    for source, link in ((leader, share), (follower, coupling)):
        source.relinked = link != source.shared.fields.link
        source.shared.fields.link = link


@inline
def _encode_channel(
    encoder: Record, source: Record, samples: Vector, paired: bool, bits: int
) -> None:
    tables, fields = encoder.books.tables, source.shared.fields
    if source.silent:
        fields.anchor, fields.gain, fields.ceiling, fields.envelope = True, 0, 0, 0
        fields.header_bits = frame.header_bits(fields, paired)
        frame.share_out(tables, fields, bits - fields.header_bits)
        fields.codes[:] = 0
        encoder.choice.last_error = 0
    else:
        squares = _pose(encoder, source, samples)
        jumped = quantise.choose(
            encoder, fields, source.due or source.relinked, paired, bits, squares
        )
        if fields.anchor:
            anchors.send(tables, source.anchors, fields, jumped or source.relinked)
    channel.step(tables, source.shared, encoder.work)
    shaping.remember(
        source.shaper, samples - channel.latest(source.shared), encoder.choice.last_error
    )


@kernel
def _pose(encoder: Record, source: Record, samples: Vector) -> Vector:
    """Give the search its target and response; return the squares of the wanted excitation."""
    settings, state, shaper = encoder.settings, source.shared.predictor, source.shaper
    signal, padded = encoder.signal, encoder.padded

    # The excitation that would give the input exactly.
    store(signal, FRAME - ORDER, load(state.output, FRAME, ORDER))
    store(signal, FRAME, samples)
    residual = (
        samples
        - load(state.echo, 0, FRAME)
        - convolve(state.coefficients, PAD, ORDER, signal, FRAME - 1)
    )
    power = total(residual * residual)
    shaper.countdown -= 1
    if shaper.countdown <= 0 or power > ATTACK * source.usual_power:
        shaping.update(encoder.books.tables, settings, shaper, encoder.shaping)
        source.usual_power = power

    poles = shaping.impulse_response(state.coefficients, encoder.shaping.signal)
    store(padded, FRAME, shaping.weigh(settings, shaper, poles, encoder.shaping))
    ringing = shaping.ringing(settings, shaper)
    store(signal, 0, residual)
    store(signal, FRAME, ringing)
    target = respond(padded, signal, 0) + integrate(ringing, settings.shelf_pole)
    within = delay(convolve(state.long_taps, 0, FRAME - ORDER, padded, FRAME), ORDER, FRAME)
    search.begin(encoder.search, target, load(padded, FRAME, FRAME) + within)

    # To shape the noise, the excitation must also cancel the ringing.
    cancelling = respond(shaper.inverse, signal, FRAME)
    store(padded, FRAME, cancelling)
    ideal = residual + cancelling - convolve(state.coefficients, PAD, ORDER, padded, FRAME - 1)
    return fma(ideal * ideal - residual * residual, settings.gain_mix, residual * residual)
