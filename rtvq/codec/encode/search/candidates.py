"""The encoder's view of the codebooks: what the search scans first, and what it precomputes.

Up to LISTED_DEPTH bits, scanning every codeword is quicker than choosing among survivors, so the
candidates there are all the codewords. Deeper, they are the first stage's entries.

The filter leaves a codeword's first sample as it is. So listed candidates are sorted by that
sample, and only those that are near the target there need be scanned.
"""

import math

import numpy as np

from rtvq.codec.core.layout import (
    DIMENSION,
    ENVELOPES,
    LISTED_DEPTH,
    MAX_DEPTH,
    MAX_WIDTH,
    ORDER,
    RESTARTS,
    VECTORS,
)
from rtvq.codec.core.tables import ROWS, TABLES
from rtvq.native.memory import Record, record
from rtvq.native.vector import LANES

MOST_CANDIDATES = 1 << (MAX_WIDTH - 1)  # one of each codeword and its negative
BINS, BINS_PER_UNIT = 32, 8
NARROWED = 64  # words; a shorter list is always scanned whole
PRODUCTS = DIMENSION * (DIMENSION + 1) // 2

_CANDIDATES = record(
    axes=(np.float32, (DIMENSION, MOST_CANDIDATES)),
    norms=(np.float32, MOST_CANDIDATES),
    codes=(np.int32, MOST_CANDIDATES),  # of listed words, which are in order of |c[0]|
    firsts=(np.int32, BINS),  # where a scan starts, by the size of the target's first sample
    span=np.int64,  # the words that a scan takes
    count=np.int64,  # a multiple of LANES: a short list repeats itself
)

BOOKS = record(
    tables=TABLES,
    candidates=(_CANDIDATES, (MAX_DEPTH + 1,)),
    products=(np.float32, (ROWS, PRODUCTS)),  # c[i] c[j] for j <= i, twice where j < i
    restart_taps=(np.float32, (RESTARTS, ORDER)),  # the poles that each restart gives
    unshaping=(np.float32, (VECTORS, ENVELOPES)),  # 1 / envelope^2
    envelope_noise=(np.float32, ENVELOPES),  # at one gain, against the flat envelope's
)


def lay_out(books: Record, coverage: float) -> None:
    """Work out the rest from `books.tables`, whose words must be listed.

    A scan takes this part of a long list of codewords.
    """
    tables = books.tables
    for depth, candidates in enumerate(books.candidates):
        if depth <= LISTED_DEPTH:
            words = tables.listed[1 << depth : 2 << depth : 2]
            order = np.argsort(abs(words[:, 0]), kind="stable")
            words, candidates["codes"] = words[order], 2 * np.resize(order, MOST_CANDIDATES)
        else:
            start = tables.starts[0, depth]
            words = tables.entries[start : start + (1 << tables.widths[0, depth] >> 1), :DIMENSION]
        candidates["count"] = candidates["span"] = max(len(words), LANES)
        if depth <= LISTED_DEPTH and len(words) >= NARROWED:
            candidates["span"] = span = LANES * math.ceil(coverage * len(words) / LANES)
            ranks = np.searchsorted(abs(words[:, 0]), (np.arange(BINS) + 0.5) / BINS_PER_UNIT)
            candidates["firsts"] = (LANES * np.round((ranks - span / 2) / LANES)).clip(
                0, len(words) - span
            )
        candidates["axes"] = words[np.arange(MOST_CANDIDATES) % len(words)].T
        candidates["norms"] = np.square(candidates["axes"]).sum(axis=0)
    vectors = tables.entries
    i, j = np.tril_indices(DIMENSION)
    books.products = vectors[:, i] * vectors[:, j] * np.where(i == j, 1, 2).astype(np.float32)
    squares = tables.envelopes**2
    books.unshaping = 1 / squares.T
    books.envelope_noise = np.mean(squares * 2 ** (-tables.envelope_bits / 2), axis=1)
