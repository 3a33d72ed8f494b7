"""The results as Markdown tables."""

import math
from collections.abc import Iterable, Iterator, Sequence

from .results import Results
from .targets import Target

COLUMNS = {
    "distance": ("Distance, 1e-6", ",.0f"),
    "loss": ("At 1% loss", ",.0f"),
    "visqol": ("ViSQOL", ".2f"),
    "snr": ("SNR, dB", ".1f"),
    "join": ("Late join, dB", ".1f"),
    "encode": ("Encode", ",.0f"),
    "decode": ("Decode", ",.0f"),
}


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table that also lines up in a terminal: text in the first column, figures in the rest."""
    lines = [header, *rows]
    first, *rest = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in rest)])
    return "\n".join(
        f"| {' | '.join([label.ljust(first), *map(str.rjust, cells, rest)])} |"
        for label, *cells in lines
    )


def _figure(value: float | None, spec: str) -> str:
    return "" if value is None else "exact" if value == math.inf else format(value, spec)


def _measured(results: Results) -> list[str]:
    return [m for m in COLUMNS if any(results.by_clip(entry, m) for entry in results.entries)]


def summary_table(results: Results) -> str:
    measures = _measured(results)
    rows = (
        [entry.codec.name, str(entry.kbps)]
        + [_figure(results.overall(entry, measure), COLUMNS[measure][1]) for measure in measures]
        for entry in results.entries
    )
    return markdown(["Codec", "kbit/s", *(COLUMNS[measure][0] for measure in measures)], rows)


def clip_tables(results: Results) -> Iterator[str]:
    """For each measure, a table with a row for each clip."""
    for measure in _measured(results):
        title, spec = COLUMNS[measure]
        columns = {
            str(e): values for e in results.entries if (values := results.by_clip(e, measure))
        }
        rows = (
            [clip, *(_figure(values.get(clip), spec) for values in columns.values())]
            for clip in results.clip_sizes
        )
        yield markdown([title, *columns], rows)


def targets_table(targets: Iterable[Target]) -> str:
    rows = (
        [
            t.description,
            _figure(t.value, ",.3f"),
            f"{t.sense} {t.bound:g}",
            "yes" if t.met else "no",
        ]
        for t in targets
    )
    return markdown(["Comparison", "Measured", "Target", "Met"], rows)
