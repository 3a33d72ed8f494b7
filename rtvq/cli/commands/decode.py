"""Decode .rtvq files to audio files, with their tags.

The output's ending picks its format. From a damaged file, every intact part is recovered in its
place, and the exit status is 3. Of many files, it skips those that are done.
"""

import argparse
import functools
import os
from typing import TYPE_CHECKING

from rtvq.cli import batch, jobs, options
from rtvq.cli.coded import ENDINGS, open_reader
from rtvq.cli.exits import report_damage, say
from rtvq.errors import RtvqError

if TYPE_CHECKING:
    from rtvq.files.reader import ContainerReader

_DEPTHS = {"8": "INT8", "16": "INT16", "24": "INT24", "32": "INT32", "float": "FLOAT32"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    jobs.add_paths(parser, ".rtvq files", ".wav")
    parser.add_argument(
        "--format", metavar="ENDING", help="of outputs that are not named, such as flac"
    )
    options.add_part(parser)
    parser.add_argument(
        "--depth", choices=list(_DEPTHS), help="bits in a sample (default: as in the source)"
    )
    options.add_spare_preset(parser)
    options.add_force(parser)


def run(args: argparse.Namespace) -> int:
    from rtvq.files.audio_out import FORMATS

    ending = "." + (args.format or "wav").lower().lstrip(".")
    if ending not in FORMATS:
        raise RtvqError(f"--format must be one of {', '.join(FORMATS)}, not {args.format}")
    plan = jobs.for_writing(args, ENDINGS, ending)
    if plan.is_batch:
        from rtvq.files import coding  # noqa: F401  threads would race to load it
    elif args.format and (os.path.splitext(plan.jobs[0].output)[1].lower() or ".wav") != ending:
        raise RtvqError(f"the output's name picks its format: end it in {ending}, or drop --format")
    return batch.run(plan, functools.partial(_decode, args, plan.is_batch), "decoded")


def _decode(
    args: argparse.Namespace, is_batch: bool, job: jobs.Job, report: batch.Report
) -> batch.Result:
    from rtvq.files.audio_out import lost_metadata_note, write_audio
    from rtvq.files.depth import Depth
    from rtvq.files.lengths import to_samples

    with open_reader(job.input, args.preset) as reader:
        if is_batch and batch.is_made(job, args.force, lambda: _mismatch(args, job, reader)):
            return batch.Result(report_damage(job.input, reader.damage), was_done=True)
        fmt, depth = reader.format, Depth[_DEPTHS[args.depth]] if args.depth else reader.depth
        metadata = reader.read_metadata().from_sample(to_samples(args.start, fmt.sample_rate))
        with write_audio(
            job.output,
            fmt.sample_rate,
            fmt.channels,
            depth,
            force=args.force,
            inputs=(job.input, args.preset),
            metadata=metadata,
        ) as write:
            from rtvq.files.coding import decode_blocks  # a mistake is reported before Numba loads

            for block in decode_blocks(reader, args.start, args.duration):
                write(block)
                report(reader.share_read)
    if note := lost_metadata_note(job.output, metadata):
        say(note)
    return batch.Result(report_damage(job.input, reader.damage, job.output))


def _mismatch(args: argparse.Namespace, job: jobs.Job, reader: "ContainerReader") -> str | None:
    """How the output that exists differs from what this run would write, if it does."""
    from rtvq.files import likeness
    from rtvq.files.audio_in import read_audio
    from rtvq.files.coding import span_of

    if batch.is_older(job):
        return "is older than its input, so it may be the original"
    for _ in reader.frames():  # to learn its length
        pass
    first, stop = span_of(reader, args.start, args.duration)
    rate, length = reader.format.sample_rate, min(stop, reader.length) - first
    with read_audio(job.output) as audio:
        is_alike = likeness.is_alike(audio.blocks(likeness.BLOCK), job.input, first, rate)
        if not (is_alike and audio.sample_rate == rate and audio.has_length(length)):
            return "holds other audio"
    return None
