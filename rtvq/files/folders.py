"""The files in a folder's tree."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path


def walk(folder: str, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """In order. Hidden names are passed over, and so is a folder that links have led to before."""
    seen = set()
    for root, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(root)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(root, name) for name in sorted(files) if not name.startswith("."))


def is_among(path: Path, endings: Collection[str]) -> bool:
    """A broken link counts, so that it is reported. A pipe does not, as it might never end."""
    return path.suffix.lower() in endings and (path.is_file() or not path.exists())


def find(name: str, endings: Collection[str]) -> list[str]:
    """That file, or the files with such an ending anywhere in that folder."""
    if not os.path.isdir(name):
        return [name]
    return [str(path) for path in walk(name, _raise) if is_among(path, endings)]


def _raise(error: OSError) -> None:
    raise error
