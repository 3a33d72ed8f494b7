"""The encoder's state and kernels. `Encoder` and the live callback both run them."""

import numpy as np

from rtvq.codec.core import bits, channel, codebook, frame
from rtvq.codec.core.layout import FRAME, MAX_CHANNELS
from rtvq.codec.core.pcm import FULL, get_frames
from rtvq.codec.encode import anchors, balance, quantise, shaping, stereo
from rtvq.codec.encode.search.beam import SEARCH
from rtvq.codec.encode.settings import SETTINGS, SPAN
from rtvq.codec.encode.source import LEAN_BITS, SOURCE, books_of, settings_of
from rtvq.codec.encode.target import carry_error, find_target, is_drowned
from rtvq.native.compile import c_function, inline, kernel
from rtvq.native.foreign import call_at, place_of, prefetch, word
from rtvq.native.memory import Array, Record, array_at, record, record_at
from rtvq.native.vector import Vector, greatest, load

ENCODER = record(
    settings=(SETTINGS, (2,)),  # for the stream's rate, and for a lean channel
    search=SEARCH,
    choice=quantise.CHOICE,
    work=codebook.WORKSPACE,
    shaping=shaping.WORKSPACE,
    balance=balance.WORKSPACE,
    samples=(np.float32, (2, FRAME)),
    signal=(np.float32, 2 * FRAME),
    writer=bits.WRITER,
    books=np.int64,  # the address of BOOKS, which encoders share
    function=np.int64,  # and that of `encode`
    channels=np.int64,
    frame_bytes=np.int64,
    cleaned=np.int64,  # samples that were not finite, or were past +12 dB
    earlier_bytes=np.int64,  # `frame_bytes` before the settings last changed; 0 at the start
    is_holding=np.bool_,  # its `Encoder` has samples that must go first
    is_ready=np.bool_,  # whoever changes the settings clears this
    sources=(SOURCE, (MAX_CHANNELS,)),  # only those in use are allocated
)


@inline
def encode_frames(address: int, frames: int, pcm: Array, payload: Array) -> None:
    """`run`, for other kernels, on arrays."""
    function = record_at(address, ENCODER).function
    call_at(function, address, word(frames), place_of(pcm), place_of(payload))


@c_function()
def encode(address: int, frames: int, samples: int, data: int) -> int:
    run(address, frames, samples, data)
    return 0


@kernel
def run(address: int, frames: int, samples: int, data: int) -> None:
    """Encode frames with the encoder at `address`.

    `samples` is the address of interleaved float32, and `data` that of room for the bytes.
    """
    encoder = record_at(address, ENCODER)
    channels, frame_bytes = encoder.channels, encoder.frame_bytes
    pcm = array_at(samples, frames * FRAME * channels, np.float32)
    payload = array_at(data, frames * frame_bytes, np.uint8)
    if not encoder.is_ready:
        _take_up_settings(encoder)
    for number in range(frames):
        for first in range(0, channels, 2):
            count = min(channels - first, 2)
            at = number * FRAME * channels + first
            for line in range(0, FRAME * count, 16):  # two frames on, in cache lines
                prefetch(samples + 4 * ((number + 2) * FRAME * channels + FRAME * first + line))
            encoder.cleaned += get_frames(pcm, at, channels, encoder.samples, count, FULL)
            begin, size = channel.bounds(frame_bytes, channels, first)
            _encode_group(encoder, first, count, begin, size)
        bits.deliver(encoder.writer, payload, number * frame_bytes, frame_bytes)


@kernel
def _take_up_settings(encoder: Record) -> None:
    for index in range(encoder.channels):
        source = encoder.sources[index]
        if encoder.earlier_bytes == 0:
            channel.start(books_of(encoder).tables, source.shared)
            source.shaper.bass.response[FRAME] = 1
        source.problem.filtered[0].depth = source.problem.filtered[1].depth = -1
        if encoder.earlier_bytes != encoder.frame_bytes:
            source.shaper.energy = 0  # as at an attack, the noise is shaped anew at once
        if not encoder.settings[0].resolves_bass:  # or old errors would ring later
            shaping.forget_bass(source.shaper)
        if not encoder.settings[0].balances:
            balance.forget(source.balance)
        else:
            balance.resume(source.balance, source.shaper.input, SPAN)
    encoder.earlier_bytes, encoder.is_ready = encoder.frame_bytes, True


@inline
def _encode_group(encoder: Record, first: int, count: int, position: int, size: int) -> None:
    """A pair or a lone channel, in `size` bits from `position` on."""
    tables, leader = books_of(encoder).tables, encoder.sources[first]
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
        stereo.choose_pairing(tables, encoder.settings[0], leader.stereo, leader, follower, size)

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
    tables, fields = books_of(encoder).tables, source.shared.fields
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
