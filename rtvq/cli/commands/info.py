"""Describe .rtvq files, and check them for damage.

If one is damaged, the exit status is 3.
"""

import argparse
import functools
import json

from rtvq.cli import batch, jobs, options
from rtvq.cli.coded import ENDINGS, open_reader
from rtvq.cli.exits import printable, report_damage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_coded_inputs(parser)
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each file")


def run(args: argparse.Namespace) -> int:
    from rtvq.files import reader  # noqa: F401  threads would race to load it

    plan = jobs.for_reading(args.inputs, ENDINGS)
    return batch.run(plan, functools.partial(_describe, args, plan.is_batch), "read")


def _describe(
    args: argparse.Namespace, is_batch: bool, job: jobs.Job, report: batch.Report
) -> batch.Result:
    from rtvq.codec.format import VERSION

    with open_reader(job.input, args.preset) as reader:
        metadata, payload = reader.read_metadata(), 0
        for frames in reader.frames():
            payload += len(frames.payload)
            report(reader.share_read)
    fmt, size, damage = reader.format, reader.bytes_read, reader.damage
    seconds = reader.length / fmt.sample_rate
    if args.json:
        facts = {
            "file": job.input,
            "version": VERSION,
            "sample_rate": fmt.sample_rate,
            "channels": fmt.channels,
            "samples": reader.length,
            "seconds": seconds,
            "source_bits": reader.depth.bits,
            "source_is_float": reader.depth.is_float,
            "bitrate": fmt.bitrate,
            "frame_samples": fmt.frame_samples,
            "frame_bytes": fmt.frame_bytes,
            "preset": fmt.preset.digest.hex(),
            "bytes": size,
            "payload_bytes": payload,
            "damage": str(damage) or None,
            "gaps": [[gap.start, gap.stop] for gap in damage.gaps],
            "tags": metadata.tags,
            "layout": metadata.layout or None,
            "time_reference": metadata.time_reference,
        }
        text = json.dumps(facts)
    else:
        delay = 1000 * fmt.frame_samples / fmt.sample_rate
        rows = {
            "File": job.input if is_batch else None,
            "Format": f"rtvq version {VERSION}",
            "Sample rate": f"{fmt.sample_rate} Hz",
            "Channels": fmt.channels,
            "Layout": " ".join(metadata.layout) or None,
            "Starts at": _clock(metadata.time_reference, fmt.sample_rate),
            "Length": f"{seconds:.3f} s ({reader.length} samples)",
            "Source": reader.depth,
            "Bit rate": f"{fmt.bitrate / 1000:g} kbit/s",
            "Frame": f"{fmt.frame_samples} samples ({delay:.2f} ms) in {fmt.frame_bytes} bytes",
            "Preset": fmt.preset.digest.hex(),
            "Size": f"{size} bytes, of which {payload} are frames",
            "Condition": "damaged" if damage else "intact",
        }
        lines = [f"{name:<13}{value}" for name, value in rows.items() if value is not None]
        lines += [f"{'Tag':<13}{name}: {value}" for name, value in metadata.tags.items()]
        text = "\n".join(map(printable, lines)) + "\n" * is_batch
    return batch.Result(report_damage(job.input, damage), text)


def _clock(samples: int | None, sample_rate: int) -> str | None:
    if samples is None:
        return None
    minutes, thousandths = divmod(1000 * samples // sample_rate, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{thousandths / 1000:06.3f} (sample {samples})"
