"""Describe a .rtvq file, and check it for damage.

If it is damaged, the exit status is 3.
"""

import argparse
import json

from rtvq.cli import options
from rtvq.cli.coded import open_reader
from rtvq.cli.exits import report_damage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_coded_input(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from rtvq.codec.format import VERSION

    with open_reader(args) as reader:
        payload = sum(len(frames.payload) for frames in reader.frames())
    fmt, size, damage = reader.format, reader.bytes_read, reader.damage
    seconds = reader.length / fmt.sample_rate
    if args.json:
        facts = {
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
        }
        print(json.dumps(facts))
    else:
        delay = 1000 * fmt.frame_samples / fmt.sample_rate
        rows = {
            "Format": f"rtvq version {VERSION}",
            "Sample rate": f"{fmt.sample_rate} Hz",
            "Channels": fmt.channels,
            "Length": f"{seconds:.3f} s ({reader.length} samples)",
            "Source": reader.depth,
            "Bit rate": f"{fmt.bitrate / 1000:g} kbit/s",
            "Frame": f"{fmt.frame_samples} samples ({delay:.2f} ms) in {fmt.frame_bytes} bytes",
            "Preset": fmt.preset.digest.hex(),
            "Size": f"{size} bytes, of which {payload} are frames",
            "Condition": "damaged" if damage else "intact",
        }
        print(*(f"{name:<13}{value}" for name, value in rows.items()), sep="\n")
    return report_damage(args.input, reader.damage)
