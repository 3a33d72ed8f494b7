"""From the files and folders on a command line to the inputs and outputs that they mean."""

import argparse
import os
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from rtvq.cli import options
from rtvq.cli.exits import describe
from rtvq.errors import RtvqError
from rtvq.files import folders
from rtvq.files.paths import STANDARD


class Job(NamedTuple):
    input: str
    output: str = ""
    fault: str = ""  # why it cannot be done


class Plan(NamedTuple):
    jobs: list[Job]
    is_batch: bool  # or else it is one file, whose errors end the command
    passed_over: int = 0  # files in the folders that have other endings


def add_paths(parser: argparse.ArgumentParser, inputs: str, ending: str) -> None:
    """`inputs`, of which the second may be the output, and `--output-dir`."""
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="PATH",
        help=f"{inputs} and folders of them; or one, and then its output. - is a pipe "
        f"(default output: the input's name with {ending})",
    )
    parser.add_argument(
        "--output-dir", metavar="DIR", help="put the outputs there, and mirror each folder's tree"
    )


def for_reading(names: list[str], endings: Collection[str]) -> Plan:
    """For a command that writes no files."""
    if len(names) == 1 and not os.path.isdir(names[0]):
        return Plan([Job(names[0])], False)
    return _batch(names, endings)


def _batch(names: list[str], endings: Collection[str]) -> Plan:
    if STANDARD in names:
        raise RtvqError("standard input goes alone: with no other input, and no --output-dir")
    jobs: dict[str, Job] = {}
    passed_over = 0
    for name in names:
        found = (
            list(_inside(name, endings)) if os.path.isdir(name) else [Job(name, Path(name).name)]
        )
        passed_over += sum(job is None for job in found)
        for job in filter(None, found):
            jobs.setdefault(os.path.abspath(job.input), job)
    return Plan(list(jobs.values()), True, passed_over)


def for_writing(args: argparse.Namespace, endings: Collection[str], ending: str) -> Plan:
    """Of two names, the second is the output, unless it is a folder or a file like the inputs."""
    names, folder = args.inputs, args.output_dir
    first, last = names[0], names[-1]
    if folder is None and len(names) <= 2:
        if len(names) == 2 and not _is_second_input(first, last, endings):
            if os.path.isdir(first) or os.path.isdir(last):
                raise RtvqError(f"to put outputs in the folder {last}, give it as --output-dir")
            return Plan([Job(first, options.output_name(first, last, ending))], False)
        if len(names) == 1 and not os.path.isdir(first):
            return Plan([Job(first, options.output_name(first, None, ending))], False)
    if folder is not None and (
        not folder or (os.path.exists(folder) and not os.path.isdir(folder))
    ):
        raise RtvqError(f"--output-dir must name a folder, not {folder!r}")
    plan = _batch(names, endings)
    places = [Path(job.input) if folder is None else Path(folder, job.output) for job in plan.jobs]
    return plan._replace(jobs=list(_with_outputs(plan.jobs, places, ending)))


def _is_second_input(first: str, last: str, endings: Collection[str]) -> bool:
    """Not if it is the first under another name, or the folder that the first is in."""
    source, other = (Path(os.path.realpath(name)) for name in (first, last))
    if STANDARD in (first, last) or source.is_relative_to(other):
        return False
    if other.is_dir():
        return any(job and not job.fault for job in _inside(last, endings))
    return other.is_file() and Path(last).suffix.lower() in endings


def _inside(folder: str, endings: Collection[str]) -> Iterator[Job | None]:
    """Each output is the input's place in the folder. None is a file with another ending."""
    errors: list[OSError] = []
    is_empty = True
    for path in folders.walk(folder, errors.append):
        if folders.is_among(path, endings):
            is_empty = False
            yield Job(str(path), str(path.relative_to(folder)))
        else:
            yield None
    yield from (Job(str(error.filename), fault=describe(error)) for error in errors)
    if is_empty and not errors:
        kind = next(iter(endings)) if len(endings) == 1 else "audio"
        yield Job(folder, fault=f"there are no {kind} files in {folder}")


def _with_outputs(jobs: list[Job], places: list[Path], ending: str) -> Iterator[Job]:
    """`take.wav` and `take.flac` keep their endings. No two outputs ever share a name."""
    stems = Counter(os.path.splitext(name)[0] for name in set(map(_key, places)))
    owners: dict[str, str] = {}
    for job, place in zip(jobs, places, strict=True):
        is_shared = stems[os.path.splitext(_key(place))[0]] > 1
        output = place.parent / ((place.name if is_shared else place.stem) + ending)
        if not job.fault and (owner := owners.setdefault(_key(output), job.input)) != job.input:
            yield job._replace(fault=f"{job.input}: {output} is already the output for {owner}")
        else:
            yield job._replace(output=str(output))


def _key(path: Path) -> str:
    """Some disks ignore case."""
    return os.path.abspath(path).casefold()
