"""Compiling on another core. Numba holds the GIL, so that takes a process, which fills the cache.

As a program, this compiles the modules that are named, and prints each name when it is done.
"""

import contextlib
import functools
import importlib
import logging
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rtvq.native.cache import writable_folder
from rtvq.native.compile import UNITS


def can_start() -> bool:
    """In a frozen app, or one that embeds Python, the executable is something else."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    return is_python and not getattr(sys, "frozen", False)


@contextlib.contextmanager
def started(modules: Sequence[str], settings: Mapping[str, str]) -> Iterator[subprocess.Popen[str]]:
    """A helper, with more `settings` in its environment. It does not outlast the block."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *modules],
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            **settings,
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@functools.cache  # or each new loop would read and check the cached code again
def compile_apart(here: tuple[str, ...], there: tuple[str, ...]) -> None:
    """If both lists of modules have yet to be compiled, do so side by side."""
    if _is_missing(here) and _is_missing(there) and can_start() and writable_folder():
        with contextlib.suppress(OSError), started(there, {}) as helper:
            for module in here:
                load(module)
            helper.communicate()  # whatever it failed to do is done at first use


def load(module: str) -> None:
    importlib.import_module(module)
    for unit in UNITS.get(module, ()):
        unit.load()


def _is_missing(modules: Sequence[str]) -> bool:
    return not all(unit.is_cached for module in modules for unit in UNITS[module])


if __name__ == "__main__":
    import gc

    gc.disable()  # compiling makes many objects and little garbage
    logging.disable()
    for name in sys.argv[1:]:
        load(name)
        if _is_missing([name]):
            sys.exit(f"the code of {name} could not be saved; is the disk full?")
        print(name, flush=True)
    os._exit(0)  # taking Numba's objects apart would take a third of a second
