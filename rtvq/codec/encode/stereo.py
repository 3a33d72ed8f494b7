"""The encoder's choice of a pair's pairings: how much of the first channel predicts the second,
and how the bits are shared.

Bits move only as far as prediction has made the second channel easier, so unrelated channels
keep equal shares, and each is coded as it would be alone.
"""

import numpy as np

from rtvq.codec.core.allpole import PAD
from rtvq.codec.core.frame import SHARES, first_share
from rtvq.codec.core.layout import FRAME, PAIRING_BITS
from rtvq.codec.core.predictor import TINY
from rtvq.codec.encode.filters import convolve
from rtvq.codec.encode.settings import SPAN
from rtvq.codec.encode.shaping import log2
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Array, Record, Scalar, record
from rtvq.native.vector import Vector, first_set, fma, least, load, splat, total

PAIRINGS = 1 << PAIRING_BITS

STEREO = record(first=np.float32, second=np.float32, cross=np.float32)  # recent mean products


@inline
def _whitened(source: Record, coefficients: Array) -> Vector:
    """Bits are spent evenly over frequency, so every frequency must have an equal say."""
    recent = source.shaper.input
    return load(recent, SPAN, FRAME) - convolve(coefficients, PAD, recent, SPAN - 1)


@inline
def _track(settings: Record, stereo: Record, first: Record, second: Record) -> None:
    coefficients, tiny = first.shared.predictor.coefficients, np.float32(TINY)
    one, two = _whitened(first, coefficients), _whitened(second, coefficients)
    stereo.first = stereo.first * settings.stereo_memory + total(one * one) + tiny
    stereo.second = stereo.second * settings.stereo_memory + total(two * two) + tiny
    cross = stereo.cross * settings.stereo_memory + total(one * two)
    stereo.cross = cross if abs(cross) > tiny else 0


@inline
def _choose_coupling(tables: Record, stereo: Record, old: int, due: bool) -> tuple[int, Scalar]:
    """(the pairing, the factor by which it lowers the second channel's power)."""
    couplings = load(tables.couplings, 0, PAIRINGS)
    slope = couplings * stereo.first - (stereo.cross + stereo.cross)
    left = abs(fma(slope, couplings, stereo.second)) + TINY
    lowest, pairing = least(left), old
    if left[old] > lowest * np.float32(1.03 if due else 2):
        pairing = first_set(left == lowest) & (PAIRINGS - 1)
    if due and left[0] < lowest * np.float32(1.1):
        pairing = 0
    return pairing, stereo.second / left[pairing]


@inline
def _choose_share(wanted: Scalar, old: int, due: bool) -> int:
    wanted = min(max(wanted, np.float32(-SHARES // 2)), np.float32(3 * SHARES // 4))
    if abs(wanted - ((old ^ SHARES) - SHARES)) > (0.75 if due else 4):
        return (int(wanted + (SHARES + 0.5)) - SHARES) & (PAIRINGS - 1)
    return old


@kernel
def choose_pairing(
    tables: Record, settings: Record, stereo: Record, first: Record, second: Record, bits: int
) -> None:
    """Set both channels' pairings, and their shares of the pair's `bits`.

    A change needs an anchor, so a small one waits until one is due anyway.
    """
    share, coupling = first.shared.fields.pairing, second.shared.fields.pairing
    due = first.due or second.due or first.silent or second.silent
    # A coarse search looks only as often as it renews its filter.
    if due or (first.shared.predictor.age == 0 and not first.is_stale):
        _track(settings, stereo, first, second)
        coupling, saving = _choose_coupling(tables, stereo, coupling, due)
        # Halving a power is worth half a bit a sample, and half of that could move across.
        halvings = max(log2(splat(saving, 1))[0] - settings.share_threshold, np.float32(0))
        moved = settings.share_slope * halvings * np.float32(FRAME / 4)
        if first.silent or second.silent:
            moved = np.float32(bits * (int(second.silent) - int(first.silent)))
        share = _choose_share(moved * np.float32(PAIRINGS) / np.float32(bits), share, due)
    if second.silent:
        share, coupling = 0 if first.silent else share, 0  # digital silence is all zero bits
    if first.shared.fields.ceiling == 0 and 0 < first_share(share, bits) - bits // 2 < PAIRING_BITS:
        share = 0  # an attack out of silence would gain fewer bits than it takes to ask for them
    for source, value in ((first, share), (second, coupling)):
        source.pairing_changed = value != source.shared.fields.pairing
        source.due |= source.pairing_changed
        source.shared.fields.pairing = value
    first.bits = first_share(share, bits)
    second.bits = bits - first.bits
