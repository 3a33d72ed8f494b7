"""A source whose frames come over a network: late, twice, out of order, or never.

Frames are kept by their numbers, and the output pulls the one that is due. The resampler keeps
the delay at what jitter.py asks for, by a change of pitch too small to hear; large changes are
made inside gaps.

A gap would leave the decoder's state wrong for a third of a second. So a second decoder stays
behind at the gap, takes the missing frames if they come after all, catches up, and takes over.
"""

import numpy as np

from rtvq.codec.core.layout import FRAME, MAX_CHANNELS
from rtvq.codec.decode.limiter import BRIEF
from rtvq.codec.decode.loop import copy_state, decode_frames, gap_of
from rtvq.native import ring
from rtvq.native.compile import c_function, inline, kernel
from rtvq.native.foreign import copy_bytes, place_of, word
from rtvq.native.memory import Array, Record, array_at, record, record_at
from rtvq.stream.stages import jitter
from rtvq.stream.stages.source import MOMENT, SOURCE, conceal

BEND = 2 ** (2.9 / 1200) - 1  # the most that the pitch is changed to move the delay: under 3 cents
SETTLING = 0.4  # seconds: the time constant in which a small error of delay goes
NEAR = 1.5 * FRAME  # samples of error that are not worth a jump, even in a gap
FAR = 0.01  # seconds of error that are worth a gap of their own
HORIZON = 6.0  # seconds of arrivals that are taken in ahead of the output, which a recorder lags
REPAIRABLE = 192  # frames that the second decoder may fall behind
CROSSING = 2  # frames in which it takes over
_REORDERING = 4  # frames by which a packet may be overtaken
_LONGEST_BURST = 32  # packets; a longer loss is an outage, which no copy would mend
_AVERAGED = 32  # packets, whose sizes turn counts of frames into counts of packets
_DECODING = 2  # what a frame of one channel costs, in steps of the concealment's fit
NUMBERS = 1 << 27  # frames, after which a timestamp starts again

ARRIVAL = np.dtype(
    [
        ("time", np.float64),  # seconds by the loop's clock; or its samples, on a `relay` ring
        ("number", np.int32),  # of the frame, modulo NUMBERS
        ("span", np.uint8),  # the frames in the packet, if this is its first; or else 0
        ("held", np.uint8),  # how many of those could have left earlier, and so count as late
        ("lag", np.uint8),  # frames from the packet's own back to its oldest copy
        ("is_copy", np.bool_),
    ]
)
"""The head of an item in a peer's ring. The frame follows it."""
ARRIVAL_BYTES = ARRIVAL.itemsize

SLOT = np.dtype([("number", np.int64), ("is_copy", np.bool_)], align=True)
"""The head of a frame that is kept. It is a copy until the frame's own packet has come."""
SLOT_BYTES = SLOT.itemsize

COUNTS = record(
    # Of packets.
    lost=np.float64,
    late=np.float64,
    repaired=np.float64,  # played from a copy
    # Of frames.
    span=np.float64,  # in a packet, of late
    received=np.int64,  # other than as copies
    lost_singly=np.int64,  # a packet at a time
    lost_in_bursts=np.int64,  # a few packets at a time; a longer outage is neither
    concealed=np.int64,
)

PEER = record(
    scratch=(np.float32, MAX_CHANNELS * FRAME),
    jitter=jitter.JITTER,
    counts=COUNTS,
    # Addresses.
    source=np.intp,
    arrivals=np.intp,  # a ring
    relay=np.intp,  # a ring that gets every arrival too, or 0
    store=np.intp,  # SLOTs
    second=np.intp,  # decoder
    slots=np.int64,  # a power of two
    slot_bytes=np.int64,
    ratio=np.float64,  # the sender's samples in one of this end's, nominally
    fixed_wait=np.float64,  # samples; negative to follow the network
    is_recording=np.bool_,  # its arrivals are timed in samples, and nothing waits for it
    started=np.bool_,
    delay=np.float64,  # samples from a frame's usual arrival to its output
    error=np.float64,  # the sender's samples by which that is too long
    slack=np.float64,  # those by which it may be too short, and still be left to the resampler
    # Numbers of frames.
    first=np.int64,  # to come; any that it overtook were never waited for
    due=np.int64,
    played=np.int64,  # the one after the last that was decoded
    missed=np.int64,  # the last that was concealed
    newest=np.int64,  # the one after the last that has come
    lag=np.int64,  # as in the latest packet's ARRIVAL
    held=np.int64,  # likewise
    bridge=np.int64,  # how many are still to be concealed, to cover a jump
    exact=np.int64,  # where the second decoder stands
    is_forked=np.bool_,  # whether the second decoder is in use
    is_better=np.bool_,  # whether the second decoder can have a frame that the first has not
    crossed=np.int64,  # frames of the fade to it so far
)


@c_function()
def supply(address: int, moment_address: int, wants_frame: int) -> int:
    """For `SOURCE.supplier`."""
    peer, moment = record_at(address, PEER), record_at(moment_address, MOMENT)
    source = record_at(peer.source, SOURCE)
    if not wants_frame:
        _take_in(peer, source, moment)
        if peer.started:
            _steer(peer, source, moment)
    elif peer.started:
        _play(peer, source, moment)
    return 0


@inline
def _take_in(peer: Record, source: Record, moment: Record) -> None:
    rate = peer.jitter.rate
    for _ in range(ring.readable(peer.arrivals)):
        at = ring.oldest(peer.arrivals)
        item = record_at(at, ARRIVAL)
        if not peer.is_recording:
            item.time = moment.samples - (moment.seconds - item.time) * rate
        elif item.time > moment.samples + HORIZON * rate:
            return
        _accept(peer, item, at + ARRIVAL_BYTES, source.frame_bytes)
        if peer.relay and ring.writable(peer.relay):
            ring.push(peer.relay, at, word(1))
        ring.skip(peer.arrivals, word(1))


@inline
def _accept(peer: Record, item: Record, frame: int, size: int) -> None:
    """Count an arrival, time it, and keep its frame. Its number unwraps to near `newest`."""
    half, counts = NUMBERS // 2, peer.counts
    number = peer.newest + (item.number - peer.newest + half) % NUMBERS - half
    transit = item.time - number * FRAME / peer.ratio
    span, prompt = word(item.span), transit - item.held * FRAME / peer.ratio
    if not peer.started:
        if span == 0:
            return
        peer.started, peer.first, peer.newest, peer.due = True, number, number, number
        peer.played, peer.bridge = number - NUMBERS, 1  # so that it may jump to its place
        counts.span = span
        jitter.start(peer.jitter, item.time, prompt)
    if span:
        jitter.note_packet(peer.jitter, item.time, prompt, number)
        missing, peer.lag, peer.held = number - peer.newest, item.lag, item.held
        counts.span += (span - counts.span) / _AVERAGED
        counts.lost = max(counts.lost + (missing if missing >= 0 else -span) / counts.span, 0)
        if 0 < missing <= _LONGEST_BURST * span:
            counts.lost_singly += missing * (missing <= span + 1)
            counts.lost_in_bursts += missing * (missing > span + 1)
    if not item.is_copy:
        counts.received, peer.newest = counts.received + 1, max(peer.newest, number + 1)
    slot, is_new = _slot(peer, number), not _has(peer, number)
    if not item.is_copy and (is_new or slot.is_copy):
        counts.late += (peer.first <= number < peer.due) / counts.span
        slot.is_copy &= is_new
    if not is_new:
        return
    jitter.note_frame(peer.jitter, item.time, transit)
    if number > peer.newest - peer.slots // 2:
        slot.number, slot.is_copy = number, item.is_copy
        peer.is_better |= peer.exact <= number < peer.due
        copy_bytes(place_of(slot) + SLOT_BYTES, frame, size)


@inline
def _slot(peer: Record, number: int) -> Record:
    return record_at(peer.store + (number & (peer.slots - 1)) * peer.slot_bytes, SLOT)


@inline
def _has(peer: Record, number: int) -> bool:
    return bool(_slot(peer, number).number == number)


@inline
def _is_hopeless(peer: Record, number: int) -> bool:
    """Whether no copy of a missing frame is still to come."""
    return bool(peer.newest - number > max(peer.lag, _REORDERING))


@inline
def _steer(peer: Record, source: Record, moment: Record) -> None:
    """Find the error of delay, and set the resampler's speed."""
    timing, resampler = peer.jitter, source.resampler
    ahead = resampler.taps // 2
    position = peer.due * FRAME - source.filled + ahead - 1 + resampler.phase
    base = jitter.base_at(timing, moment.samples)
    if peer.is_recording and peer.due < timing.step_frame:
        base -= timing.step
    peer.delay = moment.samples - position / peer.ratio - base
    # One who joins may get pairs, until the sender hears of it.
    least = peer.held * FRAME / peer.ratio + jitter.LEAST_WAIT * timing.rate
    wanted = peer.fixed_wait if peer.fixed_wait >= 0 else max(timing.wait, least)
    peer.slack = NEAR if peer.is_recording else min(max(wanted * peer.ratio, 2), NEAR)
    if not peer.is_recording:  # a frame is needed when the callback that reaches it begins
        wanted += moment.period - 1 + ahead / peer.ratio
    peer.error = (peer.delay - wanted) * peer.ratio
    bend = (peer.delay - wanted) / (SETTLING * timing.rate)
    resampler.step = peer.ratio * (1 - timing.drift + min(max(bend, -BEND), BEND))


@inline
def _play(peer: Record, source: Record, moment: Record) -> None:
    """Fill `source.decoded`."""
    planned, holding = peer.due, _jump(peer, source)
    playable = _has(peer, peer.due) and not holding and not peer.bridge
    if not (playable or peer.is_forked or gap_of(source.decoder)):
        copy_state(peer.second, source.decoder)
        peer.is_forked, peer.is_better, peer.exact, peer.crossed = True, False, peer.played, 0
    if peer.is_forked:
        peer.is_better |= holding or peer.due != planned
        if peer.is_better:
            _catch_up(peer, source, moment)
        is_needless = playable and not peer.is_better and _is_hopeless(peer, peer.missed)
        peer.is_forked = not is_needless and peer.due - peer.exact <= REPAIRABLE
    if peer.is_forked and peer.is_better and peer.exact == peer.due and playable:
        _cross(peer, source, moment)
    elif playable:
        _decode(peer, source.decoder, peer.due, source, source.decoded[:])
    else:
        conceal(source.decoder, moment, source.decoded[:])
        peer.counts.concealed += peer.played > peer.due - NUMBERS // 2
    if playable:
        peer.played = peer.due + 1
        peer.counts.repaired += _slot(peer, peer.due).is_copy / peer.counts.span
    else:
        peer.missed = peer.due
    if not holding:
        peer.due += 1
    peer.bridge = max(peer.bridge - 1, 0)


@inline
def _jump(peer: Record, source: Record) -> bool:
    """Move by whole frames, if this is the time for it. True is to wait a frame where it is."""
    if peer.is_forked and peer.crossed:
        return False
    in_gap = gap_of(source.decoder) > 0 or peer.bridge > 0
    frames = int(peer.error / FRAME + (0.5 if peer.error > 0 else -0.5))
    far = FAR * peer.jitter.rate * peer.ratio
    if -peer.slack < peer.error < NEAR if in_gap else abs(peer.error) < far:
        return False
    if frames > 0:
        # Unless the second decoder can follow, the first must hear of it as a long gap.
        follows = peer.due + frames - (peer.exact if peer.is_forked else peer.played) < REPAIRABLE
        peer.bridge = max(peer.bridge, 1 if follows else BRIEF + 1)
    else:
        unheard = max(peer.played, peer.exact) if peer.is_forked else peer.played
        frames = max(frames, unheard - peer.due)
    peer.due += frames
    peer.error -= frames * FRAME
    if peer.error <= -peer.slack:
        peer.error += FRAME
        return True
    return False


@kernel
def _decode(peer: Record, decoder: int, number: int, source: Record, pcm: Array) -> None:
    at = place_of(_slot(peer, number)) + SLOT_BYTES
    decode_frames(decoder, 1, array_at(at, source.frame_bytes, np.uint8), pcm)


@inline
def _catch_up(peer: Record, source: Record, moment: Record) -> None:
    """Take the second decoder towards the frame that is due, within the budget."""
    first = peer.exact
    while peer.exact < peer.due and (peer.exact < first + 2 or moment.spare > 0):
        if _has(peer, peer.exact):
            _decode(peer, peer.second, peer.exact, source, peer.scratch[:])
        elif _is_hopeless(peer, peer.exact):
            conceal(peer.second, moment, peer.scratch[:])
        else:
            break
        moment.spare -= _DECODING * source.channels
        peer.exact += 1


@inline
def _cross(peer: Record, source: Record, moment: Record) -> None:
    """One frame of the fade from the first decoder, or from its guess, to the second."""
    if gap_of(source.decoder):
        conceal(source.decoder, moment, source.decoded[:])
    else:
        _decode(peer, source.decoder, peer.due, source, source.decoded[:])
    _decode(peer, peer.second, peer.due, source, peer.scratch[:])
    crossing = CROSSING if peer.crossed or _has(peer, peer.due + 1) else 1
    for n in range(FRAME):
        share = np.float32((peer.crossed * FRAME + n + 1) / (crossing * FRAME))
        for at in range(n * source.channels, (n + 1) * source.channels):
            source.decoded[at] += (peer.scratch[at] - source.decoded[at]) * share
    peer.exact, peer.crossed = peer.exact + 1, peer.crossed + 1
    if peer.crossed == crossing:
        source.decoder, peer.second, peer.is_forked = peer.second, source.decoder, False
