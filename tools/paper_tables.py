"""Rebuild the tables of the slides on "Structured Vector Quantization Using Linear Transforms".

    python -m tools.paper_tables TRAIN TEST

Each folder holds speech, and no speaker is in both. The output is Markdown.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from rtvq.vq import ATVQ, MSVQ, SRMVQ
from rtvq.vq.stages import Floats

RATE = 8000
WINDOW = 200
HOP = 80
ORDER = 10
BANDS = 48
BINS_PER_BAND = 4

QUIET_DB = 35
"""Frames this far below a recording's loudest are left out."""

TRAINING_SPEEDS = (0.88, 0.94, 1.0, 1.06, 1.12)
"""Training speech is also played at other speeds, which stand in for more speakers."""

BITS = (5, 6, 7)
METHODS = (MSVQ, SRMVQ, ATVQ)

SLIDES_WSNR = {
    5: ((15.73, 15.99), (10.59, 10.75)),
    6: ((16.55, 16.97), (11.03, 11.21)),
    7: ((17.40, 17.97), (11.57, 11.66)),
}
"""Quoted from the slides: MSVQ and ATVQ in one test, MSVQ and SRMVQ in another. M is not given."""

SLIDES_COSTS = {
    (48, "ATVQ"): (79872, 78320, 76800),
    (48, "MSVQ"): (6144, 6128, 3072),
    (10, "ATVQ"): (4480, 4106, 3840),
    (10, "MSVQ"): (1280, 1226, 640),
}
"""Quoted from the slides: multiplications, additions and words of memory."""

Features = Callable[[Floats], tuple[Floats, Floats]]
"""From windowed frames to vectors and their weights."""


def speech_frames(paths: list[Path], speeds: tuple[float, ...] = (1.0,)) -> Floats:
    """Windowed frames of active speech, at 8 kHz."""
    found = []
    for path in paths:
        samples, rate = soundfile.read(path, always_2d=True)
        for speed in speeds:
            signal = soxr.resample(samples.mean(axis=1), rate * speed, RATE)
            signal = np.pad(signal, (0, max(WINDOW - len(signal), 0)))
            frames = sliding_window_view(signal, WINDOW)[::HOP] * np.hamming(WINDOW)
            energy = np.square(frames).sum(axis=1)
            found.append(frames[energy > energy.max() * 10 ** (-QUIET_DB / 10)])
    return np.concatenate(found)


def predictors(frames: Floats) -> Floats:
    """The coefficients of `A(z)`, from 1 on, by the autocorrelation method."""
    lags = np.fft.irfft(abs(np.fft.rfft(frames, 2 * WINDOW)) ** 2)[:, : ORDER + 1]
    lags[:, 0] *= 1.0001  # a noise floor at -40 dB
    taps = np.arange(ORDER)
    solved = np.linalg.solve(lags[:, abs(taps - taps[:, None])], -lags[:, 1:, None])
    return np.column_stack([np.ones(len(frames)), solved[..., 0]])


def line_spectral_frequencies(frames: Floats) -> tuple[Floats, Floats]:
    """Ten frequencies in radians, each weighted by the inverse distances to its neighbours."""
    padded = np.pad(predictors(frames), ((0, 0), (0, 1)))
    angles = []
    for polynomial in (padded + padded[:, ::-1], padded - padded[:, ::-1]):
        companion = np.tile(np.eye(ORDER + 1, k=-1), (len(frames), 1, 1))
        companion[:, 0] = -polynomial[:, 1:]
        angles.append(abs(np.angle(np.linalg.eigvals(companion))))
    edges = np.sort(np.concatenate(angles, axis=1))  # 0, each frequency twice, and pi
    closeness = 1 / np.diff(edges)[:, ::2]
    return edges[:, 1:-1:2], closeness[:, :-1] + closeness[:, 1:]


def spectral_magnitudes(frames: Floats) -> tuple[Floats, Floats]:
    """48 band magnitudes of the prediction residual, at unit RMS.

    The weights are the power response of `A(z / 0.9) / (A(z) A(z / 0.6))`, at unit mean: the
    synthesis filter, followed by a speech coder's usual perceptual filter.
    """

    def power(values: Floats) -> Floats:
        return abs(np.fft.rfft(values, 2 * BANDS * BINS_PER_BAND)[:, :-1]) ** 2

    def bands(bins: Floats) -> Floats:
        means = bins.reshape(len(bins), BANDS, BINS_PER_BAND).mean(axis=2)
        return np.asarray(means / means.mean(axis=1, keepdims=True))

    taps = predictors(frames)
    whole, upper, lower = (power(taps * gamma ** np.arange(ORDER + 1)) for gamma in (1, 0.9, 0.6))
    return np.sqrt(bands(power(frames) * whole)), bands(upper / (whole * lower))


def weighted_snr(vectors: Floats, decoded: Floats, weights: Floats) -> float:
    """The mean over vectors of `10 log10(|s|^2_W / |s - s'|^2_W)`."""
    signal, noise = ((weights * part**2).sum(axis=1) for part in (vectors, vectors - decoded))
    return float(np.mean(10 * np.log10(signal / noise)))


def costs(method: str, m: int, n1: int, n2: int) -> tuple[int, int, int]:
    """Multiplications, additions and words of memory, by the slides' formulas."""
    plain = (n1 + n2) * m
    return {
        "MSVQ": (plain, plain + m, plain),
        "SRMVQ": (plain + n2 + 4 * (m - 1), plain + 3 * m - 2, n1 * (3 * m - 2) + n2 * m),
        "ATVQ": (plain + n2 * m * m, plain + n2 * (m * m - 1) + m, plain + n1 * m * m),
    }[method]


def row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def heading(*titles: str) -> str:
    return row(*titles) + "\n|" + "---|" * len(titles)


def quality_table(train: Floats, test: Floats, iterations: int) -> Iterator[str]:
    """Weighted SNR on the test speech, and on the training speech in brackets."""
    names = (method.__name__ for method in METHODS)
    yield heading("M", "Bits", *names, "Slides: MSVQ / ATVQ", "Slides: MSVQ / SRMVQ")
    kinds: tuple[Features, ...] = (line_spectral_frequencies, spectral_magnitudes)
    for features in kinds:
        (seen, seen_weights), unseen = features(train), features(test)
        for bits in BITS:
            cells = []
            for method in METHODS:
                fitted = method.fit(seen, (bits, bits), weights=seen_weights, iterations=iterations)
                scores = (
                    weighted_snr(vectors, fitted.decode(fitted.encode(vectors, weights=w)), w)
                    for vectors, w in (unseen, (seen, seen_weights))
                )
                cells.append("{:.2f} ({:.2f})".format(*scores))
            quoted = ("{:.2f} / {:.2f}".format(*pair) for pair in SLIDES_WSNR[bits])
            yield row(seen.shape[1], f"{bits}+{bits}", *cells, *quoted)


def cost_table() -> Iterator[str]:
    """Multiplications / additions / words."""
    yield heading("M", "Method", *(f"{bits}+{bits}" for bits in BITS), "Slides' table")
    for dimension in (ORDER, BANDS):
        for name in (method.__name__ for method in METHODS):
            counts: list[tuple[object, ...]] = [
                costs(name, dimension, 1 << b, 1 << b) for b in BITS
            ]
            counts.append(SLIDES_COSTS.get((dimension, name), ("none",)))
            yield row(dimension, name, *(" / ".join(map(str, three)) for three in counts))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=Path, help="a folder of speech to train on")
    parser.add_argument("test", type=Path, help="a folder of speech by other speakers")
    parser.add_argument("--pattern", default="speech*", help="which files (default: %(default)s)")
    parser.add_argument("--iterations", type=int, default=20, help="default: %(default)s")
    options = parser.parse_args(arguments)
    sets = []
    for folder, speeds in ((options.train, TRAINING_SPEEDS), (options.test, (1.0,))):
        paths = sorted(folder.glob(options.pattern))
        if not paths:
            parser.error(f"no file in {folder} matches {options.pattern}")
        sets.append(speech_frames(paths, speeds))
    train, test = sets
    print(f"{len(train)} training vectors, {len(test)} test vectors\n")
    for line in quality_table(train, test, options.iterations):
        print(line, flush=True)
    print("", *cost_table(), sep="\n")


if __name__ == "__main__":
    main()
