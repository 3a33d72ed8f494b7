"""The tables that are designed or tuned, and untrained codebooks to go with them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core import layout
from rtvq.codec.core.layout import DIMENSION, ORDER, TAPS, VECTORS
from rtvq.codec.preset import Preset, stage_tables
from rtvq.vq.stages import Stage, plain_stage
from rtvq.vq.training import fit_stages

RECIPE = Path(__file__).parents[2] / "presets" / "recipe.toml"
SPREAD = 0.7  # the usual size of a sample of excitation, in units of the gain


def designed_tables() -> dict[str, NDArray[Any]]:
    """Gains, ceilings, couplings, envelopes and cosines: formulas, stored once and for all."""
    steps = np.arange(1 << layout.GAIN_BITS)
    gains = 2 ** np.maximum(4 + (steps - 127) / 3, steps / 32 - 29)  # 2 dB apart, above -169 dB
    ceilings = 4.2 * 2 ** ((np.arange(1 << layout.CEILING_BITS) - 63) * 3 / 8)
    gains[0] = ceilings[0] = 0
    same_sign = [*np.arange(1, 11) / 10, 0.95, 1.05, 1.12, 1.25, 1.45, 1.7, 2.1, 2.8, 4, 6.5]
    opposite = [0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1, 1.2, 1.6, 2.4, 4]
    levels = _envelope_levels()
    return {
        "gains": gains,
        "ceilings": ceilings,
        "couplings": np.array([0, *sorted(same_sign), *np.negative(opposite)]),
        "envelopes": 10 ** (levels / 20),
        "envelope_bits": np.array([_extra_bits(row) for row in levels]),
        "cosines": np.cos(np.arange(4 * layout.GRID) * np.pi / (2 * layout.GRID)),
    }


def _envelope_levels() -> NDArray[np.float64]:
    """In dB: flat; a step up at each vector; a burst at each vector."""
    at = np.arange(VECTORS)
    steps = [np.where(at < k, -15.0, 0.0) for k in range(1, VECTORS)]
    bursts = [np.where(at < k, -12.0, -7 * np.sqrt(abs(at - k))).clip(-13) for k in at]
    return np.array([0.0 * at, *steps, *bursts])


def _extra_bits(levels: NDArray[np.float64]) -> NDArray[np.int64]:
    """Whole bits that sum to zero, and move towards the loud vectors."""
    ideal = (levels - levels.mean()) / 1.5
    ideal *= min(1, 3 / max(-ideal.min(), 1))  # the lowest rates have no more to give
    return np.diff(np.round(np.cumsum(ideal)), prepend=0).astype(np.int64)


def predictor_tables(tuned: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """The predictor's prior, steps, leaks and damping, from a few numbers."""
    lags = np.arange(1, ORDER + 1)
    taps = np.arange(TAPS)
    prior = np.interp(lags, tuned["lags"], tuned["prior"]) / lags
    restarts = [np.interp(lags, tuned["lags"], shape) / lags - prior for shape in tuned["restarts"]]
    return {
        "prior": prior,
        "restarts": np.array([0 * prior, *restarts]),
        "steps": np.interp(lags, tuned["lags"], tuned["steps"]),
        "leaks": np.interp(lags, tuned["lags"], tuned["leaks"]),
        "limits": np.interp(lags, tuned["lags"], tuned["limits"]) / lags,
        "long_limit": np.array([tuned["long_limit"]]),
        "damping": tuned["radius"] ** lags,
        "long_steps": np.interp(taps, tuned["long_taps"], tuned["long_steps"]),
        "long_leak": np.array([tuned["long_leak"]]),
    }


def _white_quantisers() -> list[tuple[Stage]]:
    """For 1, 2 and 3 bits. So few trained codewords have a colour of their own, and the predictor
    would chase it whatever the input."""
    complementary = np.array([[1, 1, 1, -1], [1, 1, -1, 1]])
    hadamard = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]])
    books = (0.25 * complementary[:1], 0.4 * complementary, 0.55 * hadamard)
    return [(plain_stage(book),) for book in books]


def untrained_preset(recipe: Mapping[str, Any], scale: bool) -> Preset:
    """A preset whose quantisers are fitted to white Gaussian vectors, with no rotation.

    Angles that suit those are large, and training in the loop does not find its way back.
    """
    rng = np.random.default_rng(recipe["seed"])
    vectors = SPREAD * rng.standard_normal((recipe["white_vectors"], DIMENSION), np.float32)
    sizes = [[1 << (width - 1) for width in widths] for widths in recipe["widths"]]
    fitted = [
        fit_stages(vectors, row, rng, symmetric=True, scale=scale, rotation=False) for row in sizes
    ]
    quantisers = [(), *_white_quantisers(), *fitted]
    tables = designed_tables() | predictor_tables(recipe["predictor"]) | stage_tables(quantisers)
    return Preset(tables)
