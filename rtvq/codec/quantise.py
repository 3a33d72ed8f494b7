"""The choice of one channel's header and codes: a few gains and envelopes, each searched."""

import numpy as np

from rtvq.codec import anchors, frame, search
from rtvq.codec.frame import MODULUS, TOP_GAIN
from rtvq.codec.layout import DIMENSION, ENVELOPES, FRAME, VECTORS
from rtvq.codec.tags import WORST
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Record, record
from rtvq.native.vector import (
    Vector,
    greatest,
    load,
    permute,
    ramp,
    reinterpret,
    store,
    total,
    window,
)

UNEVEN = 3.0  # a vector with this many times the mean power suggests an attack
ANCHOR_PRICE = 2.0  # roughly the noise that an anchor's bits would have removed

CHOICE = record(
    trial=frame.FIELDS,
    cost=np.float32,
    last_error=np.float32,  # the final sample of the best trial's weighted error
)


@inline
def _try(encoder: Record, fields: Record, paired: bool, bits: int) -> bool:
    """Search with the header in `choice.trial`; if it is the best so far, put it in `fields`."""
    choice = encoder.choice
    trial = choice.trial
    trial.header_bits = frame.header_bits(trial, paired)
    frame.share_out(encoder.books.tables, trial, bits - trial.header_bits)
    cost = search.run(encoder.books, encoder.settings, encoder.search, trial, choice.cost)
    if not cost < choice.cost:
        return False
    choice.cost, choice.last_error = cost, search.remainder(encoder.search)[FRAME - 1]
    fields.anchor, fields.gain, fields.envelope = trial.anchor, trial.gain, trial.envelope
    fields.header_bits = trial.header_bits
    store(fields.depths, 0, load(trial.depths, 0, VECTORS))
    store(fields.codes, 0, load(encoder.search.codes, 0, VECTORS))
    return True


@kernel
def _try_gains(encoder: Record, fields: Record, paired: bool, bits: int, guess: int) -> None:
    """Start at the guess, and walk up while that helps; then down."""
    trial = encoder.choice.trial
    low = 0 if trial.anchor else frame.lowest_gain(fields)
    high = TOP_GAIN if trial.anchor else low + MODULUS - 1
    below = above = trial.gain = min(max(guess, low), high)
    _try(encoder, fields, paired, bits)
    upwards = True
    for _ in range(encoder.settings.gains - 1):
        if below == low or (upwards and above < high):
            above += 1
            trial.gain = above
            upwards = _try(encoder, fields, paired, bits)
        else:
            below -= 1
            trial.gain = below
            upwards = not _try(encoder, fields, paired, bits)


@inline
def _best_envelope(tables: Record, powers: Vector) -> tuple[int, float, float]:
    """The envelope that promises the least noise: (it, its gain squared, that noise)."""
    best, best_power, best_noise = 0, np.float32(0), WORST
    for envelope in range(1, ENVELOPES):
        squares = load(tables.envelopes, (envelope, 0), VECTORS)
        squares *= squares
        power = total(powers / squares)
        # Each bit takes off 1.5 dB: half a step of the exponent.
        shrink = reinterpret(
            (254 - load(tables.envelope_bits, (envelope, 0), VECTORS)) << 22, np.float32
        )
        noise = power * total(squares * shrink)
        if noise < best_noise:
            best, best_power, best_noise = envelope, power, noise
    return best, best_power / np.float32(VECTORS), best_noise / np.float32(VECTORS * VECTORS)


@kernel
def choose(
    encoder: Record, fields: Record, due: bool, paired: bool, bits: int, squares: Vector
) -> bool:
    """Fill in `fields`, given the squares of the excitation that is wanted.

    Returns whether the gain has jumped out of a short header's reach.
    """
    tables, trial, bias = encoder.books.tables, encoder.choice.trial, encoder.settings.gain_bias
    encoder.choice.cost = WORST
    squares += window(squares, 1, FRAME)
    squares += window(squares, 2, FRAME)
    powers = permute(squares, ramp(VECTORS) * DIMENSION) * (1 / DIMENSION)
    power = total(powers) * np.float32(1 / VECTORS)

    lowest = frame.lowest_gain(fields)
    guess = anchors.gain_for(tables, np.sqrt(power) * bias)
    trial.link, trial.envelope = fields.link, 0
    trial.anchor = due or not lowest - 2 <= guess <= lowest + MODULUS
    _try_gains(encoder, fields, paired, bits, guess)

    if greatest(powers) > UNEVEN * power:
        envelope, envelope_power, noise = _best_envelope(tables, powers)
        if noise * (1 if trial.anchor else ANCHOR_PRICE) < power:
            trial.anchor, trial.envelope = True, envelope
            _try_gains(
                encoder,
                fields,
                paired,
                bits,
                anchors.gain_for(tables, np.sqrt(envelope_power) * bias),
            )
    return not lowest <= fields.gain < lowest + MODULUS
