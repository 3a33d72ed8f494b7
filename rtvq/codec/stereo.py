"""The encoder's choice of a pair's links: how much of the first channel predicts the second,
and how the bits are shared.

Bits move only as far as prediction has made the second channel easier, so unrelated channels
keep equal shares, and each is coded as it would be alone.
"""

import numpy as np

from rtvq.codec.frame import SHARES, first_share
from rtvq.codec.layout import FRAME, LINK_BITS
from rtvq.codec.predictor import TINY
from rtvq.codec.settings import EMPHASIS, SPAN
from rtvq.codec.shaping import log2
from rtvq.native.compile import inline, kernel
from rtvq.native.memory import Record, Scalar, record
from rtvq.native.vector import Vector, first_set, fma, least, load, splat, total

LINKS = 1 << LINK_BITS

STEREO = record(first=np.float32, second=np.float32, cross=np.float32)  # recent mean products


@inline
def _whitened(shaper: Record) -> Vector:
    """Bits are spent evenly over frequency, so the bass must not decide alone."""
    return fma(load(shaper.input, SPAN - 1, FRAME), -EMPHASIS, load(shaper.input, SPAN, FRAME))


@inline
def _octaves(ratio: float) -> Scalar:
    return log2(splat(np.float32(ratio), 1))[0]


@inline
def _propose(
    tables: Record,
    settings: Record,
    stereo: Record,
    first: Record,
    second: Record,
    bits: int,
    due: bool,
) -> tuple[int, int]:
    """The links for this frame. They change when an anchor is `due` anyway, or when they must."""
    one, two, tiny = _whitened(first.shaper), _whitened(second.shaper), np.float32(TINY)
    stereo.first = stereo.first * settings.stereo_memory + total(one * one) + tiny
    stereo.second = stereo.second * settings.stereo_memory + total(two * two) + tiny
    cross = stereo.cross * settings.stereo_memory + total(one * two)
    stereo.cross = cross if abs(cross) > tiny else 0

    # What each coupling would leave of the second channel's power.
    couplings = load(tables.couplings, 0, LINKS)
    left = abs(fma(couplings * stereo.first - (cross + cross), couplings, stereo.second)) + tiny
    old_share, old_coupling = first.shared.fields.link, second.shared.fields.link
    lowest = least(left)
    coupling = old_coupling
    if left[old_coupling] > lowest * np.float32(1.03 if due else 2):
        coupling = first_set(left == lowest) & (LINKS - 1)
    if due and left[0] < lowest * np.float32(1.1):
        coupling = 0

    # Halving a power is worth half a bit a sample, and half of that saving moves across.
    octaves = settings.share_slope * _octaves(stereo.second / left[coupling])
    octaves += settings.level_slope * _octaves(stereo.first / stereo.second)
    wanted = octaves * np.float32(FRAME / 4 * LINKS) / np.float32(bits)
    if first.silent != second.silent:
        wanted = np.float32(SHARES if second.silent else -SHARES)
    wanted = min(max(wanted, np.float32(-SHARES // 2)), np.float32(SHARES // 2 + 4))
    share = (old_share ^ SHARES) - SHARES
    if abs(wanted - share) > (0.75 if due else 4):
        share = int(wanted + (SHARES + 0.5)) - SHARES
    return share & (LINKS - 1), coupling


@kernel
def link(
    tables: Record, settings: Record, stereo: Record, first: Record, second: Record, bits: int
) -> None:
    """Set both channels' links, and their shares of the pair's `bits`."""
    share, coupling = _propose(
        tables, settings, stereo, first, second, bits, first.due or second.due
    )
    if second.silent:
        share, coupling = 0 if first.silent else share, 0  # digital silence is all zero bits
    for source, value in ((first, share), (second, coupling)):
        source.relinked = value != source.shared.fields.link
        source.due |= source.relinked
        source.shared.fields.link = value
    first.bits = first_share(share, bits)
    second.bits = bits - first.bits
