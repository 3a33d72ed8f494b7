"""The options that several commands share."""

import argparse
import math
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from rtvq.cli.exits import say
from rtvq.codec.core.layout import DEFAULT_CHANNEL_BYTES, FRAME
from rtvq.codec.encode.effort import EFFORTS
from rtvq.errors import RtvqError
from rtvq.files.paths import STANDARD

if TYPE_CHECKING:
    from rtvq.codec.format import Format


def add_codec_options(
    parser: argparse.ArgumentParser, channel_bytes: int = DEFAULT_CHANNEL_BYTES
) -> None:
    """`--bitrate`, `--effort` and `--preset`, for a command that encodes."""
    bits = 8 * channel_bytes / FRAME
    parser.add_argument(
        "--bitrate",
        type=number,
        metavar="KBPS",
        help="kbit/s for all channels together, from 1 to 6 bits a sample "
        f"(default: {bits:g} bits a sample, which is {48 * bits:g} for each channel at 48 kHz)",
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


def add_coded_inputs(parser: argparse.ArgumentParser) -> None:
    """`inputs` and `--preset`, for a command that only reads `.rtvq` files."""
    parser.add_argument(
        "inputs", nargs="+", metavar="PATH", help=".rtvq files and folders, or - for standard input"
    )
    add_spare_preset(parser)


def add_spare_preset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--preset", metavar="FILE", help="the file's preset; needed only if its copy is damaged"
    )


def add_part(parser: argparse.ArgumentParser, duration: float | None = None) -> None:
    """`--start` and `--duration`."""
    usual = "the rest" if duration is None else f"{duration:g}"
    parser.add_argument("--start", type=number, default=0, metavar="SECONDS", help="where to begin")
    parser.add_argument(
        "--duration",
        type=number,
        default=duration,
        metavar="SECONDS",
        help=f"how much (default: {usual})",
    )


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--force", action="store_true", help="replace an output that exists")


def format_from(
    args: argparse.Namespace,
    sample_rate: int,
    channels: int,
    channel_bytes: int = DEFAULT_CHANNEL_BYTES,
    tell: Callable[[str], None] = say,
) -> "Format":
    """The format that the options of `add_codec_options` ask for. `tell` reports rounding."""
    from rtvq.codec.format import Format

    step = 8 * sample_rate / FRAME  # bit/s, for one byte in each frame
    usual = channel_bytes * channels * step
    bitrate = usual if args.bitrate is None else round(args.bitrate * 1000, 6)
    fmt = Format(sample_rate, channels, bitrate, args.preset)
    if fmt.bitrate < bitrate - 0.5:
        tell(
            f"using {fmt.bitrate / 1000:g} kbit/s, not {args.bitrate:g}: at {sample_rate} Hz, "
            f"rates come in steps of {step / 1000:g}"
        )
    return fmt


def output_name(source: str, output: str | None, suffix: str) -> str:
    """`output`, or else the source's name with another ending. A pipe goes on to a pipe."""
    if output == "":
        raise RtvqError("the output's name is empty")
    if output is not None:
        return output
    return STANDARD if source == STANDARD else os.path.splitext(source)[0] + suffix


def number(text: str) -> float:
    """An argparse type: a finite number, 0 or more."""
    if not 0 <= (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number from 0 up, not {text}")
    return value
