"""The encoder's view of the codebooks: what the search scans first, and what it precomputes.

Up to LISTED_DEPTH bits, scanning every codeword is quicker than choosing among survivors, so the
candidates there are all the codewords.

The filter leaves a codeword's first sample as it is. So listed candidates are sorted by that
sample, and only those that are near the target there need be scanned.
"""

import numpy as np

from rtvq.codec.core import codebook
from rtvq.codec.core.layout import (
    DIMENSION,
    ENVELOPES,
    LISTED_DEPTH,
    MAX_DEPTH,
    MAX_STAGES,
    MAX_WIDTH,
    ORDER,
    RESTARTS,
    VECTORS,
)
from rtvq.codec.core.tables import ENTRY, ROWS, TABLES
from rtvq.codec.encode.search.cells import CELLS, DEEPEST, SHALLOWEST, lay_out_cells
from rtvq.codec.encode.search.tags import WIDE
from rtvq.native.compile import kernel
from rtvq.native.memory import Array, Record, record
from rtvq.native.vector import LANES, ramp, store
from rtvq.vq.rotation import rotate

MOST_CANDIDATES = 1 << (MAX_WIDTH - 1)  # one of each codeword and its negative
BINS, BINS_PER_UNIT = 32, 8
EIGHTHS = 8
NARROWED = 64  # words; a shorter list is always scanned whole
_PLACES = ROWS + WIDE * MAX_STAGES * (MAX_DEPTH + 1)
SQUARE = DIMENSION * DIMENSION

_CANDIDATES = record(
    axes=(np.float32, (DIMENSION, MOST_CANDIDATES)),
    norms=(np.float32, MOST_CANDIDATES),
    codes=(np.int32, MOST_CANDIDATES),  # of listed words, which are in order of |c[0]|
    # These two are for a scan of so many EIGHTHS. It starts LANES words later for each edge that
    # the size of the target's first sample, in bins, lies above.
    edges=(np.float32, (EIGHTHS + 1, MOST_CANDIDATES // LANES)),
    spans=(np.int32, EIGHTHS + 1),  # the words that it takes
    count=np.int64,  # a multiple of WIDE: a short list repeats itself
)

BOOKS = record(
    tables=TABLES,
    candidates=(_CANDIDATES, (LISTED_DEPTH + 1,)),
    cells=(CELLS, (DEEPEST + 1 - SHALLOWEST,)),
    # Each entry, and its squared norm. A stage of fewer than WIDE entries repeats itself.
    axes=(np.float32, (DIMENSION + 1, _PLACES + -_PLACES % WIDE)),
    spans=(np.int32, (MAX_DEPTH + 1, MAX_STAGES, 2)),  # where each stage starts and ends there
    transforms=(np.float32, (ROWS, SQUARE)),  # each entry's scale times its rotation, by rows
    restart_taps=(np.float32, (RESTARTS, 2 * ORDER)),  # the poles that each restart gives; zeros
    unshaping=(np.float32, (VECTORS, ENVELOPES)),  # 1 / envelope^2
    envelope_noise=(np.float32, ENVELOPES),  # at one gain, against the flat envelope's
)


def _edges(firsts: Array) -> Array:
    """From the first word to scan in each bin, to the sizes at which that moves on."""
    bins = (firsts[..., None] <= np.arange(0, MOST_CANDIDATES, LANES)).sum(axis=1)
    below = np.nextafter(bins.astype(np.float32), np.float32(-1))
    return np.select([bins == 0, bins == BINS], [-1, np.inf], below)


def lay_out(books: Record) -> None:
    """Work out the rest from `books.tables`, whose words must be listed."""
    tables = books.tables
    for depth, candidates in enumerate(books.candidates):
        words = tables.listed[1 << depth : 2 << depth : 2]
        order = np.argsort(abs(words[:, 0]), kind="stable")
        words, candidates["codes"] = words[order], 2 * np.resize(order, MOST_CANDIDATES)
        candidates["count"] = candidates["spans"] = max(len(words), WIDE)
        candidates["edges"] = np.inf
        if len(words) >= NARROWED:
            spans = WIDE * np.ceil(np.linspace(0, len(words) / WIDE, EIGHTHS + 1))[:, None]
            ranks = np.searchsorted(abs(words[:, 0]), (np.arange(BINS) + 0.5) / BINS_PER_UNIT)
            firsts = LANES * np.round((ranks - spans / 2) / LANES)
            candidates["edges"] = _edges(firsts.clip(0, len(words) - spans))
            candidates["spans"] = spans[:, 0]
        candidates["axes"] = words[np.arange(MOST_CANDIDATES) % len(words)].T
        candidates["norms"] = np.square(candidates["axes"]).sum(axis=0)
    counts = (1 << tables.widths.T.ravel()) >> 1
    lengths = np.where(counts, np.maximum(counts, WIDE), 0)
    ends, stages = np.cumsum(lengths), np.repeat(np.arange(len(lengths)), lengths)
    books.spans = np.c_[ends - lengths, ends].reshape(books.spans.shape)
    rows = tables.starts.T.ravel()[stages] + (np.arange(ends[-1]) - ends[stages]) % counts[stages]
    vectors = tables.entries[rows, :DIMENSION].T
    books.axes[:, : len(rows)] = *vectors, np.square(vectors).sum(axis=0)
    lay_out_cells(books.cells, tables, books.transforms)
    squares = tables.envelopes**2
    books.unshaping = 1 / squares.T
    books.envelope_noise = np.mean(squares * 2 ** (-tables.envelope_bits / 2), axis=1)


@kernel
def list_transforms(books: Record, work: Record) -> None:
    """Turn each axis by each entry's rotation, as the decoder would turn a codeword."""
    for first in range(0, ROWS, LANES):
        scales = codebook.fetch_transform(books.tables, (ramp(LANES) + first) * ENTRY, work)
        for column in range(DIMENSION):
            for row in range(DIMENSION):
                store(work.words, (0, row, 0), scales * np.float32(row == column))
            rotate(work.words, 0, work.turns)
            for lane in range(LANES):
                for row in range(DIMENSION):
                    books.transforms[first + lane, DIMENSION * row + column] = work.words[
                        0, row, lane
                    ]
