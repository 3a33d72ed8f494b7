"""Machine code on disk, between runs.

Numba's own cache misses an edit to a kernel in another file, runs a damaged file, cannot be read
from a folder that is not writable, and knows no baseline processors. So this one takes its place,
through the private `_cache`, `_reduce` and `_rebuild`.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba import config
from numba.core import compiler, registry, serialize

from rtvq.native.processors import runnable_baselines

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(r"^(?:from|import) (rtvq\b|\.+)([\w.]*)(?: import (\([^)]*\)|.*))?", re.M)
_SEAL_BYTES = 32


def folders() -> list[Path]:
    """Where code is looked for, in order."""
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(named, "rtvq")]
    from platformdirs import user_cache_path

    return [_PACKAGE / "__pycache__", user_cache_path("rtvq") / _digest(sys.executable)]


def writable_folder() -> Path | None:
    """A frozen app's own folder may be gone by its next run, so it is only read."""
    for folder in folders()[-1:] if getattr(sys, "frozen", False) else folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


@functools.cache
def announce() -> None:
    logging.getLogger("rtvq").warning("rtvq: compiling for this processor; later runs skip this")


class Cache:
    """One function's code: a file for each signature and processor, sealed by a digest."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = sys.modules[function.__module__], function.__name__

    def _file_name(self, signature: Any, processor: tuple[str, ...]) -> str:
        arguments = tuple(getattr(signature, "args", signature))
        key = arguments, processor, config.BOUNDSCHECK, sys.implementation.cache_tag
        return f"{self._module.__name__}.{self._name}.{_digest(str(key))}.nbc"

    def _seal(self, code: bytes) -> bytes:
        source = source_digest(Path(self._module.__file__ or ""))
        return hashlib.sha256(f"{numba.__version__} {source}".encode() + code).digest()

    def find(self, signature: Any) -> bytes | None:
        """Code for this processor, or else for a baseline that it can run."""
        own = _processor()
        baselines = [] if config.CPU_NAME else runnable_baselines(own[2])
        for processor in (own, *((own[0], name, "") for name in baselines)):
            for folder in folders():
                with contextlib.suppress(OSError):
                    stored = (folder / self._file_name(signature, processor)).read_bytes()
                    if stored[:_SEAL_BYTES] == self._seal(stored[_SEAL_BYTES:]):
                        return stored[_SEAL_BYTES:]
        return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        if code := self.find(signature):
            return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Two processes that save at once give the same name, atomically."""
        code = serialize.dumps(result._reduce())
        if folder := writable_folder():
            path = folder / self._file_name(signature, _processor())
            draft = path.with_suffix(f".{os.getpid()}")
            with contextlib.suppress(OSError):  # a full disk costs time, not the result
                try:
                    draft.write_bytes(self._seal(code) + code)
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)


def _processor() -> tuple[str, str, str]:
    """What Numba compiles for, after all its settings: (triple, name, features). It is private."""
    triple, name, features = registry.cpu_target.target_context.codegen().magic_tuple()
    return triple, name, features


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]


@functools.cache
def source_digest(module: Path) -> str:
    """A digest of a module and of all that it imports from rtvq, however indirectly."""
    sources: dict[Path, str] = {}
    waiting = [module]
    while waiting:
        path = waiting.pop()
        if path in sources or not path.is_file():
            continue
        sources[path] = path.read_text(encoding="utf-8")
        for root, origin, names in _IMPORT.findall(sources[path]):
            top = _PACKAGE if root == "rtvq" else path.parents[len(root) - 1]
            base = top.joinpath(*origin.split("."))
            inside = re.findall(r"\w+", names) if base.is_dir() else []
            for found in (base, *(base / name for name in inside)):
                waiting += [found / "__init__.py", found.with_suffix(".py")]
    return hashlib.sha256("".join(sources.values()).encode()).hexdigest()
