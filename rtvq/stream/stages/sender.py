"""The sending side: routing, filters, the microphone's mute and the encoder, a frame at a time."""

import numpy as np

from rtvq.codec.core.layout import FRAME, MAX_CHANNEL_BYTES, MAX_CHANNELS
from rtvq.codec.encode.loop import encode_frames
from rtvq.filters import chain
from rtvq.native import ring
from rtvq.native.compile import inline, kernel
from rtvq.native.foreign import call_at, copy_bytes, pointer, word
from rtvq.native.memory import Record, array_at, record
from rtvq.native.vector import Vector
from rtvq.stream.stages import meters, mixer
from rtvq.stream.stages.outbox import HEAD

SENDER = record(
    samples=(np.float32, MAX_CHANNELS * FRAME),  # the frame that is filling, interleaved
    packet=(np.uint8, HEAD + MAX_CHANNELS * MAX_CHANNEL_BYTES + 1),  # a last 0 is its fate: ARRIVED
    picks=(np.intp, MAX_CHANNELS),  # the device's channel for each of the codec's
    meter=meters.METER,
    microphone=mixer.FADER,  # 1, or 0 when it is muted
    pace=np.float32,  # 1 / the samples in which the microphone fades
    channels=np.intp,
    width=np.intp,  # the device's channels
    filled=np.intp,  # samples
    encoded=np.int64,  # frames, as are the next two
    missed=np.int64,  # that passed while the loop was stopped
    overflowed=np.int64,
    # Addresses. Any but the encoder may be 0.
    encoder=np.intp,
    filters=np.intp,
    voice=np.intp,  # three rings
    originals=np.intp,
    outbox=np.intp,
    transport=np.intp,  # a C function `(transport_state, frame)`; a frame of 0 ends a batch
    transport_state=np.intp,
    is_straight=np.bool_,  # the picks are all the device's channels, in order
    heard=np.bool_,  # whether any input was not zero
)


@kernel
def capture(sender: Record, address: int, count: int) -> None:
    """Take the device's interleaved samples, or zeros if the address is 0."""
    channels, width, done = sender.channels, sender.width, 0
    samples = array_at(address, count * width, np.float32)
    while done < count:
        size, at = min(FRAME - sender.filled, count - done), sender.filled * channels
        if address and sender.is_straight:
            copy_bytes(pointer(sender.samples, at), address + 4 * done * width, 4 * size * width)
        else:
            for n in range(size):
                for channel in range(channels):
                    sample = samples[(done + n) * width + sender.picks[channel]] if address else 0
                    sender.samples[at + n * channels + channel] = sample
        done, sender.filled = done + size, (sender.filled + size) % FRAME
        if sender.filled == 0:
            _send_frame(sender)


@inline
def end_batch(sender: Record) -> None:
    if sender.transport:
        call_at(sender.transport, sender.transport_state, word(0))


@inline
def _send_frame(sender: Record) -> None:
    samples, frame = pointer(sender.samples, 0), pointer(sender.packet, HEAD)
    meters.watch(sender.meter, meters.peak_of(sender.samples, sender.channels), FRAME)
    sender.heard |= sender.meter.peak > 0
    is_open = sender.microphone.value == sender.microphone.wanted == 1
    gains = mixer.glide(sender.microphone, sender.pace, FRAME)
    if sender.filters:
        if not is_open:  # before them too, or an echo would keep what was said meanwhile
            _fade(sender, gains)
        chain.run(sender.filters, samples, word(FRAME))
    if not is_open:
        _fade(sender, gains)
    encode_frames(sender.encoder, 1, sender.samples[:], sender.packet[HEAD:])

    one = word(1)
    if sender.voice:
        ring.push(sender.voice, frame, one)
        ring.push(sender.originals, samples, one)
    if sender.outbox:
        head = array_at(pointer(sender.packet, 0), 2, np.int64)
        head[0], head[1] = sender.encoded, sender.encoded + sender.missed
        if ring.writable(sender.outbox):
            ring.push(sender.outbox, frame - HEAD, one)
        else:
            sender.overflowed += 1
    if sender.transport:
        call_at(sender.transport, sender.transport_state, frame)
    sender.encoded += 1


@inline
def _fade(sender: Record, gains: Vector) -> None:
    for n in range(FRAME):
        for at in range(n * sender.channels, (n + 1) * sender.channels):
            sender.samples[at] = sender.samples[at] * gains[n] if gains[n] else 0
