"""Encode audio files as .rtvq files.

It reads WAV, FLAC, AIFF, Ogg, MP3, M4A and more, with their tags. If some of the audio is missing,
it encodes the rest, and the exit status is 3. Of many files, it skips those that are done.
"""

import argparse
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from rtvq.cli import batch, jobs, options
from rtvq.cli.coded import open_reader
from rtvq.cli.exits import report_damage, say, without_repeats
from rtvq.codec.core.layout import MAX_SAMPLE_RATE
from rtvq.files.paths import AUDIO_ENDINGS, CODED, input_label, open_output

if TYPE_CHECKING:
    from rtvq.codec.format import Format
    from rtvq.files.audio_in import AudioInput
    from rtvq.filters import Chain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    jobs.add_paths(parser, "audio files", CODED.ending)
    options.add_codec_options(parser)
    options.add_filters(parser)
    options.add_force(parser)


def run(args: argparse.Namespace) -> int:
    plan = jobs.for_writing(args, AUDIO_ENDINGS, CODED.ending)
    if plan.is_batch:  # a wrong option is one error, and not one for each file
        from rtvq.codec.format import Format
        from rtvq.files import audio_in, coding  # noqa: F401  threads would race to load them

        Format(preset=args.preset)
        _filters(args, Format(MAX_SAMPLE_RATE))  # which suits a filter at any frequency
    work = functools.partial(_encode, args, plan.is_batch, without_repeats(say))
    return batch.run(plan, work, "encoded")


def _encode(
    args: argparse.Namespace,
    is_batch: bool,
    say_once: Callable[[str], None],
    job: jobs.Job,
    report: batch.Report,
) -> batch.Result:
    from rtvq.files.audio_in import read_audio

    with read_audio(job.input) as audio:
        fmt = options.format_from(args, audio.sample_rate, audio.channels, tell=say_once)
        if is_batch and batch.is_made(job, args.force, lambda: _mismatch(args, job, audio, fmt)):
            return batch.Result(report_damage(job.input, audio.damage), was_done=True)
        inputs = job.input, args.preset
        with open_output(job.output, force=args.force, inputs=inputs, kind=CODED) as stream:
            from rtvq.codec.encoder import Encoder  # a mistake is reported before Numba loads
            from rtvq.files.coding import cleaning_note, encode_blocks

            encoder, chain = Encoder(fmt, args.effort), _filters(args, fmt)
            overlap = audio.is_compressed and not is_batch
            blocks = _counted(audio, report)
            encode_blocks(blocks, encoder, stream, audio.depth, overlap, chain, audio.metadata)
    label = input_label(job.input)
    if cleaned := encoder.cleaned_samples + (chain.cleaned_samples if chain else 0):
        say(f"{label}: {cleaning_note(cleaned)}")
    if names := audio.oversized_tags:
        say(f"{label}: {len(names)} tag(s) did not fit in 64 KiB, such as {names[0][:40]}")
    return batch.Result(report_damage(job.input, audio.damage, job.output))


def _filters(args: argparse.Namespace, fmt: "Format") -> "Chain | None":
    if not args.filters:
        return None
    from rtvq.filters import Chain

    return Chain(args.filters, fmt.sample_rate, fmt.channels)


def _counted(audio: "AudioInput", report: Callable[[float], None]) -> Iterator[Any]:
    done = 0
    for block in audio.runs():
        yield block
        done += len(block)
        report(done / audio.length if audio.length else 0)


def _mismatch(
    args: argparse.Namespace, job: jobs.Job, audio: "AudioInput", fmt: "Format"
) -> str | None:
    """How the output that exists differs from what this run would write, if it does.

    People delete what has been archived, so a name and a date alone are not enough.
    """
    from rtvq.files import likeness

    if batch.is_older(job):
        return "is older than its input"
    with open_reader(job.output, None) as reader:
        metadata = reader.read_metadata()
        for _ in reader.frames():  # to learn its length and its damage
            pass
    if reader.damage:
        return "is damaged"
    if reader.format != fmt:
        return "has another rate or preset, or other channels"
    chain, blocks = _filters(args, fmt), audio.blocks(likeness.BLOCK)
    is_alike = likeness.is_alike(
        map(chain, blocks) if chain else blocks, job.output, 0, fmt.sample_rate
    )
    if not (is_alike and audio.has_length(reader.length)):
        return "holds other audio"
    return "has other tags" if metadata and metadata != audio.metadata else None
