"""Draw the mean gradient per tap, and the predictors' convergence, for three sounds.

    python -m tools.gradients VOICE PIANO

The third sound is a 440 Hz tone. It also prints the prediction gains as a Markdown table.
"""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from rtvq import Encoder, Format, RtvqError
from rtvq.analysis.measures import LAGS, Doubles, Gradient, decibels
from rtvq.analysis.plotting import saved_figure
from rtvq.analysis.report import GRADIENT
from rtvq.analysis.sign_lms import AdaptivePredictor, NewtonSignLMS, NormalisedSignLMS, SignLMS
from rtvq.analysis.trace import trace
from rtvq.cli.exits import run_guarded
from rtvq.codec.core.layout import ORDER
from rtvq.files.audio_in import read_audio
from rtvq.vq.stages import Floats
from tools.benchmark.clips import SAMPLE_RATE, load_clip, round_to_16_bits

IMAGES = Path(__file__).parent.parent / "docs" / "images"
LENGTH = 2 * SAMPLE_RATE
SPAN = SAMPLE_RATE // 50  # samples in a column of the gradient's picture
EARLY = SAMPLE_RATE // 50
STEPS = 10.0 ** np.arange(-4, 2.1, 0.5)  # each filter gets the best of these for each sound
NORMALISED, CODEC = "normalised", "codec"
FAMILY: dict[str, Callable[[float], AdaptivePredictor]] = {
    "plain": lambda step: SignLMS(ORDER, step),
    NORMALISED: lambda step: NormalisedSignLMS(ORDER, step),
    "Newton, Laplacian": lambda step: NewtonSignLMS(ORDER, step),
    "Newton, near-zero": lambda step: NewtonSignLMS(ORDER, step, estimate="near-zero"),
}


class Case(NamedTuple):
    signal: Doubles
    errors: dict[str, Floats]  # by predictor


def tone() -> Doubles:
    wave = 0.5 * np.sin(2 * np.pi * 440 * np.arange(LENGTH) / SAMPLE_RATE)
    return round_to_16_bits(wave.astype(np.float32)).astype(np.float64)


def excerpt(path: Path) -> Doubles:
    """The first channel, from where it first comes within 20 dB of its peak."""
    with read_audio(path):  # for its account of a file that is not audio
        signal = load_clip(path, 60).pcm[:, 0].astype(np.float64)
    if signal.any():
        signal = signal[np.argmax(np.abs(signal) > 0.1 * np.abs(signal).max()) :]
    if len(signal) < LENGTH or not signal.any():
        raise RtvqError(f"{path} must hold {LENGTH / SAMPLE_RATE:g} s of sound")
    return signal[:LENGTH]


def predict(signal: Doubles) -> Case:
    errors = {
        name: min((make(step).process(signal) for step in STEPS), key=lambda e: float(e @ e))
        for name, make in FAMILY.items()
    }
    pieces = trace([signal.astype(np.float32)[:, None]], Encoder(Format(SAMPLE_RATE)))
    errors[CODEC] = np.concatenate([piece.error[:, 0] for piece in pieces])
    return Case(signal, errors)


def running_gradient(signal: Doubles, error: Floats) -> Doubles:
    """The mean so far after each span, in percent: `(spans, taps)`."""
    gradient, rows = Gradient(1), []
    for x, e in zip(signal.reshape(-1, SPAN, 1), error.reshape(-1, SPAN, 1), strict=True):
        gradient.add(x, e.astype(np.float64))
        rows.append(100 * gradient.mean)
    return np.array(rows)


def draw_gradients(figure: Figure, cases: Mapping[str, Case]) -> None:
    grid = figure.subplots(2, len(cases), sharex=True)
    for column, (title, case) in zip(grid.T, cases.items(), strict=True):
        for axes, name in zip(column, (NORMALISED, CODEC), strict=True):
            means = running_gradient(case.signal, case.errors[name])
            for spans in (5, 25, len(means)):
                label = f"first {spans * SPAN / SAMPLE_RATE:g} s"
                axes.plot(np.arange(1, LAGS + 1), means[spans - 1], label=label)
            axes.set_title(f"{title}: {name}")
            axes.grid(alpha=0.3)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel("tap m")
    figure.supylabel(GRADIENT)


def draw_convergence(figure: Figure, cases: Mapping[str, Case]) -> None:
    starts = np.geomspace(48, LENGTH, 23).astype(int)[:-1]
    starts[0] = 0
    ends = 1000 * np.append(starts[1:], LENGTH) / SAMPLE_RATE
    row = figure.subplots(1, len(cases))
    for axes, (title, case) in zip(row, cases.items(), strict=True):
        energy = np.add.reduceat(case.signal**2, starts)
        for name, error in case.errors.items():
            gains = decibels(energy, np.add.reduceat(error**2, starts))
            axes.semilogx(ends, gains, label=name, color="black" if name == CODEC else None)
        axes.set(title=title, xlabel="ms from a cold start")
        axes.grid(alpha=0.3)
    row[0].set_ylabel("prediction gain, dB")
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)


PICTURES = (("gradients.png", 4.6, draw_gradients), ("convergence.png", 3.4, draw_convergence))


def table(cases: Mapping[str, Case]) -> str:
    """Prediction gains in dB, over the first EARLY samples and over the second half."""
    lines = [["Predictor", *cases], ["---"] * (len(cases) + 1)]
    for name in (*FAMILY, CODEC):
        lines.append([name])
        for signal, errors in cases.values():
            parts = (slice(EARLY), slice(LENGTH // 2, None))
            gains = (decibels(sum(signal[at] ** 2), sum(errors[name][at] ** 2)) for at in parts)
            lines[-1].append(" / ".join(f"{gain:.1f}" for gain in gains))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("voice", type=Path)
    parser.add_argument("piano", type=Path)
    parser.add_argument("--output", type=Path, default=IMAGES, help="the folder for the pictures")
    args = parser.parse_args(argv)
    sounds = {"440 Hz tone": tone(), "Voice": excerpt(args.voice), "Piano": excerpt(args.piano)}
    cases = {title: predict(signal) for title, signal in sounds.items()}
    args.output.mkdir(parents=True, exist_ok=True)
    for name, height, draw in PICTURES:
        path = args.output / name
        with saved_figure(path, (9, height), force=True) as figure:
            draw(figure, cases)
        Image.open(path).quantize(128).save(path, optimize=True)  # a palette keeps it small
    print(table(cases))
    return 0


if __name__ == "__main__":
    sys.exit(run_guarded(main))
