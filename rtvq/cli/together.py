"""What `rtvq host` and `rtvq join` have in common."""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rtvq.cli import options, sound
from rtvq.cli.exits import FAILED, say
from rtvq.errors import RtvqError
from rtvq.net.limits import CHANNEL_BYTES, MOST_BUFFER, MOST_NAME_BYTES

if TYPE_CHECKING:
    from rtvq.link.link import Link

_NO_ANSWER = 3.0  # seconds with no answer that earn a warning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--key", metavar="HEX", help="32 hex digits (default: RTVQ_KEY)")
    add("--json", action="store_true", help="print the figures as a line of JSON each second")
    sound.add_seconds(parser)
    _add_player_options(parser)


def player_options_in(args: argparse.Namespace) -> list[str]:
    """The flags of the options that only a player can use, and that are not at their defaults."""
    _add_player_options(parser := argparse.ArgumentParser())
    defaults = vars(parser.parse_args([]))
    changed = [name for name, default in defaults.items() if getattr(args, name) != default]
    return ["--filter" if name == "filters" else f"--{name.replace('_', '-')}" for name in changed]


def _add_player_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--name", help=f"yours, in up to {MOST_NAME_BYTES} bytes; it names the JACK client too")
    add(
        "--buffer",
        type=_buffer,
        metavar="MS",
        help="a fixed wait for late packets (default: automatic)",
    )
    add("--record", metavar="FOLDER", help="keep a FLAC track for each player there")
    add("--monitor", action="store_true", help="hear your own voice too")
    add("--no-capture", action="store_true", help="only listen")
    add("--no-playback", action="store_true", help="only send")
    sound.add_device_options(parser, "input", "output")
    sound.add_routing_options(parser, "input", "output")
    sound.add_shape_options(parser, "1")
    options.add_codec_options(parser, CHANNEL_BYTES)
    options.add_filters(parser)


def make_link(args: argparse.Namespace, **where: Any) -> "Link":
    from rtvq.net.keys import find_key
    from rtvq.net.messages import check_name

    find_key(args.key)  # only to check it
    if args.name is not None:
        check_name(args.name)
    if args.monitor and (args.no_capture or args.no_playback):
        raise RtvqError("--monitor needs both an input and an output")
    capture, playback, fmt = not args.no_capture, not args.no_playback, None
    if capture or playback:
        fmt = options.format_from(
            args, *sound.captured_shape(args, capture, playback), CHANNEL_BYTES
        )

    from rtvq.link.link import Link  # a mistake is reported before Numba loads

    return Link(
        key=args.key,
        fmt=fmt,
        buffer=None if args.buffer is None else args.buffer / 1000,
        record=args.record,
        capture=capture,
        playback=playback,
        filters=args.filters,
        monitor=args.monitor,
        effort=args.effort,
        **where,
        **sound.device_settings(args),
    )


def play(args: argparse.Namespace, link: "Link") -> int:
    """Run until it is time to stop, and return the exit status."""
    from rtvq.cli.band_display import BandDisplay, invite
    from rtvq.cli.watching import watch

    interactive, was_connected = sys.stdout.isatty() and not args.json, False
    display = BandDisplay(link, args.json)
    with link, contextlib.suppress(KeyboardInterrupt):
        was_connected = link.connected
        invite(link, args.json)
        if link.route.input and link.route.output:
            say("use headphones: the others would hear themselves through your microphone")
        ticks = watch(link, args.seconds, interactive, lambda: _warnings(link, was_connected))
        with display.shown(interactive) as show, contextlib.closing(ticks):
            for keys, figures in ticks:
                was_connected |= link.connected
                display.obey(keys)
                show(figures.seconds)
    if fault := link.recording_fault:
        say(fault)
    elif args.record is not None:
        say(f"recorded {link.statistics().seconds:.1f} s to {args.record}")
    if not was_connected:
        say("the host never answered")
    return FAILED if fault or not was_connected else 0


def _warnings(link: "Link", was_connected: bool) -> Iterator[str]:
    if not link.connected and was_connected:
        yield "the host has gone quiet; trying again"
    elif not link.connected and link.statistics().seconds > _NO_ANSWER:
        yield "the host does not answer; check the address, the key and its firewall; still trying"
    if fault := link.recording_fault:
        yield f"{fault}; the sound goes on"


def _buffer(text: str) -> float:
    if not 0 <= float(text) <= 1000 * MOST_BUFFER:
        raise argparse.ArgumentTypeError(f"must be 0 to {1000 * MOST_BUFFER:g}, not {text}")
    return float(text)
