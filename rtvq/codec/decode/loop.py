"""The decoder's state and kernels. `Decoder` and the live callback both run them."""

import numpy as np

from rtvq.codec.core import channel, frame, predictor
from rtvq.codec.core.codebook import WORKSPACE
from rtvq.codec.core.layout import FRAME, MAX_CHANNELS
from rtvq.codec.core.pcm import put_frames
from rtvq.codec.core.tables import TABLES
from rtvq.codec.decode import concealment, limiter
from rtvq.native.compile import c_function, inline, kernel
from rtvq.native.foreign import call_at, copy_bytes, place_of, word
from rtvq.native.memory import Array, Record, array_at, record, record_at
from rtvq.native.vector import Vector, load, store

_TAPS_IN_A_STEP = 96  # extrapolating a frame with so many takes as long as a step of the fit

_OUTPUT = record(
    shared=channel.CHANNEL,
    history=concealment.HISTORY,
    limiter=limiter.LIMITER,
    guess=concealment.GUESS,
)
_BEFORE_GUESS = _OUTPUT.itemsize - concealment.GUESS.itemsize  # bytes

DECODER = record(
    work=WORKSPACE,
    samples=(np.float32, (2, FRAME)),
    tables=np.int64,  # the address of TABLES, which decoders share
    function=np.int64,  # and that of `decode`
    allowance=np.int64,  # steps of the concealment's fit, for each channel in each frame
    spent=np.int64,  # such steps so far
    channels=np.int64,
    frame_bytes=np.int64,
    started=np.bool_,
    outputs=(_OUTPUT, (MAX_CHANNELS,)),  # only those in use are allocated
)


@inline
def decode_frames(address: int, frames: int, payload: Array, pcm: Array) -> None:
    """`run`, for other kernels, on arrays. It conceals the frames if `payload` is empty."""
    data = place_of(payload) if len(payload) else 0
    call_at(record_at(address, DECODER).function, address, word(frames), data, place_of(pcm))


@c_function()
def decode(address: int, frames: int, data: int, samples: int) -> int:
    run(address, frames, data, samples)
    return 0


@kernel
def run(address: int, frames: int, data: int, samples: int) -> None:
    """Decode frames with the decoder at `address`, or conceal them if `data` is 0.

    `data` is the address of their bytes, and `samples` that of interleaved float32.
    """
    decoder = record_at(address, DECODER)
    channels, tables = decoder.channels, record_at(decoder.tables, TABLES)
    payload = array_at(data, frames * decoder.frame_bytes, np.uint8)
    pcm = array_at(samples, frames * FRAME * channels, np.float32)
    if not decoder.started:
        decoder.started, decoder.allowance = True, concealment.GROWTH
        for index in range(channels):
            channel.start(tables, decoder.outputs[index].shared)
            limiter.start(decoder.outputs[index].limiter)
    for number in range(frames):
        for first in range(0, channels, 2):
            count = min(channels - first, 2)
            if data:
                begin, bits = channel.bounds(decoder.frame_bytes, channels, first)
                begin += 8 * decoder.frame_bytes * number
                _decode_group(decoder, first, count, payload, begin, bits)
            else:
                for index in range(first, first + count):
                    _conceal(decoder, first, index)
            _finish(decoder, first, count)
            put_frames(decoder.samples, count, pcm, number * FRAME * channels + first, channels)


@inline
def _decode_group(
    decoder: Record, first: int, count: int, payload: Array, position: int, bits: int
) -> None:
    """Both headers come first, so that a wrong idea of the pair's shares cannot garble one."""
    tables = record_at(decoder.tables, TABLES)
    paired, leader = count == 2, decoder.outputs[first].shared
    last = decoder.outputs[first + count - 1].shared.fields
    was_silent = last.ceiling == 0
    for index in range(first, first + count):
        position = frame.read_header(
            decoder.outputs[index].shared.fields, paired, payload, position
        )
    if was_silent and leader.fields.ceiling == 0 and not leader.fields.anchor:
        last.ceiling = 0  # until the first channel's anchor, the second's codes cannot be found
    share = frame.first_share(leader.fields.pairing, bits) if paired else bits
    for index in range(first, first + count):
        output = decoder.outputs[index]
        fields = output.shared.fields
        if fields.anchor:
            limiter.note_anchor(output.limiter)
        elif output.guess.gap > limiter.BRIEF:
            limiter.forbid_rise(output.limiter)
        output.guess.gap = 0
        spare = share - fields.header_bits
        frame.share_out(tables, fields, spare)
        frame.read_codes(fields, payload, position)
        if index > first:
            channel.couple(tables, leader, output.shared)
        channel.step(tables, output.shared, decoder.work)
        position, share = position + spare, bits - share


@kernel
def _conceal(decoder: Record, first: int, index: int) -> None:
    """The predictor follows the guess, but does not learn from it: that would lead it astray."""
    output, guess = decoder.outputs[index], decoder.outputs[index].guess
    limiter.note_loss(output.limiter)
    if guess.gap == limiter.EXPIRED:
        # Nothing is known any more. Stay silent until an anchor, as after a join.
        output.shared.fields.ceiling = guess.blending = 0
        channel.silence(output.shared)
        return
    if guess.gap == 0:
        concealment.begin(guess, output.history, decoder.allowance)
    guess.gap, guess.blending = guess.gap + 1, concealment.BLEND
    decoder.spent += concealment.refine(guess, decoder.allowance) + guess.order // _TAPS_IN_A_STEP
    samples = concealment.extrapolate(guess)
    if index > first:
        samples -= channel.latest(decoder.outputs[first].shared) * output.shared.coupling
    predictor.imitate(output.shared.predictor, samples)
    predictor.count_frame(record_at(decoder.tables, TABLES), output.shared.predictor, False)


@inline
def _finish(decoder: Record, first: int, count: int) -> None:
    """Undo the coupling, come out of a gap, and limit."""
    for index in range(count):
        output, guess = decoder.outputs[first + index], decoder.outputs[first + index].guess
        samples = channel.latest(output.shared)
        if index:
            samples += channel.latest(decoder.outputs[first].shared) * output.shared.coupling
        if guess.blending and not guess.gap:
            samples = concealment.blend(guess, samples)
        concealment.remember(output.history, samples)
        ceiling = record_at(decoder.tables, TABLES).ceilings[output.shared.fields.ceiling]
        store(decoder.samples, (index, 0), limiter.limit(output.limiter, samples, ceiling))


@inline
def latest_excitation(address: int, index: int) -> Vector:
    """What the last frame carried for one channel of the decoder at `address`."""
    state = record_at(address, DECODER).outputs[index].shared.predictor
    return load(state.excitation, state.now - FRAME, FRAME)


@inline
def gap_of(address: int) -> int:
    """How many frames in a row the decoder at `address` has concealed, up to EXPIRED."""
    return int(record_at(address, DECODER).outputs[0].guess.gap)


@inline
def copy_state(target: int, source: int) -> None:
    """Between two decoders of one format. The source must not be in a gap."""
    twin, original = record_at(target, DECODER), record_at(source, DECODER)
    for index in range(original.channels):
        output = twin.outputs[index]
        copy_bytes(place_of(output), place_of(original.outputs[index]), _BEFORE_GUESS)
        output.guess.gap = output.guess.blending = 0
