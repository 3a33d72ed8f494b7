"""Quantisers of two small stages, laid out for the greedy search."""

import numpy as np

from rtvq.codec.core.layout import DIMENSION, LISTED_DEPTH
from rtvq.codec.core.tables import SCALE
from rtvq.native.memory import Array, Record, record

ENTRIES = 32  # in a stage, at most; a smaller one repeats itself
SHALLOWEST, DEEPEST = LISTED_DEPTH + 1, 12
SLIGHT = 0.15  # radians: ignoring a turn this small adds a few per cent to a cell's noise

CELLS = record(
    axes=(np.float32, (2, DIMENSION, ENTRIES)),  # of each stage's entries
    credits=(np.float32, ENTRIES),  # half of what a first entry's squared norm lacks of the largest
    # These go by the first stage's part of a code, which has a sign.
    centres=(np.float32, (2 * ENTRIES, DIMENSION)),
    scales=(np.float32, 2 * ENTRIES),
    columns=(np.float32, (ENTRIES, DIMENSION, DIMENSION)),  # of a first entry's scaled rotation
    is_small=np.bool_,  # the first stage has at most half of ENTRIES
    is_usable=np.bool_,
)


def lay_out_cells(all_cells: Array, tables: Record, transforms: Array) -> None:
    """Fill in CELLS for each depth that has two small stages, and only slight rotations."""
    is_flat = (tables.envelopes[0] == 1).all() and not tables.envelope_bits[0].any()
    for depth, cells in enumerate(all_cells, SHALLOWEST):
        counts = (1 << tables.widths[:2, depth]) >> 1
        if not is_flat or tables.stages[depth] != 2 or counts.max() > ENTRIES:
            continue
        rows = tables.starts[:2, depth, None] + np.arange(ENTRIES) % counts[:, None]
        vectors, scales = tables.entries[rows, :DIMENSION], tables.entries[rows[0], SCALE]
        matrices = transforms[rows[0]].reshape(ENTRIES, DIMENSION, DIMENSION)
        norms = np.square(vectors[0]).sum(axis=1)
        cells["axes"], cells["credits"] = vectors.swapaxes(1, 2), (norms.max() - norms) / 2
        cells["centres"] = np.c_[vectors[0], -vectors[0]].reshape(-1, DIMENSION)
        cells["scales"], cells["columns"] = scales.repeat(2), matrices.swapaxes(1, 2)
        turns = matrices / scales[:, None, None] - np.eye(DIMENSION)
        cells["is_small"] = counts[0] <= ENTRIES // 2
        cells["is_usable"] = np.square(turns).sum(axis=1).mean() < SLIGHT**2
