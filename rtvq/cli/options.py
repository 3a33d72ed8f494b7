"""The options that several commands share."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from rtvq.codec.core.layout import DEFAULT_CHANNEL_BYTES, FRAME
from rtvq.codec.encode.effort import EFFORTS
from rtvq.errors import RtvqError
from rtvq.files.paths import STANDARD

if TYPE_CHECKING:
    from rtvq.codec.format import Format


def add_codec_options(
    parser: argparse.ArgumentParser, default: str = "3 bits a sample, which is 144"
) -> None:
    """`--bitrate`, `--effort` and `--preset`, for a command that encodes."""
    parser.add_argument(
        "--bitrate",
        type=number,
        metavar="KBPS",
        help="kbit/s for all channels together, from 1 to 6 bits a sample "
        f"(default: {default} for each channel at 48 kHz)",
    )
    parser.add_argument(
        "--effort",
        choices=list(EFFORTS),
        default="default",
        help="how hard the encoder searches; any decoder reads the result",
    )
    parser.add_argument("--preset", metavar="FILE", help="tables made by `rtvq train`")


def add_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--filter",
        action="append",
        default=[],
        dest="filters",
        metavar="NAME:ARGS",
        help="before the encoder, and in the order given: gain:DB, highpass:HZ, lowpass:HZ, "
        "peak:HZ,DB,Q, lowshelf:HZ,DB, highshelf:HZ,DB, gate:DB or compressor:DB,RATIO",
    )


def add_coded_input(parser: argparse.ArgumentParser) -> None:
    """`input` and `--preset`, for a command that reads a `.rtvq` file."""
    parser.add_argument("input", help="a .rtvq file, or - for standard input")
    parser.add_argument(
        "--preset", metavar="FILE", help="the file's preset; needed only if its copy is damaged"
    )


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--force", action="store_true", help="replace an output that exists")


def format_from(
    args: argparse.Namespace,
    sample_rate: int,
    channels: int,
    channel_bytes: int = DEFAULT_CHANNEL_BYTES,
) -> "Format":
    """The format that the options of `add_codec_options` ask for."""
    from rtvq.codec.format import Format

    usual = 8 * channel_bytes * channels * sample_rate / FRAME
    bitrate = usual if args.bitrate is None else round(args.bitrate * 1000, 6)
    return Format(sample_rate, channels, bitrate, args.preset)


def output_name(args: argparse.Namespace, suffix: str) -> str:
    """`args.output`, or else the input's name with another ending. A pipe goes on to a pipe."""
    if args.output == "":
        raise RtvqError("the output's name is empty")
    if args.output is not None:
        return str(args.output)
    return STANDARD if args.input == STANDARD else str(Path(args.input).with_suffix(suffix))


def number(text: str) -> float:
    """An argparse type: a finite number, 0 or more."""
    if not 0 <= (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number from 0 up, not {text}")
    return value
