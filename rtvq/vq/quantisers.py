"""VQ, MSVQ, SRMVQ and ATVQ behind one interface."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from rtvq.errors import RtvqError
from rtvq.native.archive import read_arrays
from rtvq.vq.affine import Affine, decode_affine, fit_second, fit_transforms, search_affine
from rtvq.vq.cells import nest
from rtvq.vq.checks import (
    check_indices,
    check_stages,
    check_table,
    checked_count,
    checked_floats,
    checked_training_set,
    checked_vectors,
    checked_weights,
)
from rtvq.vq.search import Search
from rtvq.vq.stages import Floats, Integers, Stage, plain_stage
from rtvq.vq.training import ITERATIONS, SURVIVORS, fit_stages

MAX_BITS = 16
MAX_BYTES = 1 << 31
"""The most that a quantiser's tables may take."""
_PACKING, _SLACK = 16, 1 << 20  # `save` does not pack, so a small file has no cause to be huge
_VERSION = 1


class _Training(TypedDict):
    rng: np.random.Generator
    weights: Floats | None
    survivors: int
    iterations: int


class Quantiser(ABC):
    """Codes vectors of `dimension` values as one index for each codebook of `sizes` entries.

    `weights` gives each component's share of the squared error: one row (M,) for all vectors, or
    a row for each, (n, M). `survivors` is how many paths the search carries to the next stage.
    """

    _stage_count: ClassVar[int | None] = None

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._check_stage_count(len(stages))
        check_stages(stages)
        self.dimension: int = stages[0].codebook.shape[1]
        self.sizes = tuple(len(stage.codebook) for stage in stages)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: dimension {self.dimension}, sizes {self.sizes}>"

    @classmethod
    def fit(
        cls,
        vectors: ArrayLike,
        bits: int | Sequence[int],
        *,
        weights: ArrayLike | None = None,
        survivors: int = SURVIVORS,
        iterations: int = ITERATIONS,
        seed: int = 0,
    ) -> Self:
        """Train on (n, M) vectors, with a stage for each number in `bits`."""
        widths = [checked_count("bits", width, 0) for width in np.atleast_1d(bits).tolist()]
        cls._check_stage_count(len(widths))
        if max(widths) > MAX_BITS:
            raise RtvqError(f"a stage has at most {MAX_BITS} bits, not {max(widths)}")
        sizes = [1 << width for width in widths]
        array, rows = checked_training_set(vectors, weights, sizes)
        if (size := 4 * cls._words(sizes, array.shape[1])) > MAX_BYTES - _SLACK:
            raise RtvqError(f"the tables would take {size} bytes, and the limit is {MAX_BYTES}")
        options = _Training(
            rng=np.random.default_rng(checked_count("seed", seed, 0)),
            weights=rows,
            survivors=checked_count("survivors", survivors),
            iterations=checked_count("iterations", iterations, 0),
        )
        return cls._train(array, sizes, options)

    def encode(
        self, vectors: ArrayLike, *, weights: ArrayLike | None = None, survivors: int = SURVIVORS
    ) -> Integers:
        """From (n, M) vectors to (n, stages) indices, as int32."""
        array = checked_vectors(vectors, self.dimension)
        return self._encode(
            array, checked_weights(weights, array.shape), checked_count("survivors", survivors)
        )

    def decode(self, indices: ArrayLike) -> Floats:
        """From (n, stages) indices to (n, M) vectors, as float32.

        With fewer columns, it decodes those first stages alone, and so more coarsely.
        """
        array = np.asarray(indices)
        is_start = array.ndim == 2 and array.shape[1] > 0
        check_indices(array, self.sizes[: array.shape[1]] if is_start else self.sizes)
        return self._decode(array.astype(np.int32))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tables as an `.npz` archive of plain arrays."""
        tables: dict[str, Any] = self._tables()
        with open(path, "wb") as file:
            np.savez(file, kind=type(self).__name__, version=_VERSION, **tables)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. `Quantiser.load` takes any kind. Nothing is unpickled."""
        try:
            tables = read_arrays(path, min(_PACKING * os.path.getsize(path) + _SLACK, MAX_BYTES))
            kind, version = _KINDS[str(tables.pop("kind"))], int(tables.pop("version"))
            if version != _VERSION:
                raise RtvqError(f"its version is {version}, not {_VERSION}")
            found = kind._restore({name: checked_floats(name, tables[name]) for name in tables})
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            raise RtvqError(f"{path} is not a saved quantiser: {error}") from error
        if not isinstance(found, cls):
            raise RtvqError(f"{path} holds {kind.__name__}, not {cls.__name__}")
        return found

    @classmethod
    def _words(cls, sizes: Sequence[int], dimension: int) -> int:
        return sum(sizes) * (3 * dimension - 1)

    @classmethod
    def _check_stage_count(cls, count: int) -> None:
        if count < 1 or cls._stage_count not in (None, count):
            wanted = cls._stage_count or "1 or more"
            raise RtvqError(f"the stages of {cls.__name__} must number {wanted}, not {count}")

    @classmethod
    @abstractmethod
    def _train(cls, vectors: Floats, sizes: Sequence[int], options: _Training) -> Self: ...

    @abstractmethod
    def _encode(self, vectors: Floats, weights: Floats | None, survivors: int) -> Integers: ...

    @abstractmethod
    def _decode(self, indices: Integers) -> Floats: ...

    @abstractmethod
    def _tables(self) -> dict[str, Floats]: ...

    @classmethod
    @abstractmethod
    def _restore(cls, tables: Mapping[str, Floats]) -> Self: ...


class _Nested(Quantiser):
    _shaped: ClassVar[bool] = False
    """Whether training moves the scales and rotations."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        super().__init__(stages)
        self.stages = tuple(stages)
        self._search = Search(stages)

    @classmethod
    def _train(cls, vectors: Floats, sizes: Sequence[int], options: _Training) -> Self:
        return cls(fit_stages(vectors, sizes, scale=cls._shaped, rotation=cls._shaped, **options))

    def _encode(self, vectors: Floats, weights: Floats | None, survivors: int) -> Integers:
        return self._search.best(vectors, weights, survivors)

    def _decode(self, indices: Integers) -> Floats:
        return np.ascontiguousarray(nest(self.stages[: indices.shape[1]], indices.T)[0].T)

    def _tables(self) -> dict[str, Floats]:
        return {
            f"{name}{depth}": table
            for depth, stage in enumerate(self.stages)
            for name, table in vars(stage).items()
        }

    @classmethod
    def _restore(cls, tables: Mapping[str, Floats]) -> Self:
        names = [field.name for field in fields(Stage)]
        depths = range(sum(name.startswith("codebook") for name in tables))
        return cls([Stage(*(tables[f"{name}{depth}"] for name in names)) for depth in depths])


class VQ(_Nested):
    """One codebook, searched in full: `c[i]`."""

    _stage_count = 1


class MSVQ(_Nested):
    """Multi-stage: `c1[i] + c2[j] + ...`."""


class SRMVQ(_Nested):
    """Scaled rotation matrices: `c1[i] + s1[i] R1[i] (c2[j] + ...)`."""

    _shaped = True


class ATVQ(Quantiser):
    """Affine transformations: `c1[i] + T[i] c2[j]`."""

    _stage_count = 2

    def __init__(self, tables: Affine) -> None:
        super().__init__([plain_stage(tables.first), plain_stage(tables.second)])
        check_table("transforms", tables.transforms, (*tables.first.shape, self.dimension))
        self.tables = tables

    @classmethod
    def _words(cls, sizes: Sequence[int], dimension: int) -> int:
        return (sum(sizes) + sizes[0] * dimension) * dimension

    @classmethod
    def _train(cls, vectors: Floats, sizes: Sequence[int], options: _Training) -> Self:
        first, second = MSVQ._train(vectors, sizes, options).stages
        identities = np.tile(np.eye(vectors.shape[1], dtype=np.float32), (sizes[0], 1, 1))
        tables = Affine(first.codebook, identities, second.codebook)
        weights = options["weights"]
        for _ in range(options["iterations"]):
            indices = search_affine(tables, vectors, weights, options["survivors"])
            for step in (fit_transforms, fit_second):
                tables = step(tables, indices, vectors, weights)
        return cls(tables)

    def _encode(self, vectors: Floats, weights: Floats | None, survivors: int) -> Integers:
        return search_affine(self.tables, vectors, weights, survivors)

    def _decode(self, indices: Integers) -> Floats:
        if indices.shape[1] == 1:
            return self.tables.first[indices[:, 0]]
        return decode_affine(self.tables, indices)

    def _tables(self) -> dict[str, Floats]:
        return vars(self.tables)

    @classmethod
    def _restore(cls, tables: Mapping[str, Floats]) -> Self:
        return cls(Affine(**tables))


_KINDS: dict[str, type[Quantiser]] = {kind.__name__: kind for kind in (VQ, MSVQ, SRMVQ, ATVQ)}
