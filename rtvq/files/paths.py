"""Opening what a user names: `-` is a standard stream, and no file is lost by accident."""

import contextlib
import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TextIO, TypeAlias, cast

from rtvq.errors import RtvqError

Name: TypeAlias = str | os.PathLike[str]
STANDARD = "-"

AUDIO_ENDINGS = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf"),
    *(".flac", ".wv", ".ape", ".tta", ".dsf", ".voc", ".sph", ".ogg", ".oga", ".opus", ".mp2"),
    *(".mp3", ".aac", ".m4a", ".m4b", ".ac3", ".amr", ".wma", ".mka", ".webm"),
}
KNOWN_ENDINGS = AUDIO_ENDINGS | {
    *(".rtvq", ".npz", ".raw", ".pcm", ".mp4", ".mov", ".mkv", ".avi", ".3gp"),
    *(".png", ".svg", ".pdf", ".jpg", ".zip", ".txt", ".json"),
}
_AUDIO_START = re.compile(
    rb"RIF[FX]|RF64|BW64|riff|FORM|caff|\.snd|fLaC|OggS|ID3|wvpk|\xff[\xe0-\xfe]|\x1aE\xdf|....ftyp",
    re.DOTALL,
)


class Kind(NamedTuple):
    """One of rtvq's own formats."""

    ending: str
    magic: bytes


CODED, PRESET = Kind(".rtvq", b"RTVQ"), Kind(".npz", b"PK")


def input_label(name: Name) -> str:
    """What a message calls an input."""
    return "standard input" if name == STANDARD else os.fspath(name)


def output_label(name: Name) -> str:
    """What a message calls an output."""
    return "standard output" if name == STANDARD else os.fspath(name)


def is_file(stream: io.IOBase) -> bool:
    """Whether it can really seek. On Windows a pipe claims to."""
    try:
        mode = os.fstat(stream.fileno()).st_mode
    except (OSError, AttributeError):  # it is not the system's, as a `BytesIO` is not
        return stream.seekable()
    return stream.seekable() and (stat.S_ISREG(mode) or stat.S_ISBLK(mode))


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
    name: Name,
    *,
    force: bool = False,
    inputs: Iterable[Name | None] = (),
    atomic: bool = True,
    kind: Kind | None = None,
) -> Iterator[io.BufferedWriter]:
    """A file, or standard output, to write bytes to.

    A file that exists is replaced only with `force`, and never if it is one of `inputs`. If
    `atomic`, the file gets its name when the `with` block ends well, and is removed otherwise.
    With a `kind`, neither the name nor a file that has it may be of another kind.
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
    if kind and name != STANDARD and holds_data:
        _check_kind(name, kind)
    if existing and holds_data and name != STANDARD and not force:
        raise exists_error(name)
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


def _check_kind(name: Name, kind: Kind) -> None:
    """`rtvq encode -f *.flac` names a recording as its output, so `force` is not enough."""
    for path in (Path(name), Path(os.path.realpath(name))):
        if path.suffix.lower() in KNOWN_ENDINGS - {kind.ending}:
            raise RtvqError(f"{name} would not hold what its name says; end it in {kind.ending}")
    with contextlib.suppress(FileNotFoundError), open(name, "rb") as file:
        start = file.read(12)
        is_ours = kind.magic.startswith(start[: len(kind.magic)])
        may_be_damaged = path.suffix.lower() == kind.ending and not _AUDIO_START.match(start)
        if not (is_ours or may_be_damaged):
            raise RtvqError(f"{name} is not a {kind.ending} file, so it is not replaced")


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
            raise exists_error(name)
        partial.replace(final)
    except BaseException as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError) and error.filename == str(partial):
            error.filename = os.fspath(name)
        raise


def exists_error(name: Name) -> RtvqError:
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
