"""The one callback that pumps every stage, for a device and for a file alike.

    input -> routing -> filters -> encoder -+-> [outbox], or the network
                                            '-> [voice] -> source -+
                            [inbox], or the network -----> source -+-> mix -> guard -> output

It takes no GIL, allocates nothing and never blocks. The output pulls, and each sample that comes
in sends one out, so the delay of your own voice cannot creep.
"""

import numpy as np
from numba import types

from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.pcm import put_frames
from rtvq.native import clock
from rtvq.native.atomics import ATOMIC, load_acquire, store_release
from rtvq.native.compile import c_function, inline, kernel
from rtvq.native.foreign import word
from rtvq.native.memory import Record, array_at, record, record_at
from rtvq.stream.drivers.driven import ULONG
from rtvq.stream.stages import guard, meters, mixer, probe, sender, source, timing
from rtvq.stream.stages.probe import BATCH
from rtvq.stream.stages.source import MOMENT, SOURCE

LOOP = record(
    sender=sender.SENDER,
    mix=mixer.MIX,
    guard=guard.GUARD,
    meter=meters.METER,
    timing=timing.TIMING,
    probe=probe.PROBE,
    moment=MOMENT,
    places=np.intp,  # the address of an int64 for each source: its own address, or 0
    in_use=np.intp,  # the same again, as they stood when this callback began
    place_count=np.intp,
    voice=np.intp,  # the source that plays the sender's packets, or 0
    delay=np.intp,  # samples
    resumed=np.int64,  # the sample before which the callbacks last stopped for a time
    is_timed=np.bool_,
    samples=ATOMIC,  # so far; it moves when a callback is done with every source
)


@c_function(types.intp, types.intp, ULONG, types.intp, ULONG, types.intp)
def process(input_: int, output: int, samples: int, times: int, flags: int, state: int) -> int:
    """A `PaStreamCallback` whose user data is a LOOP."""
    loop, count = record_at(state, LOOP), word(samples)
    moment = loop.moment
    moment.samples = loop.samples[0]
    if loop.is_timed:
        moment.seconds = clock.now(loop.timing.clock)
        stamp = array_at(times, 3, np.float64)[1] if times else 0.0  # `currentTime`
        missed = timing.begin(loop.timing, moment.seconds, stamp, count) // FRAME
        if missed:
            loop.resumed, loop.sender.missed = moment.samples, loop.sender.missed + missed
    moment.period = max(moment.period, loop.timing.period, count)
    if loop.voice:
        _fit_delay(loop, count)
    for done in range(0, count, BATCH):
        size = min(count - done, BATCH)
        if loop.sender.encoder:
            _send(loop, input_ + 4 * done * loop.sender.width if input_ else 0, size)
            if done + size == count:
                sender.end_batch(loop.sender)
        if done == 0:
            _take_up_sources(loop)
        for at in range(done, done + size, FRAME):
            _play(
                loop, output + 4 * at * loop.mix.channels if output else 0, min(count - at, FRAME)
            )
    store_release(loop.samples, 0, moment.samples + count)
    if loop.is_timed:
        now = clock.now(loop.timing.clock)
        timing.end(loop.timing, now - moment.seconds, now, count, word(flags))
    return 0  # paContinue


@inline
def _fit_delay(loop: Record, count: int) -> None:
    """Keep the delay at FRAME - gcd(FRAME, every block so far), the least that never runs dry."""
    sizes = count | (FRAME - loop.delay)
    delay = FRAME - (sizes & -sizes)
    if delay > loop.delay:
        source.hold(record_at(loop.voice, SOURCE), delay - loop.delay)
        loop.delay = delay


@inline
def _send(loop: Record, address: int, count: int) -> None:
    if loop.probe.length:
        address = probe.exchange(loop.probe, address, count, loop.sender.width)
    sender.capture(loop.sender, address, count)


@inline
def _take_up_sources(loop: Record) -> None:
    places = array_at(loop.places, loop.place_count, np.int64)
    in_use = array_at(loop.in_use, loop.place_count, np.int64)
    for place in range(loop.place_count):
        in_use[place] = load_acquire(places, place)
        if in_use[place]:
            source.begin(record_at(in_use[place], SOURCE), loop.moment)


@kernel
def _play(loop: Record, address: int, count: int) -> None:
    """Up to a frame of the output."""
    mix, channels = loop.mix, loop.mix.channels
    mixer.clear(mix)
    loop.moment.spare = source.SPARE if loop.place_count > 1 + (loop.voice != 0) else source.AMPLE
    for place in array_at(loop.in_use, loop.place_count, np.int64):
        if place:
            heard = record_at(place, SOURCE)
            weight = source.pull(heard, mix, loop.moment, count)
            if place == loop.voice:
                # Feedback grows until the input or the output clips, whichever comes first.
                gain = weight * mix.volume.value
                voice = heard.peak * max(gain, np.float32(gain > 0))
                guard.listen_for_howl(loop.guard, voice, count)
    mixer.set_volume(mix, count)
    if loop.probe.length:
        probe.add_direct(loop.probe, mix, count)
    meters.watch(loop.meter, guard.protect(loop.guard, mix.frames, channels, count), count)
    if address == 0:
        return
    output = array_at(address, count * channels, np.float32)
    if count == FRAME:
        put_frames(mix.frames, channels, output, 0, channels)
    else:
        for n in range(count):
            for channel in range(channels):
                output[n * channels + channel] = mix.frames[channel, n]
