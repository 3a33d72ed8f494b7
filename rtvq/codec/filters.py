"""Short filters on one frame, for the encoder alone: they may round as the processor likes."""

from rtvq.codec.layout import FRAME
from rtvq.native.compile import inline
from rtvq.native.memory import Array
from rtvq.native.vector import Vector, delay, fma, load, zeros


@inline
def convolve(taps: Array, first: int, count: int, signal: Array, at: int) -> Vector:
    """`sum taps[first + k] signal[at + n - k]`, for an even count of k and a frame of n."""
    even = odd = zeros(FRAME)
    for k in range(0, count, 2):
        even = fma(load(signal, at - k, FRAME), taps[first + k], even)
        odd = fma(load(signal, at - k - 1, FRAME), taps[first + k + 1], odd)
    return even + odd


@inline
def respond(padded_response: Array, signal: Array, at: int) -> Vector:
    """A frame of `signal` through a filter at rest, whose response follows FRAME zeros."""
    result = zeros(FRAME)
    for phase in range(8):
        response = load(padded_response, FRAME - phase, FRAME)
        part = response * signal[at + phase + 24]
        for start in (16, 8, 0):  # shifts by a whole register cost nothing
            part = fma(response, signal[at + phase + start], delay(part, 8, FRAME))
        result += part
    return result


@inline
def integrate(signal: Vector, pole: float) -> Vector:
    """A frame through `1 / (1 - pole z^-1)` at rest, by doubling the span five times."""
    signal = fma(delay(signal, 1, FRAME), pole, signal)
    pole *= pole
    signal = fma(delay(signal, 2, FRAME), pole, signal)
    pole *= pole
    signal = fma(delay(signal, 4, FRAME), pole, signal)
    pole *= pole
    signal = fma(delay(signal, 8, FRAME), pole, signal)
    return fma(delay(signal, 16, FRAME), pole * pole, signal)
