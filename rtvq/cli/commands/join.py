"""Play with others, through the one who ran `rtvq host`. Use headphones.

On a terminal, n picks a player, [ and ] set that player's gain, , and . the pan, and x mutes.
i mutes your microphone and m the output, + and - set the volume, and q or Ctrl-C stops.
"""

import argparse

from rtvq.cli import together


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("address", metavar="HOST:PORT", help="as `rtvq host` printed it")
    together.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    return together.play(args, together.make_link(args, address=args.address))
