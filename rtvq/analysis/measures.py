"""Running measures of how a sound codes. None of them grows with its length."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rtvq.analysis.sign_lms import mean_gradient
from rtvq.analysis.trace import PIECE, Piece
from rtvq.codec.core.layout import ORDER, TAPS
from rtvq.codec.format import Format

Doubles = NDArray[np.float64]

LAGS = ORDER + TAPS - 1  # as far back as the codec's predictor reaches
SPANS = 512  # the most that a timeline keeps
_WINDOW = np.sin(np.pi / 2 * np.sin(np.pi * (np.arange(2 * PIECE) + 0.5) / (2 * PIECE)) ** 2)
"""Its squares add up to 1 where its halves overlap, so every sample counts the same."""


def decibels(power: ArrayLike, reference: ArrayLike) -> Doubles:
    """The ratio in dB, or NaN where either is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = 10 * np.log10(np.divide(power, reference))
    return np.where(np.isfinite(ratio), ratio, np.nan)


class Figures(NamedTuple):
    """In dB, and NaN for silence."""

    level: Doubles  # the signal's mean power, where a full-scale square wave has 0 dB
    prediction_gain: Doubles
    snr: Doubles

    @classmethod
    def of(cls, sums: Doubles) -> "Figures":
        """The last axis holds a count of samples, and the energies of signal, error and noise."""
        count, signal, error, noise = np.moveaxis(sums, -1, 0)
        return cls(decibels(signal, count), decibels(signal, error), decibels(signal, noise))


class Timeline:
    """Sums over equal spans of time. When the spans run out, neighbours merge."""

    def __init__(self, *shape: int) -> None:
        self._sums = np.zeros((SPANS, *shape))
        self._pieces = 0
        self._span = 1  # in pieces

    def add(self, sums: Doubles) -> None:
        if self._pieces == SPANS * self._span:
            for row in range(SPANS // 2):
                self._sums[row] = self._sums[2 * row] + self._sums[2 * row + 1]
            self._sums[SPANS // 2 :] = 0
            self._span *= 2
        self._sums[self._pieces // self._span] += sums
        self._pieces += 1

    def rows(self, most: int) -> Doubles:
        """The sums in at most that many spans, of which only the last may be short."""
        used = self._sums[: -(-self._pieces // self._span)]
        return np.add.reduceat(used, np.arange(0, len(used), -(-len(used) // most) or 1))


class Spectrum:
    """Energy by frequency, summed over half-overlapping windows and over channels."""

    def __init__(self, channels: int) -> None:
        self._previous = np.zeros((PIECE, channels))
        self._energy = np.zeros(PIECE + 1)

    def add(self, samples: Doubles) -> Doubles:
        """Returns the energies of the window that ends with these samples."""
        current = np.zeros_like(self._previous)
        current[: len(samples)] = samples
        latest, self._previous = self._up_to(current), current
        self._energy += latest
        return latest / PIECE

    @property
    def energy(self) -> Doubles:
        """From 0 Hz to half the sample rate. It adds up to the energy of the samples."""
        energy = (self._energy + self._up_to(np.zeros_like(self._previous))) / PIECE
        energy[[0, -1]] /= 2  # these have no mirror images
        return energy

    def _up_to(self, current: Doubles) -> Doubles:
        bins = np.fft.rfft(np.concatenate([self._previous, current]).T * _WINDOW)
        return np.asarray(np.sum(bins.real**2 + bins.imag**2, axis=0))


class Gradient:
    """`E[sign(e[n]) x[n - m]] / E|x|` for m = 1..lags, over all channels: the way downhill."""

    def __init__(self, channels: int, lags: int = LAGS) -> None:
        self._past = np.zeros((lags, channels))
        self._sums = np.zeros(lags)
        self._size = 0.0

    def add(self, signal: Doubles, error: Doubles) -> None:
        lags = len(self._past)
        samples = np.concatenate([self._past, signal])
        errors = np.concatenate([np.zeros_like(self._past), error])  # the past is counted already
        for x, e in zip(samples.T, errors.T, strict=True):
            self._sums -= len(x) * mean_gradient(x, e, lags)
        self._size += np.abs(signal).sum()
        self._past = samples[-lags:]

    @property
    def mean(self) -> Doubles:
        return self._sums / (self._size or 1)


class Analysis:
    """All the measures of one sound, from the pieces that `trace` gives."""

    def __init__(self, fmt: Format) -> None:
        self.format = fmt
        self.samples = 0
        self.gradient = Gradient(fmt.channels)
        self._sums = np.zeros((fmt.channels, 4))
        self._timeline = Timeline(4)
        self._spectrograms = Timeline(2, PIECE + 1)
        self._signal, self._noise = Spectrum(fmt.channels), Spectrum(fmt.channels)

    def add(self, piece: Piece) -> None:
        counts = np.full(self.format.channels, len(piece.signal))
        sums = np.stack([counts, *(np.einsum("nc,nc->c", part, part) for part in piece)], axis=1)
        self.samples += len(piece.signal)
        self._sums += sums
        self._timeline.add(sums.sum(axis=0))
        spectra = self._signal.add(piece.signal), self._noise.add(piece.noise)
        self._spectrograms.add(np.stack(spectra))
        self.gradient.add(piece.signal, piece.error)

    @property
    def silent(self) -> bool:
        """Whether no sample differs from zero, as in an empty sound."""
        return bool(np.isnan(self.overall().level))

    def overall(self) -> Figures:
        return Figures.of(self._sums.sum(axis=0))

    def by_channel(self) -> Figures:
        return Figures.of(self._sums)

    def over_time(self, most: int = SPANS) -> tuple[Doubles, Figures]:
        """The edges of at most that many spans, in seconds, and the figures of each."""
        rows = self._timeline.rows(most)
        edges = np.cumsum([0, *rows[:, 0]]) / (self.format.channels * self.format.sample_rate)
        return edges, Figures.of(rows)

    @property
    def frequencies(self) -> Doubles:
        """Those of the spectra's bins, in Hz."""
        return np.linspace(0, self.format.sample_rate / 2, PIECE + 1)

    def spectrograms(self) -> Doubles:
        """The levels of signal and noise, `(2, bins, spans)`, in the spans of `over_time`."""
        counts = self._timeline.rows(SPANS)[:, 0]
        whole = np.ceil(counts / (size := PIECE * self.format.channels)) * size
        return decibels(np.moveaxis(self._spectrograms.rows(SPANS), 0, -1), whole)

    def spectra(self, starts: ArrayLike = range(PIECE + 1)) -> tuple[Doubles, Doubles]:
        """The levels of signal and noise, in bands that start at these bins; by default, all."""
        signal, noise = (
            decibels(np.add.reduceat(part.energy, np.asarray(starts)), self._sums[:, 0].sum())
            for part in (self._signal, self._noise)
        )
        return signal, noise
