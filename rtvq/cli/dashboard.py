"""What `rtvq live` shows: a panel on a terminal, and otherwise a plain line each second."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live as Screen
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rtvq.stream.live import Live
from rtvq.stream.options import LISTENS
from rtvq.stream.station import Station
from rtvq.stream.statistics import Statistics

FLOOR = -60.0  # dBFS at the left end of a meter
HOT = -6.0  # dBFS above which a meter is red
SILENT = -140.0  # dBFS


@contextlib.contextmanager
def panel(draw: Callable[[], RenderableType]) -> Iterator[Callable[[], None]]:
    """Gives a function that redraws the panel. Lines on standard error appear above it."""
    console = Console(highlight=False)
    with Screen(console=console, auto_refresh=False, redirect_stderr=sys.stderr.isatty()) as screen:
        yield lambda: screen.update(draw(), refresh=True)


@contextlib.contextmanager
def lines(live: Live, stream: TextIO) -> Iterator[Callable[[], None]]:
    """Gives a function that prints a line, if a second of audio has passed since the last."""
    shown = 0

    def show() -> None:
        nonlocal shown
        figures = live.statistics()
        if int(figures.seconds) > shown:
            shown = int(figures.seconds)
            levels = [f"{name} {level(db)}" for name, db in _levels(live, figures).items()]
            facts = [f"{name} {text}" for name, text in _facts(live, figures).items()]
            print(f"{shown} s:", "; ".join(levels + facts), file=stream, flush=True)

    yield show


def _levels(live: Live, figures: Statistics) -> dict[str, float]:
    return {"in": figures.input_db} | ({"out": figures.output_db} if live.route.output else {})


def clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


def level(db: float) -> str:
    return f"{db:.0f} dBFS" if db > SILENT else "silent"


def _facts(live: Live, figures: Statistics) -> dict[str, str]:
    rate = live.format.sample_rate
    return {
        "bit rate": f"{live.format.bitrate / 1000:g} kbit/s",
        "SNR": "-" if figures.snr_db is None else f"{figures.snr_db:.1f} dB",
        "delay": f"{1000 * figures.delay / rate:.2f} ms in the loop, "
        f"{1000 * live.claimed_latency:.1f} ms claimed by the driver",
        "load": f"{figures.load:.1%} of a {figures.period}-sample period",
        "dropouts": f"{figures.dropouts} reported, {figures.late_callbacks} late callbacks",
        "lost": f"{figures.lost_frames} packets",
    }


def meter(db: float, width: int = 48) -> ProgressBar:
    colour = "red" if db > HOT else "green"
    filled = max(db, FLOOR) - FLOOR
    return ProgressBar(-FLOOR, filled, width=width, complete_style=colour, finished_style=colour)


def common_keys(station: Station) -> Text:
    keys = Text()
    if station.route.input:
        muted = station.input_muted
        keys.append("[i]nput is muted" if muted else "mute [i]nput", "bold red" if muted else "")
        keys.append("  ")
    if station.route.output:
        keys.append("un[m]ute" if station.muted else "[m]ute", "bold red" if station.muted else "")
        keys.append(f"  [+][-] volume {station.volume_db:+.0f} dB  ")
    keys.append("[q]uit")
    if station.statistics().howling:
        keys.append("\nMuted: the sound kept clipping, as feedback does.", "bold red")
    return keys


def draw(live: Live) -> RenderableType:
    figures = live.statistics()
    meters = Table.grid(padding=(0, 1))
    meters.add_column(width=9, style="bold")
    for name, db in _levels(live, figures).items():
        meters.add_row(name, meter(db), level(db))

    facts = Table.grid(padding=(0, 1))
    facts.add_column(width=9, style="bold")
    facts.add_row("time", clock(figures.seconds))
    for name, text in _facts(live, figures).items():
        facts.add_row(name, text)

    keys = Text()
    if live.route.output:
        for choice in LISTENS:
            keys.append(f"[{choice[0]}]{choice[1:]}", "reverse" if choice == live.listen else "")
            keys.append("  ")
    return Group(meters, facts, *([keys] if keys else []), common_keys(live))
