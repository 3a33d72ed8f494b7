"""A preset's tables, laid out for the kernels."""

import numpy as np

from rtvq.codec.core import layout
from rtvq.codec.core.layout import ENVELOPES, GRID, MAX_DEPTH, MAX_STAGES, ORDER, TAPS, VECTORS
from rtvq.native.memory import record

ENTRY = 12
"""Floats in a codebook entry: the vector, its three cosine and sine pairs, its scale, a zero."""
SCALE = 10

ROWS = layout.MAX_ENTRIES + 8  # with zeros for absent stages

TABLES = record(
    prior=(np.float32, ORDER),
    restarts=(np.float32, (layout.RESTARTS, ORDER)),
    steps=(np.float32, ORDER),
    leaks=(np.float32, ORDER),
    limits=(np.float32, ORDER),
    damping=(np.float32, ORDER),
    long_steps=(np.float32, TAPS),
    to_spectrum=(np.float32, (ORDER, GRID // 2)),  # cos(m w) for m from 1, on the grid's low half
    to_correlation=(np.float64, (GRID // 2, 2, ORDER // 2)),  # the same: odd m, then even
    gains=(np.float32, 1 << layout.GAIN_BITS),
    ceilings=(np.float32, 1 << layout.CEILING_BITS),
    couplings=(np.float32, 1 << layout.PAIRING_BITS),
    envelopes=(np.float32, (ENVELOPES, VECTORS)),
    envelope_bits=(np.int32, (ENVELOPES, VECTORS)),
    stages=(np.int32, MAX_DEPTH + 1),  # how many each depth has
    widths=(np.int32, (MAX_STAGES, MAX_DEPTH + 1)),
    starts=(np.int32, (MAX_STAGES, MAX_DEPTH + 1)),
    entries=(np.float32, (ROWS, ENTRY)),
    listed=(np.float32, (2 << layout.STORED_DEPTH, layout.DIMENSION)),  # at 2**depth + code
    long_leak=np.float32,
    long_limit=np.float32,
)
