"""Microphone, encoder, decoder and loudspeaker, in real time. Use headphones.

On a terminal, d, o, r and e choose what is heard, m mutes the output and i the microphone,
+ and - set the volume, and q or Ctrl-C stops.
"""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rtvq.cli import options, sound
from rtvq.cli.exits import FAILED, say
from rtvq.files.paths import CODED, STANDARD, open_output, output_label
from rtvq.stream.options import LISTENS

if TYPE_CHECKING:
    from rtvq.stream.live import Live
    from rtvq.stream.recorder import Recorder

_LISTEN_KEYS = {choice[0]: choice for choice in LISTENS}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sound.add_device_options(parser, "input", "output")
    sound.add_routing_options(parser, "input", "output")
    sound.add_name(parser)
    sound.add_shape_options(parser, "1, which is played in both ears")
    parser.add_argument("--no-playback", action="store_true", help="open no output device")
    options.add_codec_options(parser)
    options.add_filters(parser)
    sound.add_listening_options(parser)
    parser.add_argument(
        "--record", metavar="FILE", help="save the packets as .rtvq; - is standard output"
    )
    sound.add_seconds(parser)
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
                recorder = Recorder(output, fmt, live.take_runs, limit)
            say(f"{fmt.channels} channel(s) at {fmt.sample_rate} Hz on {live.route}")
            if live.route.output:
                say("use headphones: a microphone that hears the loudspeaker will howl")
            _watch(args, live, recorder)
    finally:
        complete = recorder is None or _finish(recorder, live, output_label(args.record))
    return 0 if complete else FAILED


def _prepare(args: argparse.Namespace) -> "Live":
    fmt = options.format_from(args, *sound.captured_shape(args, True, not args.no_playback))

    from rtvq.stream.live import Live  # a mistake is reported before Numba loads

    return Live(
        fmt,
        playback=not args.no_playback,
        filters=args.filters,
        send=args.record is not None,
        effort=args.effort,
        listen=args.listen,
        loss=args.loss,
        **sound.device_settings(args),
    )


def _watch(args: argparse.Namespace, live: "Live", recorder: "Recorder | None") -> None:
    from rtvq.cli import dashboard
    from rtvq.cli.watching import watch

    # When the packets go down a pipe, the terminal is left to the other end: ssh may need it.
    piped = args.record == STANDARD
    interactive = not piped and sys.stdout.isatty()
    plain = sys.stderr if piped else sys.stdout
    display = (
        dashboard.panel(lambda: dashboard.draw(live))
        if interactive
        else dashboard.lines(live, plain)
    )
    ticks = watch(live, args.seconds, interactive, lambda: _warnings(recorder))
    with display as show, contextlib.closing(ticks):
        for keys, _ in ticks:
            for key in keys:
                live.listen = _LISTEN_KEYS.get(key, live.listen)
            if recorder and recorder.error and not live.route.output:
                return
            show()


def _warnings(recorder: "Recorder | None") -> Iterator[str]:
    if recorder and recorder.stalled:
        yield "the recording has stalled, and waits in memory; the sound goes on"
    if recorder and recorder.error:
        yield f"the recording has stopped ({recorder.error.strerror}); the sound goes on"


def _finish(recorder: "Recorder", live: "Live", label: str) -> bool:
    """End the recording, say what became of it, and return whether it is whole."""
    fmt, figures = live.format, live.statistics()
    encoded = round(figures.seconds * fmt.sample_rate) // fmt.frame_samples
    ended = recorder.finish(encoded + figures.missed_frames)
    written, lost = (f"{n / fmt.sample_rate:.3f} s" for n in (recorder.samples, recorder.lost))
    if recorder.error or not ended:
        cause = recorder.error.strerror if recorder.error else "it takes no more data"
        say(f"{label}: {cause}; the recording is cut short after {written}")
    elif recorder.lost:
        cause = f"{label} stalled" if figures.overflowed_frames else "the sound stopped for a time"
        say(f"{cause}, so {lost} of the {written} recorded are a gap")
    else:
        say(f"recorded {written} to {label}")
        return True
    return False
