"""The options that the commands which run the loop share."""

import argparse

from rtvq.cli import options
from rtvq.stream.drivers.devices import Direction
from rtvq.stream.options import LISTENS


def add_filter_options(parser: argparse.ArgumentParser) -> None:
    """`--listen` and `--loss`."""
    parser.add_argument(
        "--listen",
        choices=LISTENS,
        default="decoded",
        help="what comes out: the codec's output (the default), its input, what the predictor "
        "leaves for the packets to carry, or the input less the output",
    )
    parser.add_argument(
        "--loss",
        type=options.number,
        default=0.0,
        metavar="PERCENT",
        help="drop this share of the packets, at random, before the decoder",
    )


def add_device_options(parser: argparse.ArgumentParser, *directions: Direction) -> None:
    """`--input` or `--output` or both, and `--period`."""
    for direction in directions:
        parser.add_argument(
            f"--{direction}",
            metavar="DEVICE",
            help="a number from `rtvq devices`, or a part of a name",
        )
    parser.add_argument(
        "--period", type=int, metavar="SAMPLES", help="in a callback (default: the driver's choice)"
    )


def add_shape_options(parser: argparse.ArgumentParser, default_channels: str) -> None:
    """`--channels` and `--rate`, for a command whose input is a device."""
    parser.add_argument(
        "--channels", type=int, metavar="N", help=f"to code (default: {default_channels})"
    )
    parser.add_argument("--rate", type=int, metavar="HZ", help="(default: the device's own)")
