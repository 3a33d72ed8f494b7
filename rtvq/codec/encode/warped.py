"""A filter with fine resolution in the bass: ORDER taps on a chain of all-passes.

    B(z) = (1 - sum b[m] D(z)^(m + 1)) / its direct gain        D(z) = (z^-1 - p) / (1 - p z^-1)

The past is kept as its projections on the chain's Laguerre functions. They do not depend on `b`,
which can therefore change at any frame, and they move on by a whole frame in one matrix product.
"""

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME, ORDER
from rtvq.codec.core.predictor import TINY
from rtvq.native.compile import inline, unroll
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import Vector, fma, load, peek, ramp, store, total, where, zeros

CHAIN = record(
    first=(np.float32, ORDER),  # each function's first sample
    direct=(np.float32, ORDER),  # (-p)^(m + 1)
    functions=(np.float32, (ORDER, FRAME)),  # a sample late
    ringing=(np.float32, (ORDER, FRAME)),  # [d, n]: what n samples carry d functions along
    charging=(np.float32, (FRAME, ORDER)),  # what each sample leaves by the frame's end
    transition=(np.float32, 2 * ORDER),  # zeros, then what a frame carries so far along
)

WARPED = record(
    tail=(np.float32, 2 * ORDER),  # the response after its first sample, in functions; zeros
    response=(np.float32, 2 * FRAME),  # zeros, then the impulse response
    past=(np.float32, ORDER),
    scratch=(np.float32, 2 * ORDER),  # its second half stays zero
)


def unwarp(angles: NDArray[np.float64], pole: float) -> NDArray[np.float64]:
    """The frequencies at which D(z) lags by these angles."""
    return 2 * np.arctan(np.tan(angles / 2) * (1 - pole) / (1 + pole))


def set_up(chain: Record, pole: float) -> None:
    signs = (-pole) ** np.arange(ORDER + 1)
    step, carried = np.r_[pole, (1 - pole**2) * signs[: ORDER - 1]], [np.eye(ORDER)[0]]
    for _ in range(FRAME):
        carried.append(np.convolve(carried[-1], step)[:ORDER])
    first = np.sqrt(1 - pole**2) * signs[:-1]
    functions = np.array([np.convolve(row, first)[:ORDER] for row in carried[:FRAME]])
    chain.first, chain.direct, chain.charging = first, signs[1:], functions[::-1]
    chain.functions[:, 1:], chain.ringing = functions[:-1].T, np.transpose(carried[:FRAME])
    chain.transition[ORDER:] = carried[FRAME]


@inline
def _correlate(padded: Array, weights: Array) -> Vector:
    even = odd = zeros(ORDER)
    for m in range(0, ORDER, 2):
        even = fma(load(padded, m, ORDER), peek(weights, m), even)
        odd = fma(load(padded, m + 1, ORDER), peek(weights, m + 1), odd)
        unroll()
    return even + odd


@inline
def _combine(rows: Array, weights: Array) -> Vector:
    even = odd = zeros(FRAME)
    for m in range(0, ORDER, 2):
        even = fma(load(rows, (m, 0), FRAME), peek(weights, m), even)
        odd = fma(load(rows, (m + 1, 0), FRAME), peek(weights, m + 1), odd)
        unroll()
    return even + odd


@inline
def set_taps(chain: Record, warped: Record, taps: Vector) -> None:
    store(warped.scratch, 0, taps / (total(taps * load(chain.direct, 0, ORDER)) - np.float32(1)))
    store(warped.tail, 0, _correlate(warped.scratch, chain.first))
    store(
        warped.response, FRAME, where(ramp(FRAME) == 0, 1, _combine(chain.functions, warped.tail))
    )


@inline
def ringing(chain: Record, warped: Record) -> Vector:
    """What the past adds to the coming frame."""
    store(warped.scratch, 0, _correlate(warped.tail, warped.past))
    return _combine(chain.ringing, warped.scratch)


@inline
def remember(chain: Record, warped: Record, signal: Array, at: int) -> None:
    """Take in the frame that starts at `at`."""
    kept = early = late = zeros(ORDER)
    for m in range(ORDER):
        kept = fma(load(chain.transition, ORDER - m, ORDER), peek(warped.past, m), kept)
        early = fma(load(chain.charging, (m, 0), ORDER), peek(signal, at + m), early)
        late = fma(load(chain.charging, (ORDER + m, 0), ORDER), peek(signal, at + ORDER + m), late)
        unroll()
    past = kept + early + late
    store(warped.past, 0, where(abs(past) < TINY, 0, past))
