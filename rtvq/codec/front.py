"""The encoder's view of the codebooks: what the search scans first, and what it precomputes.

Up to LISTED_DEPTH bits, scanning every codeword is quicker than choosing among survivors. So the
front lists them all there, and every first-stage entry survives. Deeper, it is the first stage.
"""

import numpy as np

from rtvq.codec.codebook import expand
from rtvq.codec.layout import DIMENSION, MAX_DEPTH, MAX_ENTRIES, MAX_WIDTH
from rtvq.codec.tables import TABLES
from rtvq.native.compile import kernel
from rtvq.native.memory import Record, record
from rtvq.native.vector import LANES, ramp, splat

LISTED_DEPTH = MAX_WIDTH
FRONT_SIZE = 1 << (MAX_WIDTH - 1)  # one of each codeword and its negative
PRODUCTS = DIMENSION * (DIMENSION + 1) // 2

_FRONT = record(
    axes=(np.float32, (DIMENSION, FRONT_SIZE)),
    norms=(np.float32, FRONT_SIZE),
    words=(np.float32, (2 * FRONT_SIZE, DIMENSION)),  # by code
    size=np.int64,  # a multiple of LANES: a small front repeats itself
)

BOOKS = record(
    tables=TABLES,
    fronts=(_FRONT, (MAX_DEPTH + 1,)),
    products=(np.float32, (MAX_ENTRIES, PRODUCTS)),  # c[i] c[j] for j <= i, twice where j < i
)


@kernel
def lay_out(books: Record, work: Record) -> None:
    """Fill in everything but `books.tables`."""
    tables = books.tables
    for depth in range(MAX_DEPTH + 1):
        front = books.fronts[depth]
        width = depth if depth <= LISTED_DEPTH else tables.widths[0, depth]
        front.size = max((1 << width) >> 1, LANES)
        for at in range(0, front.size, LANES):
            codes = ((ramp(LANES) + at) << 1) & ((1 << width) - 1)
            if depth <= LISTED_DEPTH:
                expand(tables, splat(np.int32(depth), LANES), codes, work)
            for lane in range(LANES):
                front.norms[at + lane] = 0
                for axis in range(DIMENSION):
                    value = work.words[0, axis, lane]
                    if depth > LISTED_DEPTH:
                        value = tables.entries[tables.starts[0, depth] + (codes[lane] >> 1), axis]
                    front.axes[axis, at + lane] = value
                    front.norms[at + lane] += value * value
                    front.words[2 * (at + lane), axis] = value
                    front.words[2 * (at + lane) + 1, axis] = -value
    for entry in range(MAX_ENTRIES):
        vector, product = tables.entries[entry], 0
        for i in range(DIMENSION):
            for j in range(i + 1):
                books.products[entry, product] = vector[i] * vector[j] * (1 if i == j else 2)
                product += 1
