"""An analysis as text tables, and as a picture."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from rtvq.analysis.measures import LAGS, Analysis, Doubles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZE = (9, 8)  # inches
ROWS = 10  # the most in the table over time
LOWEST_BAND = 250  # Hz, its upper edge; the others are octaves
GRADIENT = "E[sign(e) x(n-m)], % of E|x|"
_FIGURES = ("Level dBFS", "Prediction gain dB", "SNR dB")


def headline(analysis: Analysis) -> str:
    fmt = analysis.format
    return (
        f"{analysis.samples / fmt.sample_rate:.3f} s ({analysis.samples} samples), "
        f"{fmt.channels} channel(s) at {fmt.sample_rate} Hz, {fmt.bitrate / 1000:g} kbit/s"
    )


def tables(analysis: Analysis) -> str:
    if analysis.silent:
        return f"{headline(analysis)}\n{_excuse(analysis)}"
    parts = (_channels, _times, _bands, _gradients)
    return "\n\n".join([headline(analysis), *(part(analysis) for part in parts)])


def _excuse(analysis: Analysis) -> str:
    return f"The audio is {'silent' if analysis.samples else 'empty'}: there is nothing to measure."


def _channels(analysis: Analysis) -> str:
    count = analysis.format.channels
    names = ["all", *(range(1, count + 1) if count > 1 else ())]
    columns = np.column_stack([analysis.overall(), analysis.by_channel()])[:, : len(names)]
    return _table(("Channel", *_FIGURES), names, columns)


def _times(analysis: Analysis) -> str:
    edges, figures = analysis.over_time(ROWS)
    names = [f"{start:.3f}-{end:.3f}" for start, end in pairwise(edges)]
    return _table(("Seconds", *_FIGURES), names, figures)


def _bands(analysis: Analysis) -> str:
    top = analysis.frequencies[-1]
    octaves = LOWEST_BAND * 2 ** np.arange(np.log2(top / LOWEST_BAND) - 0.25)  # no sliver on top
    edges = [0, *octaves, top]
    signal, noise = analysis.spectra(np.searchsorted(analysis.frequencies, edges[:-1]))
    names = [f"{low:g}-{high:g}" for low, high in pairwise(edges)]
    heads = ("Hz", "Signal dBFS", "Noise dBFS", "SNR dB")
    return _table(heads, names, (signal, noise, signal - noise))


def _gradients(analysis: Analysis) -> str:
    percent = 100 * analysis.gradient.mean
    largest = int(np.abs(percent).argmax()) + 1
    lags = sorted({largest, *(2**power for power in range(LAGS.bit_length()))})
    names = [f"{lag} (largest)" if lag == largest else lag for lag in lags]
    return _table(("Tap m", GRADIENT), names, [percent[np.array(lags) - 1]], digits=2)


def _table(
    heads: Sequence[str], names: Iterable[object], columns: Iterable[Doubles], digits: int = 1
) -> str:
    lines = [f"{heads[0]:<20}" + "  ".join(heads[1:])]
    for name, *values in zip(names, *columns, strict=True):
        cells = ("-" if np.isnan(value) else f"{value:z.{digits}f}" for value in values)
        aligned = (cell.rjust(len(head)) for cell, head in zip(cells, heads[1:], strict=True))
        lines.append(f"{name:<20}" + "  ".join(aligned))
    return "\n".join(lines)


def draw(figure: "Figure", analysis: Analysis) -> None:
    figure.suptitle(f"rtvq: {headline(analysis)}")
    if analysis.silent:
        figure.text(0.5, 0.5, _excuse(analysis), ha="center")
        return
    time, spectra, gradient = figure.subplots(3)

    edges, figures = analysis.over_time()
    time.stairs(figures.prediction_gain, edges, baseline=None, label="prediction gain")
    time.stairs(figures.snr, edges, baseline=None, label="SNR")
    time.set(title="Over time", xlabel="seconds", ylabel="dB", xlim=(0, edges[-1]))
    time.legend()

    hertz = analysis.frequencies[1:]
    for name, levels in zip(("signal", "noise"), analysis.spectra(), strict=True):
        spectra.semilogx(hertz, levels[1:] - 10 * np.log10(hertz[0]), label=name, linewidth=1)
    spectra.set(title="Spectra", xlabel="Hz", ylabel="dBFS in 1 Hz", xlim=hertz[[0, -1]])
    spectra.legend()

    gradient.bar(np.arange(1, LAGS + 1), 100 * analysis.gradient.mean)
    gradient.set(title="Mean gradient", xlabel="tap m", ylabel=GRADIENT, xlim=(0, LAGS + 1))
    for axes in figure.axes:
        axes.grid(alpha=0.3)
