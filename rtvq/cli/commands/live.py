"""Microphone, encoder, decoder and loudspeaker, in real time. Use headphones.

On a terminal, d, o, r and e choose what is heard, m mutes, and q or Ctrl-C stops.
"""

import argparse
import contextlib
import math
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rtvq.cli import listening, options
from rtvq.cli.exits import FAILED, say
from rtvq.cli.keys import key_presses
from rtvq.files.paths import CODED, STANDARD, open_output, output_label
from rtvq.stream.drivers.devices import DIRECTIONS, choose_route
from rtvq.stream.options import LISTENS

if TYPE_CHECKING:
    from rtvq.stream.live import Live
    from rtvq.stream.recorder import Recorder

TICK = 0.1  # seconds between two looks at the keys and the figures
DEAF = 2.0  # seconds of nothing but zeros that earn a warning
_LISTEN_KEYS = {choice[0]: choice for choice in LISTENS}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    listening.add_device_options(parser, "input", "output")
    listening.add_shape_options(parser, "1, which is played in both ears")
    parser.add_argument("--no-playback", action="store_true", help="open no output device")
    options.add_codec_options(parser)
    listening.add_filter_options(parser)
    parser.add_argument(
        "--record", metavar="FILE", help="save the packets as .rtvq; - is standard output"
    )
    parser.add_argument(
        "--seconds", type=options.number, metavar="N", help="stop after this much audio"
    )
    options.add_force(parser)


def run(args: argparse.Namespace) -> int:
    from rtvq.stream.recorder import Recorder

    live, recorder = _prepare(args), None
    fmt = live.format
    limit = None if args.seconds is None else round(args.seconds * fmt.sample_rate)
    try:
        # The device opens first, so that one that fails leaves no file, and replaces none.
        with live, contextlib.suppress(KeyboardInterrupt):
            if args.record is not None:
                output = open_output(
                    args.record, force=args.force, inputs=(args.preset,), atomic=False, kind=CODED
                )
                recorder = Recorder(output, fmt, live.take, limit)
            say(f"{fmt.channels} channel(s) at {fmt.sample_rate} Hz on {live.route}")
            if live.route.output:
                say("use headphones: a microphone that hears the loudspeaker will howl")
            _watch(args, live, recorder, math.inf if limit is None else limit)
    finally:
        complete = recorder is None or _finish(recorder, live, output_label(args.record))
    return 0 if complete else FAILED


def _prepare(args: argparse.Namespace) -> "Live":
    from rtvq.stream.drivers.portaudio import list_devices

    ways = DIRECTIONS[:1] if args.no_playback else DIRECTIONS
    route = choose_route(list_devices(), {way: getattr(args, way) for way in ways})
    rate = route.main.sample_rate if args.rate is None else args.rate
    fmt = options.format_from(args, rate, 1 if args.channels is None else args.channels)

    from rtvq.stream.live import Live  # a mistake is reported before Numba loads

    return Live(
        fmt,
        input=args.input,
        output=args.output,
        playback=not args.no_playback,
        send=args.record is not None,
        effort=args.effort,
        listen=args.listen,
        loss=args.loss,
        period=args.period,
    )


def _watch(
    args: argparse.Namespace, live: "Live", recorder: "Recorder | None", limit: float
) -> None:
    """Show the figures, obey the keys and give warnings, until it is time to stop."""
    from rtvq.cli import dashboard

    # When the packets go down a pipe, the terminal is left to the other end: ssh may need it.
    piped = args.record == STANDARD
    interactive = not piped and sys.stdout.isatty()
    plain = sys.stderr if piped else sys.stdout
    display = dashboard.panel(live) if interactive else dashboard.lines(live, plain)
    warned: set[str] = set()
    with display as show, key_presses(interactive) as typed:
        while (left := limit + live.state.delay - live.state.samples) > 0:
            live.wait(min(TICK, left / live.format.sample_rate))
            for key in typed().lower():
                if key == "q":
                    return
                if key == "m":
                    live.muted = not live.muted
                live.listen = _LISTEN_KEYS.get(key, live.listen)
            if recorder and recorder.error and not live.route.output:
                return
            warnings = set(_warnings(live, recorder, interactive))
            for warning in sorted(warnings - warned):
                say(warning)
            warned = warnings
            show()


def _warnings(live: "Live", recorder: "Recorder | None", has_keys: bool) -> Iterator[str]:
    figures = live.statistics()
    if figures.howling:
        yield (
            "muted, because the sound kept clipping, as feedback does; use headphones or lower "
            f"the input's gain, then {'press m' if has_keys else 'run again'}"
        )
    if figures.seconds > DEAF and not figures.heard_input:
        yield (
            f"{live.route.input} gives only zeros; unmute it, let this terminal use the microphone "
            "in the system's privacy settings, or choose another --input"
        )
    if recorder and recorder.stalled:
        yield "the recording has stalled, and waits in memory; the sound goes on"
    if recorder and recorder.error:
        yield f"the recording has stopped ({recorder.error.strerror}); the sound goes on"


def _finish(recorder: "Recorder", live: "Live", label: str) -> bool:
    """End the recording, say what became of it, and return whether it is whole."""
    ended, fmt = recorder.finish(), live.format
    written = f"{recorder.samples / fmt.sample_rate:.3f} s"
    silenced = live.statistics().overflowed_frames * fmt.frame_samples / fmt.sample_rate
    if recorder.error or not ended:
        cause = recorder.error.strerror if recorder.error else "it takes no more data"
        say(f"{label}: {cause}; the recording is cut short after {written}")
    elif silenced:
        say(f"{label} stalled, so silence replaces {silenced:.3f} s of the {written} recorded")
    else:
        say(f"recorded {written} to {label}")
        return True
    return False
