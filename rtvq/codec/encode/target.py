"""From a frame of input to the problem that the search solves, and the level that it needs."""

import numpy as np

from rtvq.codec.core import predictor
from rtvq.codec.core.allpole import PAD
from rtvq.codec.core.layout import FRAME, ORDER, RESTARTS
from rtvq.codec.encode import shaping
from rtvq.codec.encode.filters import convolve, respond, spill
from rtvq.codec.encode.search import beam
from rtvq.codec.encode.search.tags import WORST
from rtvq.codec.encode.settings import SPAN
from rtvq.codec.encode.source import books_of, settings_of
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Record, Scalar
from rtvq.native.vector import Vector, convert, delay, fma, load, ramp, store, total, window

FAILURE = np.float32(0.95)  # of the input's energy: an error this large is no better than silence
POOR = np.float32(0.2)  # and one this large is a reason to look for a better restart
DRIFT = np.float32(0.3)  # a squared change of the poles' taps that even a coarse search must follow
STUCK = 12  # failed frames in a row, after which any restart is better than going on


@inline
def _energy(samples: Vector) -> Scalar:
    return total(samples * samples)


@inline
def _residuals(encoder: Record, source: Record, samples: Vector) -> tuple[Vector, Vector, float]:
    """(the excitation that would give the input, the input's own residual, the latter's energy).

    They differ by what it takes to undo past errors. Levels come from the second, so that an
    error cannot feed on itself. Echoes within the frame are left to the response.
    """
    state, signal = source.shared.predictor, encoder.signal
    store(signal, FRAME - ORDER, load(state.output, FRAME, ORDER))
    store(signal, FRAME, samples)
    unexplained = samples - convolve(state.coefficients, PAD, signal, FRAME - 1)
    echo = predictor.carried_over(state)
    own = unexplained - window(spill(state.coefficients, PAD, source.shaper.error), 0, FRAME)
    # Wrong long taps also feed on the excitation. The quantiser's noise falls by 3 dB
    # for every two bytes in a frame, so more bytes can afford a larger rise in the residual.
    allowance = np.float32(1 << (source.bits >> 3)) * settings_of(encoder, source).echo_allowance
    if _energy(own - echo) < allowance * _energy(own):
        return unexplained - echo, own - echo, _energy(own - echo)
    return unexplained - echo, own, _energy(own)


@kernel
def _best_restart(encoder: Record, source: Record, energy: Scalar) -> int:
    """The restart that leaves clearly less of the frame in `encoder.signal`, or else 0."""
    signal, taps = encoder.signal, books_of(encoder).restart_taps
    past = load(signal, FRAME - ORDER, ORDER) + load(source.shaper.error, FRAME - ORDER, ORDER)
    store(signal, FRAME - ORDER, past)
    settings = settings_of(encoder, source)
    caution = settings.caution / np.float32(1 << (source.bits >> 4))
    best, lowest = 0, energy / settings.restart_price
    for shape in range(1, RESTARTS):
        left = _energy(load(signal, FRAME, FRAME) - convolve(taps[shape], 0, signal, FRAME - 1))
        left += caution * _energy(spill(taps[shape], 0, source.shaper.error))
        if left < lowest:
            best, lowest = shape, left
    return best


@inline
def _renew_response(encoder: Record, source: Record) -> None:
    settings, state = settings_of(encoder, source), source.shared.predictor
    poles = shaping.impulse_response(state.coefficients, encoder.shaping.signal)
    weighted = shaping.weigh(settings, source.shaper, poles, encoder.shaping)
    store(source.weighted, FRAME, weighted)
    store(source.poles, 0, load(state.coefficients, PAD, ORDER))
    reach = convert(FRAME - ramp(FRAME), np.float32)  # how many samples of a frame each lag affects
    source.attenuation = settings.rescue / total(weighted * weighted * reach)
    beam.set_start(source.problem, weighted)


@inline
def _has_drifted(source: Record) -> bool:
    poles = load(source.shared.predictor.coefficients, PAD, ORDER)
    return bool(_energy(poles - load(source.poles, 0, ORDER)) > DRIFT)


@kernel
def find_target(encoder: Record, source: Record, samples: Vector) -> Vector:
    """Fill in `source.problem`, after a restart if that helps. Returns each sample's likely power.

    The response is kept for as long as the poles and the noise shaping are, but for its echo.
    A coarse search keeps it all, for two fits of the poles, unless they move far.
    """
    tables, settings = books_of(encoder).tables, settings_of(encoder, source)
    fields, state, shaper = source.shared.fields, source.shared.predictor, source.shaper

    residual, own, energy = _residuals(encoder, source, samples)
    fields.restart = 0
    if source.failures >= STUCK:
        fields.restart, source.failures = _best_restart(encoder, source, WORST), 0
    elif energy > settings.surprise * shaper.energy or (source.is_poor and state.age == 0):
        fields.restart = _best_restart(encoder, source, energy)
    if fields.restart:
        predictor.restart(tables, state, fields.restart)
        residual, own, energy = _residuals(encoder, source, samples)
        source.due, shaper.countdown = True, 0

    shaper.countdown -= 1
    attack = energy > settings.attack * shaper.energy
    refitted, is_coarse = state.age == 0, source.bits <= settings.coarse_bits
    reshaped = attack or (refitted and shaper.countdown <= 0)
    renewed = reshaped or (refitted and (source.is_stale or not is_coarse or _has_drifted(source)))
    source.is_stale = (source.is_stale or refitted) and not renewed
    if reshaped:
        shaper.energy = energy
        shaping.update(tables, settings, shaper, state.spectrum, source.bits, encoder.shaping)
    if renewed:
        _renew_response(encoder, source)
    if renewed or not is_coarse:
        echoed = delay(convolve(state.long_taps, 0, source.weighted, FRAME), ORDER, FRAME)
        beam.set_response(source.problem, load(source.weighted, FRAME, FRAME) + echoed)

    store(encoder.signal, 0, residual)
    target = respond(source.weighted, encoder.signal, 0) + shaping.ringing(settings, shaper)
    store(source.problem.target, 0, target)

    # The excitation must also cancel the ringing of the noise, and of any large error.
    power = energy * np.float32(1 / FRAME)
    ringing = min(max(settings.noise_mix * source.noise, np.float32(0)), power)
    return fma(own, own, max(ringing, _energy(target) * source.attenuation - power))


@inline
def is_drowned(settings: Record, source: Record) -> bool:
    """Whether the last frame's error is far above the input, then and now.

    The predictor is then ringing on after a sound has dropped, and a silent frame stops it at once.
    """
    recent = source.shaper.input
    signal = max(_energy(load(recent, SPAN - FRAME, FRAME)), _energy(load(recent, SPAN, FRAME)))
    return bool(_energy(load(source.shaper.error, 0, FRAME)) > settings.drowned * signal)


@inline
def carry_error(encoder: Record, source: Record, error: Vector) -> None:
    """Take note of a coded frame's error, for the next frame's problem."""
    shaping.remember(settings_of(encoder, source), source.shaper, error, encoder.shaping)
    source.noise = encoder.choice.cost
    noise, signal = _energy(error), _energy(load(source.shaper.input, SPAN, FRAME))
    source.failures = source.failures + 1 if noise > FAILURE * signal else 0
    tiny = np.float32(predictor.TINY)  # so that silence clears the bass too
    if noise + tiny + tiny > settings_of(encoder, source).lost_cause * (signal + tiny):
        shaping.forget_bass(source.shaper)
    source.is_poor = noise > POOR * signal
