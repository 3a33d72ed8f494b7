"""An analysis as text tables, as plain data, and as a picture."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from rtvq.analysis.measures import LAGS, Analysis, Doubles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZE = (10, 12)  # inches
ROWS = 10  # the most in the table over time
LOWEST_BAND = 250  # Hz, its upper edge; the others are octaves
RANGE = 100  # dB that the spectrograms show
GRADIENT = "E[sign(e) x(n-m)], % of E|x|"
_BESIDE: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
_FIGURES = ("Level dBFS", "Prediction gain dB", "SNR dB")


def headline(analysis: Analysis) -> str:
    fmt = analysis.format
    return (
        f"{analysis.samples / fmt.sample_rate:.3f} s ({analysis.samples} samples), "
        f"{fmt.channels} channel(s) at {fmt.sample_rate} Hz, {fmt.bitrate / 1000:g} kbit/s"
    )


def tables(analysis: Analysis) -> str:
    if analysis.silent:
        return f"{headline(analysis)}\n{_why_no_figures(analysis)}"
    parts = (_channels, _times, _bands, _gradients)
    return "\n\n".join([headline(analysis), *(part(analysis) for part in parts)])


def _why_no_figures(analysis: Analysis) -> str:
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


def _octaves(analysis: Analysis) -> tuple[list[float], Doubles, Doubles]:
    """Their edges, and the levels of signal and noise."""
    top = analysis.frequencies[-1]
    octaves = LOWEST_BAND * 2 ** np.arange(np.log2(top / LOWEST_BAND) - 0.25)  # no sliver on top
    edges = [0, *octaves, top]
    return edges, *analysis.spectra(np.searchsorted(analysis.frequencies, edges[:-1]))


def _bands(analysis: Analysis) -> str:
    edges, signal, noise = _octaves(analysis)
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


def facts(analysis: Analysis) -> dict[str, Any]:
    """All that the tables show, for JSON. What silence leaves undefined is None."""
    fmt, names = analysis.format, ("level_db", "prediction_gain_db", "snr_db")
    times, over_time = analysis.over_time(ROWS)
    edges, signal, noise = _octaves(analysis)
    return {
        "samples": analysis.samples,
        "seconds": analysis.samples / fmt.sample_rate,
        "sample_rate": fmt.sample_rate,
        "channels": fmt.channels,
        "bitrate": fmt.bitrate,
        **_records(names, *np.reshape(analysis.overall(), (-1, 1)))[0],
        "by_channel": _records(names, *analysis.by_channel()),
        "over_time": _records(("start", "end", *names), times[:-1], times[1:], *over_time),
        "bands": _records(
            ("low_hz", "high_hz", "signal_db", "noise_db", "snr_db"),
            *(edges[:-1], edges[1:], signal, noise, signal - noise),
        ),
        "gradient": analysis.gradient.mean.tolist(),
    }


def _records(names: Sequence[str], *columns: Iterable[float]) -> list[dict[str, float | None]]:
    return [
        {name: None if np.isnan(x) else float(x) for name, x in zip(names, row, strict=True)}
        for row in zip(*columns, strict=True)
    ]


def draw(figure: "Figure", analysis: Analysis) -> None:
    figure.suptitle(f"rtvq: {headline(analysis)}")
    if analysis.silent:
        figure.text(0.5, 0.5, _why_no_figures(analysis), ha="center")
        return
    *pictures, time, spectra, gradient = figure.subplots(5, height_ratios=(3, 3, 2, 2, 2))
    _draw_spectrograms(figure, pictures, analysis)

    edges, figures = analysis.over_time()
    time.stairs(figures.prediction_gain, edges, baseline=None, label="prediction gain")
    time.stairs(figures.snr, edges, baseline=None, label="SNR")
    time.set(title="Over time", xlabel="seconds", ylabel="dB", xlim=(0, edges[-1]))
    time.legend(**_BESIDE)

    hertz = analysis.frequencies[1:]
    for name, levels in zip(("signal", "noise"), analysis.spectra(), strict=True):
        spectra.semilogx(hertz, levels[1:] - 10 * np.log10(hertz[0]), label=name, linewidth=1)
    spectra.set(title="Spectra", xlabel="Hz", ylabel="dBFS in 1 Hz", xlim=hertz[[0, -1]])
    spectra.legend(**_BESIDE)

    gradient.bar(np.arange(1, LAGS + 1), 100 * analysis.gradient.mean)
    gradient.set(
        title="Mean gradient: sign(e) x(n-m)",
        xlabel="tap m",
        ylabel="% of E|x|",
        xlim=(0, LAGS + 1),
    )
    for axes in (time, spectra, gradient):
        axes.grid(alpha=0.3)


def _draw_spectrograms(figure: "Figure", places: Sequence[Any], analysis: Analysis) -> None:
    """On one scale, so that they can be compared."""
    hertz, end = analysis.frequencies, analysis.over_time()[0]
    levels = analysis.spectrograms() - 10 * np.log10(hertz[1])
    top = np.nanmax(levels)
    levels = np.nan_to_num(levels, nan=top - RANGE)
    extent = (0, end[1] * (len(end) - 1), 0, hertz[-1] / 1000)  # the last span may be short
    for axes, title, picture in zip(places, ("Input", "Error"), levels, strict=True):
        options = {"origin": "lower", "aspect": "auto", "cmap": "magma", "extent": extent}
        image = axes.imshow(picture, vmin=top - RANGE, vmax=top, **options)
        axes.set(title=title, xlabel="seconds", ylabel="kHz", xlim=(0, end[-1]))
        figure.colorbar(image, cax=axes.inset_axes((1.015, 0, 0.02, 1)), label="dBFS in 1 Hz")
