"""Play .rtvq files, or a live stream on standard input.

For example: rtvq live --no-playback --record - | ssh host rtvq play -
"""

import argparse

from rtvq.cli import jobs, options, sound
from rtvq.cli.coded import ENDINGS, open_reader
from rtvq.cli.exits import FAILED, report_damage, report_failure
from rtvq.errors import RtvqError
from rtvq.stream.options import DEFAULT_BUFFER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_coded_inputs(parser)
    options.add_part(parser)
    sound.add_device_options(parser, "output")
    sound.add_routing_options(parser, "output")
    sound.add_name(parser)
    parser.add_argument(
        "--buffer",
        type=options.number,
        default=1000 * DEFAULT_BUFFER,
        metavar="MS",
        help="audio kept in hand against an uneven link (default: %(default)g)",
    )


def run(args: argparse.Namespace) -> int:
    plan, statuses = jobs.for_reading(args.inputs, ENDINGS), [0]
    settings, muted = sound.device_settings(args), False
    for job in plan.jobs:
        try:
            if job.fault:
                raise RtvqError(job.fault)
            with open_reader(job.input, args.preset) as reader:
                from rtvq.cli.player import Player  # a mistake is reported before Numba loads

                player = Player(job.input, reader, args.buffer / 1000, settings)
                player.live.muted = muted
                player.play(args.start, args.duration)
        except (RtvqError, OSError) as error:
            if not plan.is_batch or isinstance(error, BrokenPipeError):
                raise
            statuses.append(report_failure(job.input, error))
            continue
        statuses.append(report_damage(job.input, reader.damage))
        settings["volume_db"], muted = player.live.volume_db, player.live.muted
        if player.last_key == "q":
            break
    return FAILED if FAILED in statuses else max(statuses)
