"""Short filters on one frame, for the encoder alone: they may round as the processor likes."""

from rtvq.codec.core.layout import FRAME, ORDER
from rtvq.native.compile import inline
from rtvq.native.memory import Array
from rtvq.native.vector import LANES, Vector, delay, fma, load, peek, zeros


@inline
def convolve(taps: Array, first: int, signal: Array, at: int) -> Vector:
    """`sum taps[first + k] signal[at + n - k]`, for ORDER values of k and a frame of n."""
    near = far = zeros(FRAME)
    for k in range(LANES):  # taps LANES apart share most of their loads
        near = fma(load(signal, at - k, FRAME), peek(taps, first + k), near)
        far = fma(load(signal, at - k - LANES, FRAME), peek(taps, first + k + LANES), far)
    return near + far


@inline
def spill(taps: Array, first: int, last_frame: Array) -> Vector:
    """What ORDER taps, at lags from 1 on and followed by zeros, carry over from the last frame."""
    near = far = zeros(ORDER)
    for k in range(LANES):
        near = fma(load(taps, first + k, ORDER), peek(last_frame, FRAME - 1 - k), near)
        far = fma(
            load(taps, first + k + LANES, ORDER), peek(last_frame, FRAME - 1 - k - LANES), far
        )
    return near + far


@inline
def respond(padded_response: Array, signal: Array, at: int) -> Vector:
    """A frame of `signal` through a filter at rest, whose response follows FRAME zeros."""
    result = zeros(FRAME)
    for phase in range(LANES):
        response = load(padded_response, FRAME - phase, FRAME)
        part = response * peek(signal, at + phase + 24)
        for start in (16, 8, 0):  # shifts by a whole register cost nothing
            part = fma(response, peek(signal, at + phase + start), delay(part, 8, FRAME))
        result += part
    return result
