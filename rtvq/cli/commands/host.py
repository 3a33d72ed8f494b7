"""Start a link for others to join, and print the command that they are to run. Use headphones.

On a terminal, n picks a player, [ and ] set that player's gain, , and . the pan, and x mutes.
i mutes your microphone and m the output, + and - set the volume, and q or Ctrl-C stops.
"""

import argparse
import contextlib
import math
import time

from rtvq.cli import together
from rtvq.errors import RtvqError
from rtvq.net.limits import DEFAULT_PORT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=int, default=DEFAULT_PORT, help="UDP; 0 takes any (default: %(default)s)")
    add("--bind", metavar="ADDRESS", help="of this machine (default: all, IPv4 and IPv6)")
    add("--relay", action="store_true", help="open no sound device, and only pass the sound on")
    together.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if not args.relay:
        return together.play(args, together.make_link(args, port=args.port, bind=args.bind))
    if args.record is not None:
        raise RtvqError("a relay decodes nothing, so it cannot record; join it with --no-capture")
    if unused := together.player_options_in(args):
        raise RtvqError(f"a relay only passes the sound on, so it takes no {', '.join(unused)}")

    from rtvq.cli.band_display import BandDisplay, invite
    from rtvq.cli.watching import TICK
    from rtvq.link.running import Relay

    relay = Relay(key=args.key, port=args.port, bind=args.bind)
    display = BandDisplay(relay, args.json)
    limit = math.inf if args.seconds is None else args.seconds
    with relay, display.shown(False) as show, contextlib.suppress(KeyboardInterrupt):
        invite(relay, args.json)
        began = time.monotonic()
        while (seconds := time.monotonic() - began) < limit:
            relay.check()
            show(seconds if args.json else 0)  # in words, only who comes and goes
            time.sleep(TICK)
    return 0
