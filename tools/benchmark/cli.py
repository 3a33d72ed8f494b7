"""Compare rtvq with Opus, Opus custom, LC3plus, SBC and aptX on a folder of audio."""

import argparse
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from .clips import Clip, load_clips
from .entries import EFFORTS, PEERS, choose_entries
from .interfaces import CHECKS, Workload
from .plot import plot_distance
from .quality import QUALITY_MEASURES, measure_quality
from .report import clip_tables, summary_table, targets_table
from .results import Results
from .rig.profiles import PROFILES
from .rig.systems import SYSTEMS
from .speed import measure_speed
from .subject import Rtvq
from .targets import quality_targets, speed_targets

Item = TypeVar("Item")


def _positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmark", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="mono or stereo audio files")
    add("--seconds", type=_positive, default=5, help="how much of each clip to use (default: 5)")

    add = parser.add_argument_group("the table (lists default to everything)").add_argument
    for option, choices in (
        ("--codecs", ["rtvq", *PEERS]),
        ("--efforts", [*EFFORTS]),
        ("--measures", [*QUALITY_MEASURES, "speed"]),
    ):
        add(option, nargs="+", choices=choices, default=choices, metavar="NAME", help="%(choices)s")
    add("--rates", nargs="+", type=int, metavar="KBPS", help="per channel (default: the targets')")
    add("--jobs", type=int, default=os.cpu_count(), help="processes for the quality measures")
    add("--per-clip", action="store_true", help="also print each measure clip by clip")
    add("--plot", type=Path, metavar="IMAGE", help="draw distance against bit rate")

    add = parser.add_argument_group("the other interfaces, in place of the table").add_argument
    add("--interfaces", nargs="*", choices=CHECKS, metavar="CHECK", help="all, or: %(choices)s")
    add(
        "--minutes",
        type=_positive,
        default=10,
        help="length of the commands' file; memory is compared at a tenth and six times of it"
        " (default: 10)",
    )

    add = parser.add_argument_group(
        "the network link, in place of the table; needs root"
    ).add_argument
    add(
        "--link",
        nargs="?",
        const="",
        metavar="CLIP",
        help="on that clip (default: the last stereo one)",
    )
    add(
        "--systems",
        nargs="+",
        choices=SYSTEMS,
        default=list(SYSTEMS),
        metavar="NAME",
        help="%(choices)s",
    )
    add(
        "--profiles",
        nargs="+",
        choices=PROFILES,
        default=PROFILES,
        metavar="NAME",
        help="%(choices)s",
    )
    add("--seed", type=int, default=1, help="of the profiles (default: 1)")
    return parser


def _progress(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Drawn between items, because a drawing thread would count as processor time."""
    console = Console(stderr=True)
    yield from track(
        items,
        description,
        total,
        auto_refresh=False,
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


def _compare(options: argparse.Namespace, clips: Sequence[Clip]) -> Iterator[str]:
    entries = choose_entries(options.codecs, options.efforts, options.rates)
    results = Results(entries, clips)
    cases = len(entries) * len(clips)
    if "speed" in options.measures:
        results.add(_progress(measure_speed(entries, clips), "Speed", cases))
    if wanted := set(options.measures) - {"speed"}:
        scores = measure_quality(entries, clips, wanted, options.jobs)
        results.add(_progress(scores, "Quality", cases))

    yield summary_table(results)
    if options.per_clip:
        yield from clip_tables(results)
    if targets := [*quality_targets(results), *speed_targets(results)]:
        yield targets_table(targets)
    if options.plot:
        plot_distance(results, options.plot)


def _check_interfaces(options: argparse.Namespace, clips: Sequence[Clip]) -> Iterator[str]:
    names = list(dict.fromkeys(options.interfaces or CHECKS))
    with tempfile.TemporaryDirectory() as scratch:
        work = Workload(clips, options.minutes, Path(scratch))
        checks = _progress(names, "Interfaces", len(names))
        yield targets_table(target for name in checks for target in CHECKS[name](work))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    interfaces = options.interfaces is not None
    for kbps in options.rates or ():
        if kbps not in Rtvq.rates:
            parser.error(f"--rates must be from {Rtvq.rates[0]} to {Rtvq.rates[-1]}, not {kbps}")
    if options.jobs < 1:
        parser.error(f"--jobs must be at least 1, not {options.jobs}")
    if options.plot and "distance" not in options.measures:
        parser.error("--plot needs the measure 'distance'")
    clips = load_clips(options.folder, options.seconds if options.link is None else 3_600)
    if not clips:
        parser.error(f"no audio files in {options.folder}")
    if interfaces and all(clip.channels != 2 for clip in clips):
        parser.error(f"--interfaces needs a stereo clip, and {options.folder} has none")
    if options.link is None:
        tables = (_check_interfaces if interfaces else _compare)(options, clips)
    else:
        from .rig import table as rig  # it needs JACK

        stereo = [clip for clip in clips if clip.channels == 2 and options.link in clip.name]
        if not stereo:
            parser.error(f"--link needs a stereo clip with {options.link!r} in its name")
        rig.isolate()
        tables = rig.compare(stereo[-1].pcm, options.systems, options.profiles, options.seed)
    for table in tables:
        print(table, end="\n\n", flush=True)
