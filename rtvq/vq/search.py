"""The search over nested stages: the tables and the memory that the compiled beam works in."""

import math
from collections.abc import Sequence

import numpy as np

from rtvq.errors import RtvqError
from rtvq.native.memory import Array, allocate, record
from rtvq.native.vector import LANES
from rtvq.vq.beam import NORM, TILE, WIDTH, Beam, Tables, beam_search
from rtvq.vq.stages import Floats, Integers, Stage

MAX_CANDIDATES = 1 << 20
"""Survivors times entries in one stage. Each candidate takes 80 bytes."""

ROUNDED_FROM = 32
"""Dimensions. With so many, a stage gains a few dB, so 16 bits are ample to rank its entries."""


class Search:
    """Finds codewords for checked, C-ordered float32 vectors. Threads may share one."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._tables = tuple(_tables(stages))
        self._dimension = stages[0].codebook.shape[1]
        self._sizes = [len(stage.codebook) for stage in stages]
        self._prefixes = math.prod(self._sizes[:-1])
        self._idle: dict[int, tuple[Array, ...]] = {}

    def ranked(
        self, vectors: Floats, weights: Floats | None, survivors: int, results: int
    ) -> tuple[Integers, Floats]:
        """The best paths, (n, results, S), and their costs, (n, results), cheapest first.

        There must be that many: `results` is at most the size of the last stage.
        """
        survivors = max(min(survivors, self._prefixes), results)
        beam = self._idle.pop(survivors, None) or self._new_beam(survivors)
        paths = np.empty((len(vectors), results, len(self._sizes)), np.int32)
        costs = np.empty((len(vectors), results), np.float32)
        rows = vectors[:0] if weights is None else weights
        finite = beam_search(self._tables, beam, vectors, rows, paths, costs)
        self._idle = {survivors: beam}  # only now may another thread take it
        if not finite:
            raise RtvqError("vectors must be finite, and their squares must fit in float32")
        return paths, costs

    def best(self, vectors: Floats, weights: Floats | None = None, survivors: int = 1) -> Integers:
        """The cheapest path found for each vector, (n, S)."""
        return self.ranked(vectors, weights, survivors, 1)[0][:, 0]

    def _new_beam(self, survivors: int) -> tuple[Array, ...]:
        stages, dimension = len(self._sizes), self._dimension
        tiles = max(
            min(survivors, math.prod(self._sizes[:stage])) * math.ceil(size / TILE)
            for stage, size in enumerate(self._sizes)
        )
        if tiles * TILE > MAX_CANDIDATES:
            raise RtvqError(f"{survivors} survivors make over {MAX_CANDIDATES} candidates a stage")
        layout = record(
            residuals=(np.float32, (2, survivors, dimension, WIDTH)),
            gains=(np.float32, (2, survivors, WIDTH)),
            parents=(np.int32, (stages, survivors, WIDTH)),
            choices=(np.int32, (stages, survivors, WIDTH)),
            costs=(np.float32, (tiles * TILE * WIDTH,)),
            tile_costs=(np.float32, (tiles * WIDTH,)),
            scaled=(np.float32, (dimension * WIDTH,)),
            pairs=(np.int32, (dimension * WIDTH,)),
            turns=(np.float32, (stages, dimension - 1, 2, LANES)),
            weights=(np.float32, (dimension, WIDTH)),
            errors=(np.float32, (TILE, dimension, LANES)),
        )
        memory = allocate(layout)
        return tuple(memory[name] for name in Beam._fields)


def _tables(stages: Sequence[Stage]) -> Tables:
    sizes = np.array([len(stage.codebook) for stage in stages])
    padded = sizes + -sizes % TILE
    starts = np.cumsum(padded) - padded
    centre = np.median(stages[0].codebook, axis=0)  # a few huge entries would drag a mean away
    entries = np.zeros((padded.sum(), len(centre), 4), np.float32)
    energies = np.full(len(entries), np.inf, np.float32)
    for stage, start, size in zip(stages, starts, sizes, strict=True):
        own = slice(start, start + size)
        codebook = stage.codebook - centre if start == 0 else stage.codebook
        entries[own, :, 0], entries[own, :, 1] = codebook, stage.scales[:, None]
        entries[own, 1:, 2:] = stage.turns
        energies[own] = np.square(codebook).sum(axis=1)
    codewords, units = entries[..., 0], np.linalg.norm(entries[..., 0], axis=1) / NORM
    whole = np.rint(codewords / np.maximum(units, 2.0**-120)[:, None]).astype(np.int16)
    pairs = np.pad(whole, ((0, 0), (0, len(centre) & 1))).view(np.int32)
    rotated = any(stage.rotates for stage in stages[:-1])
    rounded = len(centre) >= ROUNDED_FROM and len(stages) > 1
    by_tile = _by_tile(-2 * codewords), energies, _by_tile(pairs), -2 * units
    return Tables(centre, starts, sizes, entries, *by_tile, rotated, rounded)


def _by_tile(rows: Array) -> Array:
    tiles = rows.reshape(-1, TILE, rows.shape[1]).swapaxes(1, 2)
    return np.ascontiguousarray(tiles).reshape(len(tiles), -1)
