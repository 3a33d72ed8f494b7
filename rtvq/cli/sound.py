"""The options that the commands which run the loop share."""

import argparse
from typing import Any

from rtvq.cli import options
from rtvq.stream.drivers.devices import Direction
from rtvq.stream.options import LISTENS


def add_listening_options(parser: argparse.ArgumentParser) -> None:
    """`--listen` and `--loss`."""
    parser.add_argument(
        "--listen",
        choices=LISTENS,
        default="decoded",
        help="what comes out: the codec's output (the default), its input, what the predictor "
        "leaves for the packets to carry, or the input less the output",
    )
    add_loss(parser)


def add_loss(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--loss",
        type=options.number,
        default=0.0,
        metavar="PERCENT",
        help="drop this share of the packets, at random, before the decoder",
    )


def add_device_options(parser: argparse.ArgumentParser, *directions: Direction) -> None:
    """`--input` or `--output` or both, `--period` and `--exclusive`."""
    for direction in directions:
        parser.add_argument(
            f"--{direction}",
            metavar="DEVICE",
            help="a number from `rtvq devices`, or a part of a name",
        )
    parser.add_argument(
        "--period", type=int, metavar="SAMPLES", help="in a callback (default: the driver's choice)"
    )
    parser.add_argument(
        "--exclusive", action="store_true", help="on Windows, bypass the system's mixer (untested)"
    )


def add_routing_options(parser: argparse.ArgumentParser, *directions: Direction) -> None:
    """`--input-channels` or `--output-channels` or both, and `--volume`."""
    for direction in directions:
        parser.add_argument(
            f"--{direction}-channels",
            type=_channel_list,
            metavar="N,N",
            help=f"which of the device's {direction}s to use, from 1 (default: the first)",
        )
    parser.add_argument(
        "--volume", type=float, default=0.0, metavar="DB", help="of the output (default: 0)"
    )


def add_name(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", help="of the JACK client (default: PortAudio)")


def add_shape_options(parser: argparse.ArgumentParser, default_channels: str) -> None:
    """`--channels` and `--rate`, for a command whose input is a device."""
    parser.add_argument(
        "--channels", type=int, metavar="N", help=f"to code (default: {default_channels})"
    )
    parser.add_argument(
        "--rate", type=int, metavar="HZ", help="(default: 48000 if the device takes it)"
    )


def add_seconds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds", type=options.number, metavar="N", help="stop after this much audio"
    )


def device_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `Live` or `Link`, from whichever of these options the command has."""
    names = "input", "output", "input_channels", "output_channels", "period", "exclusive", "name"
    return {name: getattr(args, name) for name in names if name in args} | {
        "volume_db": args.volume
    }


def captured_shape(args: argparse.Namespace, capture: bool, playback: bool) -> tuple[int, int]:
    """The sample rate and the number of channels that the options and the devices make."""
    from rtvq.stream.drivers.portaudio import choose_rate, find_route

    route = find_route(args.input, args.output, capture, playback, args.name)
    rate = choose_rate(route, exclusive=args.exclusive) if args.rate is None else args.rate
    return rate, len(args.input_channels or [1]) if args.channels is None else args.channels


def _channel_list(text: str) -> list[int]:
    try:
        return [int(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be numbers such as 2 or 3,4, not {text}") from None
