"""One thing to listen to: packets, a decoder, a resampler and routes. The output pulls it."""

import numpy as np

from rtvq.codec.core.layout import FRAME, MAX_CHANNELS
from rtvq.codec.core.pcm import FULL, get_frames, split_frames
from rtvq.codec.decode.concealment import GROWTH
from rtvq.codec.decode.loop import DECODER, decode_frames, latest_excitation
from rtvq.native import ring
from rtvq.native.atomics import ATOMIC, load_acquire
from rtvq.native.compile import inline, kernel
from rtvq.native.foreign import call_at, place_of, pointer, word
from rtvq.native.memory import Array, Record, Scalar, array_at, record, record_at
from rtvq.native.vector import load, store
from rtvq.stream.stages import inbox, meters, mixer, resampler
from rtvq.stream.stages.inbox import ABSENT, ARRIVED, LOST

CERTAIN = 1 << 32  # a chance of 1
_MULTIPLIER, _INCREMENT = 1664525, 1013904223  # of the dice: a linear congruential generator
DECODED, ORIGINAL, RESIDUAL = range(3)

# A stall on this end's network starts a gap in every source at once. So each frame of output has
# a budget, in steps of the concealment's fit, which sources use up in turn.
SPARE = 128
AMPLE = 2 * GROWTH  # for a lone source, which in mono or stereo then conceals as `Decoder` does
RATION = 4  # steps that a channel gets even when the budget is spent

MOMENT = record(
    samples=np.int64,  # that the output had had before this callback
    seconds=np.float64,  # by the clock, when it began
    period=np.int64,  # the most samples that the device has wanted at once
    spare=np.int64,  # what is left of SPARE
)
"""What a source may know of the callback in hand."""

SOURCE = record(
    decoded=(np.float32, MAX_CHANNELS * FRAME),  # the latest frame, interleaved
    frames=(np.float32, (MAX_CHANNELS, FRAME)),  # the same, by channel
    original=(np.float32, (MAX_CHANNELS, FRAME)),
    signals=(mixer.FADER, (3,)),  # the weights of DECODED, ORIGINAL and RESIDUAL
    inbox=inbox.INBOX,
    resampler=resampler.RESAMPLER,
    routes=mixer.ROUTES,
    meter=meters.METER,
    pace=np.float32,  # as the mix's, at the source's own rate
    peak=np.float32,  # of the latest frame
    channels=np.intp,
    frame_bytes=np.intp,
    # Addresses.
    decoder=np.intp,
    packets=np.intp,  # a ring of frames, each followed by its fate
    originals=np.intp,  # a ring of the encoder's input, for your own voice; or 0
    supplier=np.intp,  # in place of `packets`: a C function `(state, moment, wants_frame)`
    supplier_state=np.intp,
    rows=np.intp,  # samples that wait for the output: a row of `stride` for each channel
    stride=np.intp,
    filled=np.intp,
    dice=np.int64,  # thrown once a frame, so the block size does not change what is lost
    lost=np.int64,  # frames
    loss=ATOMIC,  # the chance of dropping a packet, out of CERTAIN
)


@inline
def begin(source: Record, moment: Record) -> None:
    """Once in each callback, before any `pull`."""
    if source.supplier:
        call_at(source.supplier, source.supplier_state, place_of(moment), word(0))


@kernel
def pull(source: Record, mix: Record, moment: Record, count: int) -> Scalar:
    """Add up to a frame of samples to the mix. Returns the largest weight that they got."""
    channels, stride = source.channels, source.stride
    rows = array_at(source.rows, channels * stride, np.float32)
    while source.filled < resampler.needs(source.resampler, count):
        _next_frame(source, moment)
        for channel in range(channels):
            store(rows, channel * stride + source.filled, load(source.frames, (channel, 0), FRAME))
        source.filled += FRAME
    if source.resampler.taps:
        used = resampler.run(source.resampler, rows, stride, channels, count)
        loudest = mixer.add(mix, source.routes, source.resampler.output[:], word(FRAME), count)
    else:
        used, loudest = count, mixer.add(mix, source.routes, rows, stride, count)
    source.filled -= used
    for channel in range(channels):
        for at in range(channel * stride, channel * stride + source.filled, FRAME):
            store(rows, at, load(rows, at + used, FRAME))
    return loudest


@kernel
def hold(source: Record, count: int) -> None:
    """Lengthen the delay by repeating the latest sample."""
    rows = array_at(source.rows, source.channels * source.stride, np.float32)
    for channel in range(source.channels):
        for at in range(source.filled, source.filled + count):
            rows[channel * source.stride + at] = source.frames[channel, FRAME - 1]
    source.filled += count


@kernel
def conceal(address: int, moment: Record, pcm: Array) -> None:
    """A frame from the decoder at `address`, within the budget."""
    decoder = record_at(address, DECODER)
    share = RATION + max(moment.spare, 0) // decoder.channels
    decoder.allowance, decoder.spent = min(share, GROWTH), 0
    decode_frames(address, 1, array_at(address, 0, np.uint8), pcm)
    moment.spare -= decoder.spent


@inline
def _next_frame(source: Record, moment: Record) -> None:
    channels, fate = source.channels, LOST
    if source.supplier:
        call_at(source.supplier, source.supplier_state, moment, word(1))
    else:
        fate = _decode(source, moment)
    split_frames(source.decoded, 0, channels, source.frames, channels)
    if source.originals:
        samples = array_at(ring.oldest(source.originals), channels * FRAME, np.float32)
        get_frames(samples, 0, channels, source.original, channels, FULL)
        ring.skip(source.originals, word(1))
        meters.compare(source.meter, source.original, source.frames, channels)
    _choose_signal(source, fate == ARRIVED)
    flat = array_at(pointer(source.frames, (0, 0)), channels * FRAME, np.float32)
    source.peak = meters.peak_of(flat, channels)
    meters.watch(source.meter, source.peak, FRAME)


@inline
def _decode(source: Record, moment: Record) -> int:
    """Fill `source.decoded` from the ring, and return the packet's fate."""
    fate = ARRIVED
    if not source.originals:
        period_frames = int(moment.period * max(source.resampler.step, 1) + FRAME - 1) // FRAME
        fate = inbox.admit(source.inbox, source.packets, period_frames)
    queued = fate == ARRIVED
    packet = array_at(ring.oldest(source.packets), source.frame_bytes + 1, np.uint8)
    if queued:
        fate = word(packet[source.frame_bytes])
    source.dice = (source.dice * _MULTIPLIER + _INCREMENT) & (CERTAIN - 1)
    if fate == ARRIVED and source.dice < load_acquire(source.loss, 0):
        fate = LOST
    source.lost += fate == LOST
    if fate == ABSENT:
        source.decoded[: source.channels * FRAME] = 0
    elif fate == ARRIVED or source.originals:  # your own voice conceals with no budget
        size = source.frame_bytes if fate == ARRIVED else 0
        decode_frames(source.decoder, 1, packet[:size], source.decoded[:])
    else:
        conceal(source.decoder, moment, source.decoded[:])
    if queued:
        ring.skip(source.packets, word(1))
    return int(fate)


@inline
def _choose_signal(source: Record, arrived: bool) -> None:
    """Replace `source.frames` by what the listener asks for. A lost packet has no residual."""
    signals, plain = source.signals, True
    for signal in range(3):
        plain &= signals[signal].value == signals[signal].wanted == (signal == DECODED)
    if plain:
        return
    decoded = mixer.glide(signals[DECODED], source.pace, FRAME)
    original = mixer.glide(signals[ORIGINAL], source.pace, FRAME)
    residual = mixer.glide(signals[RESIDUAL], source.pace, FRAME)
    for channel in range(source.channels):
        samples = load(source.frames, (channel, 0), FRAME) * decoded
        samples += load(source.original, (channel, 0), FRAME) * original
        if arrived:
            samples += latest_excitation(source.decoder, channel) * residual
        store(source.frames, (channel, 0), samples)
