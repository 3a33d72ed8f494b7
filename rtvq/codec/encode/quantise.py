"""The choice of one channel's header and codes: a few gains and envelopes, each searched."""

import numpy as np

from rtvq.codec.core import frame
from rtvq.codec.core.frame import MODULUS, TOP_GAIN
from rtvq.codec.core.layout import DIMENSION, ENVELOPES, FRAME, MAX_DEPTH, VECTORS
from rtvq.codec.encode import anchors
from rtvq.codec.encode.search import beam, greedy
from rtvq.codec.encode.search.tags import WORST
from rtvq.codec.encode.source import books_of, settings_of
from rtvq.native.compile import inline, kernel, unroll
from rtvq.native.memory import Record, record
from rtvq.native.vector import (
    Vector,
    first_set,
    fma,
    greatest,
    least,
    load,
    permute,
    ramp,
    store,
    total,
    zeros,
)

RESCUES, RESCUE_STEP = 4, 3  # the most further gains to try, and the steps between them
UNEVEN = 3.0  # a vector with this many times the mean power suggests an attack
PAIRS = FRAME // 2

CHOICE = record(
    trial=frame.FIELDS,
    cost=np.float32,  # of the best trial so far
)


@inline
def _divide(tables: Record, source: Record, fields: Record) -> None:
    fields.header_bits = frame.header_bits(fields, source.paired)
    frame.share_out(tables, fields, source.bits - fields.header_bits)


@kernel
def _try(encoder: Record, source: Record) -> bool:
    """Search with the header in `choice.trial`, and adopt it if it is the best so far."""
    books, choice, fields = books_of(encoder), encoder.choice, source.shared.fields
    settings, trial = settings_of(encoder, source), choice.trial
    _divide(books.tables, source, trial)
    if source.bits <= settings.coarse_bits and greedy.suits(books, trial):
        cost = greedy.run(books, source.problem, trial, encoder.search.codes)
    else:
        cost = beam.run(books, settings, source.problem, encoder.search, trial)
    if not cost < choice.cost:
        return False
    choice.cost = cost
    beam.set_rival(settings, encoder.search, cost)
    fields.anchor, fields.gain, fields.envelope = trial.anchor, trial.gain, trial.envelope
    fields.header_bits, fields.deepest = trial.header_bits, trial.deepest
    store(fields.depths, 0, load(trial.depths, 0, VECTORS))
    store(fields.codes, 0, load(encoder.search.codes, 0, VECTORS))
    return True


@inline
def _try_gains(encoder: Record, source: Record, guess: int, count: int) -> None:
    """Start at the guess, and walk up while that helps; then down."""
    trial = encoder.choice.trial
    low = 0 if trial.anchor else frame.lowest_gain(source.shared.fields)
    high = TOP_GAIN if trial.anchor else low + MODULUS - 1
    below = above = trial.gain = min(max(guess, low), high)
    beam.forget_rival(encoder.search)
    _try(encoder, source)
    # Most of what a second search could gain is in the few frames that went badly.
    gain = books_of(encoder).tables.gains[np.uint32(trial.gain)]
    settings, bits = settings_of(encoder, source), np.uint32(source.bits - trial.header_bits)
    count += encoder.choice.cost > settings.poor_noise[bits] * gain * gain
    count -= encoder.choice.cost < settings.good_noise[bits] * gain * gain
    upwards = True
    for _ in range(count - 1):
        if below == low or (upwards and above < high):
            above += 1
            trial.gain = above
            upwards = _try(encoder, source)
        else:
            below -= 1
            trial.gain = below
            upwards = not _try(encoder, source)


@inline
def _rescue(encoder: Record, source: Record) -> None:
    """Try much larger gains while the noise is too high for the gain: the quantiser is overloaded.

    The guess can miss that, as it looks more at the input than at the error to be undone.
    """
    trial, fields = encoder.choice.trial, source.shared.fields
    usual = (
        settings_of(encoder, source).overload
        * np.float32(FRAME)
        / np.float32(1 << (source.bits >> 4))
    )
    trial.gain, trial.envelope, lowest = fields.gain, 0, frame.lowest_gain(fields)
    for _ in range(RESCUES):
        gain = books_of(encoder).tables.gains[np.uint32(trial.gain)]
        if encoder.choice.cost < usual * gain * gain:
            return
        trial.gain = min(trial.gain + RESCUE_STEP, TOP_GAIN)
        trial.anchor = source.due or not lowest <= trial.gain < lowest + MODULUS
        beam.forget_rival(encoder.search)  # a much larger gain may start worse and end better
        _try(encoder, source)


@inline
def _best_envelope(books: Record, powers: Vector) -> tuple[int, float, float]:
    """The envelope that promises the least noise: (it, the power at its top, that noise)."""
    squares = zeros(ENVELOPES)
    for vector in range(VECTORS):
        squares = fma(load(books.unshaping, (vector, 0), ENVELOPES), powers[vector], squares)
        unroll()
    squares *= 1 / VECTORS
    noises = squares * load(books.envelope_noise, 0, ENVELOPES)
    best = first_set(noises == least(noises)) & (ENVELOPES - 1)
    return best, squares[best], noises[best]


@inline
def rest(encoder: Record, source: Record) -> None:
    """Choose a frame with no excitation."""
    fields = source.shared.fields
    fields.anchor, fields.gain, fields.envelope = True, 0, 0
    _divide(books_of(encoder).tables, source, fields)
    fields.codes[:] = 0
    encoder.choice.cost = source.level = 0


@inline
def _add_pairs(values: Vector, pairs: int) -> Vector:
    return permute(values, ramp(pairs) * 2) + permute(values, ramp(pairs) * 2 + 1)


@kernel
def choose(encoder: Record, source: Record, squares: Vector) -> None:
    """Fill in the channel's fields, given the likely power of each sample of excitation."""
    tables, settings = books_of(encoder).tables, settings_of(encoder, source)
    trial, fields = encoder.choice.trial, source.shared.fields
    depth = np.uint32(min(source.bits >> 3, MAX_DEPTH))
    bias, count = settings.gain_bias[depth], settings.gains[depth]
    powers = _add_pairs(_add_pairs(squares, PAIRS), VECTORS) * (1 / DIMENSION)
    power, peak = total(powers) * np.float32(1 / VECTORS), greatest(powers)
    held, source.level = source.level * settings.hold, power + settings.peak_mix * peak
    if source.anchors.pure:
        source.level, bias = max(source.level, held), bias * settings.held_bias

    # Just out of a short header's reach, a slightly wrong gain costs less than an anchor.
    lowest = frame.lowest_gain(fields)
    guess = anchors.gain_for(tables, source.level * bias * bias, lowest)
    trial.pairing, trial.restart, trial.envelope = fields.pairing, fields.restart, 0
    trial.anchor = source.due or not lowest - 2 <= guess <= lowest + MODULUS
    encoder.choice.cost = WORST
    _try_gains(encoder, source, guess, count)

    if peak > UNEVEN * power:
        envelope, top, noise = _best_envelope(books_of(encoder), powers)
        if envelope and noise * (1 if trial.anchor else settings.anchor_price) < power:
            trial.anchor, trial.envelope = True, envelope
            top = max(top, settings.burst_mix * peak)
            _try_gains(encoder, source, anchors.gain_for(tables, top * bias * bias, lowest), count)
    _rescue(encoder, source)
    if encoder.choice.cost == WORST:  # only absurd tables can make every search overflow
        rest(encoder, source)
