"""What the commands that run a microphone do meanwhile: show figures, obey keys, and warn."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator

from rtvq.cli.exits import say
from rtvq.cli.keys import key_presses
from rtvq.codec.core.layout import FRAME
from rtvq.stream.options import MAX_GAIN_DB
from rtvq.stream.station import Station
from rtvq.stream.statistics import Statistics

TICK, SLOW_TICK = 0.1, 0.5  # seconds between two looks at the figures: with keys, and without
ONLY_ZEROS = 2.0  # seconds of nothing but zeros that earn a warning
STEP_DB, LOWEST_DB = 2, -60  # of a gain that keys set
_VOLUME_KEYS = {"+": STEP_DB, "=": STEP_DB, "-": -STEP_DB}


def watch(
    station: Station,
    seconds: float | None,
    interactive: bool,
    more_warnings: Callable[[], Iterable[str]],
) -> Generator[tuple[str, Statistics], None, None]:
    """Every so often until it is time to stop: the keys typed meanwhile, and the figures."""
    warned: set[str] = set()
    with key_presses(interactive) as typed:
        figures = station.statistics()
        while (left := (math.inf if seconds is None else seconds) - _elapsed(station, figures)) > 0:
            station.wait(min(TICK if interactive else SLOW_TICK, left))
            figures = station.statistics()
            keys = typed().lower()
            if "q" in keys:
                return
            for key in keys:
                obey(station, key)
            warnings = {*_warnings(station, figures, interactive), *more_warnings()}
            for warning in sorted(warnings - warned):
                say(warning)
            warned = warnings
            yield keys, figures


def stepped(db: float, step: float) -> float:
    return min(max(db + step, LOWEST_DB), MAX_GAIN_DB)


def _elapsed(station: Station, figures: Statistics) -> float:
    """The seconds that have been encoded, or that passed while the process was stopped."""
    return figures.seconds + (FRAME * figures.missed_frames - (FRAME - 1)) / station.sample_rate


def obey(station: Station, key: str) -> None:
    if key == "m":
        station.muted = not station.muted
    elif key == "i":
        station.input_muted = not station.input_muted
    elif key in _VOLUME_KEYS:
        station.volume_db = stepped(station.volume_db, _VOLUME_KEYS[key])


def _warnings(station: Station, figures: Statistics, has_keys: bool) -> Iterator[str]:
    if figures.howling:
        yield (
            "muted, because the sound kept clipping, as feedback does; use headphones or lower "
            f"the input's gain, then {'press m' if has_keys else 'run again'}"
        )
    if station.route.input and figures.seconds > ONLY_ZEROS and not figures.heard_input:
        yield (
            f"{station.route.input} gives only zeros; unmute it, let this terminal use the "
            "microphone in the system's privacy settings, or choose another --input"
        )
