"""The encoder's view of the codebooks: what the search scans first, and what it precomputes.

Up to LISTED_DEPTH bits, scanning every codeword is quicker than choosing among survivors. So the
front lists them all there, and every first-stage entry survives. Deeper, it is the first stage.
"""

import numpy as np

from rtvq.codec.layout import (
    DIMENSION,
    ENVELOPES,
    LISTED_DEPTH,
    MAX_DEPTH,
    MAX_WIDTH,
    ORDER,
    RESTARTS,
    VECTORS,
)
from rtvq.codec.tables import ROWS, TABLES
from rtvq.native.memory import Record, record
from rtvq.native.vector import LANES

FRONT_SIZE = 1 << (MAX_WIDTH - 1)  # one of each codeword and its negative
PRODUCTS = DIMENSION * (DIMENSION + 1) // 2

_FRONT = record(
    axes=(np.float32, (DIMENSION, FRONT_SIZE)),
    norms=(np.float32, FRONT_SIZE),
    size=np.int64,  # a multiple of LANES: a small front repeats itself
)

BOOKS = record(
    tables=TABLES,
    fronts=(_FRONT, (MAX_DEPTH + 1,)),
    products=(np.float32, (ROWS, PRODUCTS)),  # c[i] c[j] for j <= i, twice where j < i
    restart_taps=(np.float32, (RESTARTS, ORDER)),  # the poles that each restart gives
    unshaping=(np.float32, (VECTORS, ENVELOPES)),  # 1 / envelope^2
    envelope_noise=(np.float32, ENVELOPES),  # at one gain, against the flat envelope's
)


def lay_out(books: Record) -> None:
    """Work out the rest from `books.tables`, whose words must be listed."""
    tables = books.tables
    for depth, front in enumerate(books.fronts):
        if depth <= LISTED_DEPTH:
            words = tables.listed[1 << depth : 2 << depth : 2]
        else:
            start = tables.starts[0, depth]
            words = tables.entries[start : start + (1 << tables.widths[0, depth] >> 1), :DIMENSION]
        front["size"] = max(len(words), LANES)
        front["axes"] = words[np.arange(FRONT_SIZE) % len(words)].T
        front["norms"] = np.square(front["axes"]).sum(axis=0)
    vectors = tables.entries
    i, j = np.tril_indices(DIMENSION)
    books.products = vectors[:, i] * vectors[:, j] * np.where(i == j, 1, 2).astype(np.float32)
    squares = tables.envelopes**2
    books.unshaping = 1 / squares.T
    books.envelope_noise = np.mean(squares * 2 ** (-tables.envelope_bits / 2), axis=1)
