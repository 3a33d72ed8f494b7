"""Distance against bit rate."""

from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

from .results import Results
from .subject import Rtvq


def plot_distance(results: Results, path: Path) -> None:
    curves = defaultdict(list)
    for entry in results.entries:
        curves[entry.codec].append((entry.kbps, results.overall(entry, "distance")))

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for codec, points in curves.items():
        style = "o-" if issubclass(codec, Rtvq) else "s--"
        rates, distances = zip(*sorted(points), strict=True)
        axes.semilogy(rates, distances, style, label=codec.name)
    axes.set_xticks(sorted({entry.kbps for entry in results.entries}))
    axes.set_xlabel("kbit/s per channel")
    axes.set_ylabel("Zimtohrli distance, 1e-6 (lower is better)")
    axes.grid(which="both", alpha=0.25)
    axes.legend()
    figure.savefig(path, dpi=120)
