"""Run the real encoder, and note what each vector's codeword should have been."""

from typing import NamedTuple

import numpy as np
from numba import typeof, types
from numpy.typing import NDArray

from rtvq.codec.core.layout import DIMENSION, FRAME, ORDER, RESTARTS, VECTORS
from rtvq.codec.encode.filters import respond
from rtvq.codec.encode.loop import ENCODER, encode_frames
from rtvq.codec.encode.source import books_of
from rtvq.codec.encode.tuning import TUNING, Tuning
from rtvq.codec.format import Format
from rtvq.codec.state import new_encoder
from rtvq.native.compile import inline, reads, typed_entry
from rtvq.native.foreign import word
from rtvq.native.memory import Array, Record, address_of, record_at
from rtvq.native.vector import Vector, load, ramp, total, where

SETTLING = 48  # frames that a cold encoder needs before it is typical
LEARNT = 8  # frames after a restart, when the cepstrum shows what it should have been
HORIZON = 8  # samples; later vectors make up for what a codeword does after that


class Observations(NamedTuple):
    """One row for each vector. Codewords, and so their errors, are in units of the gain."""

    depths: NDArray[np.int32]  # 0 where the vector teaches nothing
    codes: NDArray[np.int32]
    words: NDArray[np.float32]
    slopes: NDArray[np.float32]  # H' (weighted error): where the codeword should move
    metrics: NDArray[np.float32]  # H' H
    noises: NDArray[np.float32]  # the weighted error's mean power over the vector's frame
    gains: NDArray[np.float32]
    # Not by vector: sums of the predictor's cepstrum, and then their count. Row 0 is over all
    # frames, and each other row over those that came LEARNT frames after that restart.
    cepstra: NDArray[np.float64]


def _blank(count: int) -> Observations:
    return Observations(
        np.zeros(count, np.int32),
        np.zeros(count, np.int32),
        np.zeros((count, DIMENSION), np.float32),
        np.zeros((count, DIMENSION), np.float32),
        np.zeros((count, DIMENSION, DIMENSION), np.float32),
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
        np.zeros((RESTARTS, ORDER + 1)),
    )


def observe(fmt: Format, samples: NDArray[np.float32], tuning: Tuning = TUNING) -> Observations:
    """Encode one channel at the default effort."""
    seen = _blank(len(samples) // FRAME * VECTORS)
    encoder = new_encoder(fmt, tuning=tuning)
    payload = np.empty(fmt.frame_bytes, np.uint8)
    _observe(address_of(encoder), np.array(samples, np.float32), payload, seen)
    return seen


@typed_entry(types.intp, reads(types.float32), types.uint8[::1], typeof(_blank(1)))
def _observe(address: int, samples: Array, payload: Array, seen: Observations) -> None:
    encoder = record_at(address, ENCODER)
    tables, source, problem = (
        books_of(encoder).tables,
        encoder.sources[0],
        encoder.sources[0].problem,
    )
    fields, state = source.shared.fields, source.shared.predictor
    restart, due = np.int32(0), word(-1)
    for number in range(len(samples) // FRAME):
        encode_frames(address, 1, samples[number * FRAME :], payload)
        if number < SETTLING or source.silent or fields.gain == 0:
            continue
        if fields.restart:
            restart, due = fields.restart, number + LEARNT
        _add(seen.cepstra[0], state.cepstrum)
        if number == due:
            _add(seen.cepstra[restart], state.cepstrum)
        begin = state.now - FRAME
        error = load(problem.target, 0, FRAME) - respond(problem.response, state.excitation, begin)
        for vector in range(VECTORS):
            row = number * VECTORS + vector
            gain = tables.gains[fields.gain] * tables.envelopes[fields.envelope, vector]
            seen.depths[row], seen.codes[row] = fields.depths[vector], fields.codes[vector]
            seen.noises[row], seen.gains[row] = total(error * error) / FRAME, gain
            for i in range(DIMENSION):
                column = _column(problem, vector, i)
                seen.words[row, i] = state.excitation[begin + DIMENSION * vector + i] / gain
                seen.slopes[row, i] = total(column * error) / gain
                for j in range(DIMENSION):
                    seen.metrics[row, i, j] = total(column * _column(problem, vector, j))


@inline
def _add(sums: Array, cepstrum: Array) -> None:
    for lag in range(ORDER):
        sums[lag] += cepstrum[lag]
    sums[ORDER] += 1


@inline
def _column(problem: Record, vector: int, axis: int) -> Vector:
    """One sample's response, up to the horizon."""
    response = load(problem.response, FRAME - DIMENSION * vector - axis, FRAME)
    return where(ramp(FRAME) < DIMENSION * vector + HORIZON, response, 0)
