"""The search over nested stages, as Python calls it."""

import math
from collections.abc import Sequence

import numpy as np

from rtvq.errors import RtvqError
from rtvq.native.compile import direct
from rtvq.native.memory import Array
from rtvq.vq.beam import beam_search
from rtvq.vq.layout import new_beam, tables_of
from rtvq.vq.stages import Floats, Integers, Stage


class Search:
    """Finds codewords for vectors of a checked shape. Threads may share one."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._tables = tuple(tables_of(stages))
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
        beam = self._idle.pop(survivors, None) or tuple(
            new_beam(self._sizes, self._dimension, survivors)
        )
        paths = np.empty((len(vectors), results, len(self._sizes)), np.int32)
        costs = np.empty((len(vectors), results), np.float32)
        vectors = np.ascontiguousarray(vectors, np.float32)
        rows = vectors[:0] if weights is None else np.ascontiguousarray(weights, np.float32)
        finite = direct(beam_search)(self._tables, beam, vectors, rows, paths, costs)
        self._idle = {survivors: beam}  # only now may another thread take it
        if not finite:
            raise RtvqError("vectors must be finite, and their squares must fit in float32")
        return paths, costs

    def best(self, vectors: Floats, weights: Floats | None = None, survivors: int = 1) -> Integers:
        """The cheapest path found for each vector, (n, S)."""
        return self.ranked(vectors, weights, survivors, 1)[0][:, 0]
