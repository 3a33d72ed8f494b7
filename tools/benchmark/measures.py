"""How far decoded audio is from the original. Distance and ViSQOL are models of hearing."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy import signal
from visqol import VisqolApi
from zimtohrli import Pyohrli

from .clips import SAMPLE_RATE, Pcm

VISQOL_BANDWIDTH = 19_500


def distance(original: Pcm, decoded: Pcm) -> float:
    """The Zimtohrli distance in millionths, averaged over channels."""
    pairs = zip(original.T, decoded.T, strict=True)
    return 1e6 * float(np.mean([Pyohrli().distance(*pair) for pair in pairs]))


def snr(original: Pcm, decoded: Pcm) -> float:
    """Signal over error in dB; infinite if the two are the same."""
    energy, error = (np.square(x, dtype=np.float64).sum() for x in (original, original - decoded))
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(energy / error)) if error else math.inf


@cache
def _visqol_model() -> Any:
    model = VisqolApi()
    model.create(mode="audio")
    return model


def visqol(original: Pcm, decoded: Pcm) -> float:
    """The opinion score of the channels' mean, below the band that Opus and LC3plus discard."""
    low_pass = signal.firwin(511, VISQOL_BANDWIDTH, window=("kaiser", 10), fs=SAMPLE_RATE)
    pair = (
        signal.fftconvolve(x.mean(1, np.float64), low_pass, "same") for x in (original, decoded)
    )
    return float(_visqol_model().measure_from_arrays(*pair, SAMPLE_RATE).moslqo)
