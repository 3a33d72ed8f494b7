"""A preset: every table that the decoder needs, checked, and stored without pickle."""

import functools
import hashlib
import io
import math
import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtvq.codec.core import layout
from rtvq.errors import RtvqError
from rtvq.native.archive import read_arrays
from rtvq.vq.stages import Stage

VERSION = 1
MAX_BYTES = 1 << 20
"""The most that a stored preset may take, packed or not."""


class _Table(NamedTuple):
    dtype: str
    shape: tuple[int, ...]  # 0 stands for the number of codebook entries
    low: float
    high: float


_TABLES = {
    "widths": _Table("u1", (layout.MAX_DEPTH + 1, layout.MAX_STAGES), 0, layout.MAX_WIDTH),
    "envelope_bits": _Table("i1", (layout.ENVELOPES, layout.VECTORS), -24, 24),
    "envelopes": _Table("<f4", (layout.ENVELOPES, layout.VECTORS), 2**-10, 1),
    "gains": _Table("<f4", (1 << layout.GAIN_BITS,), 0, 16),
    "ceilings": _Table("<f4", (1 << layout.CEILING_BITS,), 0, 4.25),
    "couplings": _Table("<f4", (1 << layout.PAIRING_BITS,), -8, 8),
    "cosines": _Table("<f8", (4 * layout.GRID,), -1, 1),
    "prior": _Table("<f4", (layout.ORDER,), -16, 16),
    "restarts": _Table("<f4", (layout.RESTARTS, layout.ORDER), -32, 32),
    "steps": _Table("<f4", (layout.ORDER,), 0, 4),
    "leaks": _Table("<f4", (layout.ORDER,), 0, 0.999),
    "limits": _Table("<f4", (layout.ORDER,), 0, 32),
    "damping": _Table("<f4", (layout.ORDER,), 0, 1),
    "long_steps": _Table("<f4", (layout.TAPS,), 0, 0.01),
    "long_leak": _Table("<f4", (1,), 0, 0.999),
    "long_limit": _Table("<f4", (1,), 0, 1),
    "codebooks": _Table("<f2", (0, layout.DIMENSION), -64, 64),
    "scales": _Table("<f2", (0,), 2**-8, 16),
    "turns": _Table("<f2", (0, layout.DIMENSION - 1, 2), -1, 1),
}


class Preset(Mapping[str, NDArray[Any]]):
    """A read-only set of named tables. Get one from `default`, `load` or `rtvq train`."""

    def __init__(self, tables: Mapping[str, ArrayLike]) -> None:
        if missing := _TABLES.keys() - tables.keys():
            raise RtvqError(f"the preset lacks these tables: {', '.join(sorted(missing))}")
        widths = _checked("widths", tables["widths"], 0)
        entries = _count_entries(widths)
        self._tables = {name: _checked(name, tables[name], entries) for name in _TABLES}
        for name in ("gains", "ceilings"):
            if self[name][0] or self[name][1] < 2**-32 or (np.diff(self[name]) <= 0).any():
                raise RtvqError(f"the preset's {name} must rise from 0, and then from 2**-32 on")
        self._raw = b"".join(table.tobytes() for table in self._tables.values())
        self.digest = hashlib.sha256(self._raw).digest()[:8]
        """Eight bytes that tell presets apart."""

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._tables[name]

    def __iter__(self) -> Any:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Preset) and self._raw == other._raw

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<Preset {self.digest.hex()}>"

    @staticmethod
    @functools.cache
    def default() -> "Preset":
        """The preset that ships with rtvq."""
        return Preset.load(shipped_path())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Preset":
        """Read an `.npz` file that `save` wrote."""
        try:
            tables = read_arrays(path, MAX_BYTES)
            if (version := tables.get("version", np.array(None)).tolist()) != VERSION:
                raise RtvqError(f"its version is {version}, and this rtvq reads {VERSION}")
            return cls(tables)
        except RtvqError as error:
            raise RtvqError(f"{path} is not a usable preset: {error}") from error

    def save(self, file: str | os.PathLike[str] | io.BufferedIOBase) -> None:
        """Write a NumPy `.npz` archive with one array for each table."""
        tables: dict[str, Any] = {"version": VERSION, **self}
        np.savez_compressed(file, **tables)

    def to_bytes(self) -> bytes:
        """The tables end to end, compressed with zlib, as a `.rtvq` file holds them."""
        return self._packed

    @functools.cached_property
    def _packed(self) -> bytes:
        return zlib.compress(self._raw)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Preset":
        """The inverse of `to_bytes`."""
        unpacker = zlib.decompressobj()
        try:
            raw = io.BytesIO(unpacker.decompress(data, MAX_BYTES))
        except zlib.error as error:
            raise RtvqError(f"the preset is damaged ({error})") from error
        tables, entries = {}, 0
        for name, table in _TABLES.items():
            shape = [size or entries for size in table.shape]
            size = math.prod(shape) * np.dtype(table.dtype).itemsize
            if len(part := raw.read(size)) < size:
                raise RtvqError(f"the preset ends inside its table of {name}")
            tables[name] = np.frombuffer(part, table.dtype).reshape(shape)
            if name == "widths":
                entries = _count_entries(_checked(name, tables[name], 0))
        if raw.read(1) or unpacker.unused_data or not unpacker.eof:
            raise RtvqError("the preset does not end where its tables do")
        return cls(tables)

    @functools.cached_property
    def starts(self) -> NDArray[np.int64]:
        """The first codebook entry of each depth and stage."""
        sizes = _sizes(self["widths"])
        return np.cumsum(sizes).reshape(sizes.shape) - sizes

    def stages(self, depth: int) -> tuple[Stage, ...]:
        """The quantiser for vectors of `depth` bits."""
        spans = zip(self.starts[depth], _sizes(self["widths"][depth]), strict=True)
        return tuple(
            Stage(*(self[name][start : start + size].astype(np.float32) for name in _STAGE_TABLES))
            for start, size in spans
            if size
        )

    def with_stages(self, changes: Mapping[int, Sequence[Stage]]) -> "Preset":
        """A copy with other quantisers at some depths."""
        depths = range(layout.MAX_DEPTH + 1)
        return Preset({**self, **stage_tables([changes.get(d) or self.stages(d) for d in depths])})


def shipped_path() -> Path:
    """It is in the package once that is installed, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    return (package if (package / "presets").is_dir() else package.parent) / "presets/default.npz"


_STAGE_TABLES = ("codebooks", "scales", "turns")


def stage_tables(quantisers: Sequence[Sequence[Stage]]) -> dict[str, NDArray[Any]]:
    """The tables that hold one quantiser for each depth from 0 on."""
    widths = np.zeros(_TABLES["widths"].shape, np.uint8)
    for depth, stages in enumerate(quantisers):
        widths[depth, : len(stages)] = [len(stage.codebook).bit_length() for stage in stages]
    flat = [stage for stages in quantisers for stage in stages]
    scales = np.concatenate([stage.scales for stage in flat])
    return {
        "widths": widths,
        "codebooks": np.concatenate([stage.codebook for stage in flat]),
        # Each inner stage is symmetric, so a scale's sign only renames its codewords.
        "scales": np.abs(scales).clip(_TABLES["scales"].low, _TABLES["scales"].high),
        "turns": np.concatenate([stage.turns for stage in flat]),
    }


def _sizes(widths: NDArray[Any]) -> NDArray[np.int64]:
    return (1 << widths.astype(np.int64)) >> 1


def _count_entries(widths: NDArray[Any]) -> int:
    gaps = (widths[:, :-1] == 0) & (widths[:, 1:] > 0)
    if gaps.any() or (widths.sum(axis=1) != np.arange(len(widths))).any():
        raise RtvqError("the preset's stage widths must add up to each depth, with no gaps")
    if (entries := int(_sizes(widths).sum())) > layout.MAX_ENTRIES:
        raise RtvqError(f"the preset has {entries} entries; the limit is {layout.MAX_ENTRIES}")
    return entries


def _checked(name: str, values: ArrayLike, entries: int) -> NDArray[Any]:
    table, array = _TABLES[name], np.asarray(values)
    shape = tuple(size or entries for size in table.shape)
    if array.shape != shape or array.dtype.kind not in "fiu":
        raise RtvqError(
            f"the preset's {name} must be numbers of shape {shape}, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if not ((array >= table.low) & (array <= table.high)).all():
        raise RtvqError(f"the preset's {name} must be numbers from {table.low} to {table.high}")
    return np.frombuffer(array.astype(table.dtype).tobytes(), table.dtype).reshape(shape)
