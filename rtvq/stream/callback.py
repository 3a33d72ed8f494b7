"""The one callback that pumps every stage, for a device and for a file alike.

    input -> [capture] -> encoder -> [packets] -> link -> mixer -> [playback] -> guard -> output
                             \\-> [outbox]  [inbox] -/

It takes no GIL, allocates nothing and never blocks. Each sample that comes in sends one out, so
the delay cannot creep.
"""

import ctypes

import numpy as np
from numba import types

from rtvq.codec.core.layout import FRAME
from rtvq.codec.encode.loop import encode_frames
from rtvq.native import clock, ring
from rtvq.native.compile import callback, inline, kernel
from rtvq.native.foreign import pointer
from rtvq.native.memory import Record, array_at, record, record_at
from rtvq.stream import link
from rtvq.stream.batch import ARRIVED, BATCH, MAX_SAMPLES, SAMPLES
from rtvq.stream.stages import guard, inbox, meters, mixer, outbox, probe, timing

ULONG = types.uint32 if ctypes.sizeof(ctypes.c_ulong) == 4 else types.uint64  # 32 bits on Windows

LOOP = record(
    batch=BATCH,
    link=link.LINK,
    mixer=mixer.MIXER,
    guard=guard.GUARD,
    meters=meters.METERS,
    timing=timing.TIMING,
    outbox=outbox.OUTBOX,
    inbox=inbox.INBOX,
    probe=probe.PROBE,
    silence=SAMPLES,
    leaving=SAMPLES,
    capture=np.intp,  # three rings
    packets=np.intp,
    playback=np.intp,
    encoder=np.intp,  # an address, or 0 when there is no input
    output_channels=np.intp,
    delay=np.intp,  # samples, as are the next two
    period=np.intp,  # the longest block so far
    samples=np.int64,
)


def callback_address() -> int:
    """A `PaStreamCallback` whose user data is a LOOP. The first call compiles or loads it."""
    address = types.intp
    signature = types.intc(address, address, ULONG, address, ULONG, address)
    return int(callback(_process, signature).address)


def _process(source: int, sink: int, samples: int, _times: int, flags: int, state: int) -> int:
    loop, count = record_at(state, LOOP), _signed(samples)
    timed = loop.timing.clock.function != 0
    began = clock.now(loop.timing.clock) if timed else 0.0
    loop.period = max(loop.period, count)
    _fit_delay(loop, count)
    for done in range(0, count, MAX_SAMPLES):
        size = min(count - done, MAX_SAMPLES)
        at = source + 4 * done * loop.batch.channels if source else pointer(loop.silence, 0)
        _capture(loop, at, size)
        _play(loop, sink + 4 * done * loop.output_channels if sink else 0, size)
    loop.samples += count
    if timed:
        now = clock.now(loop.timing.clock)
        timing.account(loop.timing, now - began, now, count, loop.period, _signed(flags))
    return 0  # paContinue


@inline
def _signed(value: int) -> int:
    """Else Numba mixes signed and unsigned into a float, and recompiles for a constant."""
    return int(np.intp(value))


@kernel
def _fit_delay(loop: Record, count: int) -> None:
    """Keep the delay at FRAME - gcd(FRAME, every block so far), the least that never runs dry.

    It can only step up, to 31 at most. The last sample is held over a step.
    """
    sizes = count | (FRAME - loop.delay)
    delay = FRAME - (sizes & -sizes)
    last = max(loop.batch.frames * FRAME - 1, 0) * loop.batch.channels
    while loop.delay < delay:
        ring.push(loop.playback, pointer(loop.batch.decoded, last), _signed(1))
        loop.delay += 1


@kernel
def _capture(loop: Record, source: int, count: int) -> None:
    """Take in samples, and carry the frames that they complete as far as the playback ring."""
    batch = loop.batch
    if loop.probe.length:
        source = probe.exchange(loop.probe, source, count, batch.channels)
    ring.push(loop.capture, source, count)
    frames = ring.readable(loop.capture) // FRAME
    if frames == 0:
        return
    batch.frames = frames
    ring.pop(loop.capture, pointer(batch.original, 0), frames * FRAME)
    if loop.encoder:
        encode_frames(loop.encoder, frames, batch.original[:], batch.payload[:])
        if loop.outbox.packets:
            outbox.offer(loop.outbox, batch)

    if loop.inbox.packets:
        inbox.take(loop.inbox, batch, (loop.period + FRAME - 1) // FRAME)
    else:
        ring.push(loop.packets, pointer(batch.payload, 0), frames)
        ring.pop(loop.packets, pointer(batch.payload, 0), frames)
        for number in range(frames):
            batch.fates[number] = ARRIVED

    link.drop(loop.link, batch)
    link.decode(loop.link, batch, mixer.prepare(loop.mixer))
    meters.compare(loop.meters, batch)
    mixer.mix(loop.mixer, batch)
    ring.push(loop.playback, pointer(batch.decoded, 0), frames * FRAME)


@kernel
def _play(loop: Record, sink: int, count: int) -> None:
    channels, leaving = loop.batch.channels, loop.leaving
    if sink == 0:
        ring.skip(loop.playback, count)
        return
    if loop.guard.ceiling == 0:  # a file takes the samples as they are
        ring.pop(loop.playback, sink, count)
        return
    ring.pop(loop.playback, pointer(leaving, 0), count)
    if loop.probe.length:
        probe.add_direct(loop.probe, leaving, count, channels)
    guard.protect(loop.guard, leaving, count, channels)
    meters.watch_output(loop.meters, leaving, count, channels)
    copies = loop.output_channels // channels  # two, for one channel into headphones
    output = array_at(sink, count * loop.output_channels, np.float32)
    for copy in range(copies):
        for at in range(count * channels):
            output[at * copies + copy] = leaving[at]
