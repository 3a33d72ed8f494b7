"""Opening what a user names: `-` is a standard stream, and no file is lost by accident."""

import contextlib
import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO, TypeAlias, cast

from rtvq.errors import RtvqError

Name: TypeAlias = str | os.PathLike[str]
STANDARD = "-"


def input_label(name: Name) -> str:
    """What a message calls an input."""
    return "standard input" if name == STANDARD else os.fspath(name)


def output_label(name: Name) -> str:
    """What a message calls an output."""
    return "standard output" if name == STANDARD else os.fspath(name)


@contextlib.contextmanager
def open_input(name: Name) -> Iterator[io.BufferedReader]:
    """A file, or standard input, to read bytes from."""
    source = _descriptor(sys.stdin, "standard input") if name == STANDARD else name
    with open(source, "rb", closefd=name != STANDARD) as stream:
        if stream.isatty():
            raise RtvqError(f"{input_label(name)} is a terminal; name a file, or pipe one in")
        yield stream


@contextlib.contextmanager
def open_output(
    name: Name, *, force: bool = False, inputs: Iterable[Name | None] = (), atomic: bool = True
) -> Iterator[io.BufferedWriter]:
    """A file, or standard output, to write bytes to.

    A file that exists is replaced only with `force`, and never if it is one of `inputs`. If
    `atomic`, the file gets its name when the `with` block ends well, and is removed otherwise.
    """
    label = output_label(name)
    existing = _status(name, sys.stdout)
    mode = existing.st_mode if existing else stat.S_IFREG
    if stat.S_ISDIR(mode):
        raise RtvqError(f"{label} is a folder; name a file")
    holds_data = stat.S_ISREG(mode) or stat.S_ISBLK(mode)
    if existing and holds_data:
        sources = (_status(source, sys.stdin) for source in inputs if source is not None)
        if any(source and os.path.samestat(source, existing) for source in sources):
            raise RtvqError(f"{label} is also an input; name another output")
        if name != STANDARD and not force:
            raise _exists(name)
    try:
        if name != STANDARD and atomic and stat.S_ISREG(mode):
            with _replacing(name, force, existing) as stream:
                yield stream
        else:
            target = _descriptor(sys.stdout, label) if name == STANDARD else name
            with open(target, "wb", closefd=name != STANDARD) as stream:
                if stream.isatty():
                    raise RtvqError(f"{label} is a terminal; name a file, or add a pipe")
                yield stream
    except OSError as error:
        error.filename = error.filename or label  # a failed write names no file
        raise


@contextlib.contextmanager
def _replacing(
    name: Name, force: bool, existing: os.stat_result | None
) -> Iterator[io.BufferedWriter]:
    final = Path(os.path.realpath(name))  # write through a link, as `open` does
    partial = final.with_name(f".{final.name[:40]}.{os.urandom(4).hex()}.part")
    try:
        with open(partial, "xb") as stream:
            if existing:
                partial.chmod(stat.S_IMODE(existing.st_mode))
            yield stream
        if not force and final.exists():
            raise _exists(name)
        partial.replace(final)
    except BaseException as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError) and error.filename == str(partial):
            error.filename = os.fspath(name)
        raise


def _exists(name: Name) -> RtvqError:
    return RtvqError(f"{name} exists; add --force to replace it")


def _descriptor(standard: TextIO, label: str) -> int:
    if cast(TextIO | None, standard) is None:
        raise RtvqError(f"{label} is closed")
    return standard.fileno()


def _status(name: Name, standard: TextIO) -> os.stat_result | None:
    try:
        return os.stat(_descriptor(standard, "a standard stream") if name == STANDARD else name)
    except FileNotFoundError:
        return None
