"""Tune the encoder's settings and the predictor's tables against the models of hearing.

Each trial codes a fresh excerpt twice, with every number nudged one way and then the other. The
difference is a noisy gradient, which is followed with momentum. A quarter of the clips are held
back. Each result is printed with its score on those, and the best is to be copied into
rtvq/codec/encode/tuning.py and presets/recipe.toml.
"""

import argparse
import functools
import json
import multiprocessing
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtvq import Decoder, Format, Preset
from rtvq.codec.core.layout import FRAME
from rtvq.codec.encode.effort import Effort
from rtvq.codec.encode.loop import encode
from rtvq.codec.encode.tuning import TUNING, Tuning
from rtvq.codec.state import new_encoder
from rtvq.native.memory import address_of
from rtvq.training.hearing import decode_with_gaps
from tools.benchmark.clips import round_to_16_bits
from tools.benchmark.measures import distance, snr, visqol
from tools.material import Material
from tools.preset.tables import RECIPE, predictor_tables

# The size of a nudge. What guards against overload is set by the tests of hard signals, not here.
SHIFTS = {"exponent": 0.035, "floor": 3, "tilt": 1, "exponent_slope": 0.03, "tilt_slope": 1.2}
SHIFTS |= {"bass_exponent": 0.08, "bass_floor": 4, "bass_tilt": 1.5, "bass_slope": 2}
SHIFTS |= {"overlap": 0.1, "bass_height": 2}
SHIFTS |= {"noise_mix": 0.025, "peak_mix": 0.04, "energy_bias": 0.015, "share_slope": 0.15}
SHIFTS |= {"excess": 0.3, "prior": 0.35, "radius": 0.004, "leaks": 0.004, "long_leak": 0.003}
FACTORS = {"skew": 0.12, "memory": 0.25, "attack": 0.2, "restart_price": 0.12, "surprise": 0.2}
FACTORS |= {"bass_middle": 0.2, "taper": 0.15, "band_width": 0.25, "bass_memory": 0.4}
FACTORS |= {"balance": 0.25, "balance_memory": 0.25, "treble": 0.1}
FACTORS |= {"spread": 0.5, "stage_weight": 0.2, "anchor_price": 0.15}
FACTORS |= {"gain_bias": 0.03, "lone_gain_bias": 0.04, "steps": 0.2, "long_steps": 0.2}
# Slower leaks would keep a decoder that joins late from agreeing in time.
HIGHEST = {"radius": 0.99, "leaks": 0.981, "long_leak": 0.98, "taper": 0.9}

FRAME_BYTES = (4, 6, 6, 8, 8, 8, 8, 12, 12, 12, 18)
WARM_UP, LENGTH = 4_800, 48_000  # samples; the first are not scored
# At 8 bytes, half of the trials also lose packets, and the others are also heard by ViSQOL.
LOSS_WEIGHT, VISQOL_WEIGHT = 1.6, 4
SNR_WEIGHT = 0.01  # per dB; it keeps the waveform close where the model of hearing is indifferent
OUTLIER = 0.4  # larger differences are mostly chance, at one attack
BATCH, HELD_BACK = 16, 200  # trials


def _waves(count: int) -> NDArray[np.float64]:
    """Curves move along cosines, the slow ones furthest, so that noise leaves them smooth."""
    order = np.arange(count)[:, None]
    return np.cos(np.pi * order * (np.arange(count) + 0.5) / count) / (1 + (order / 3) ** 2)


def nudged(start: dict[str, Any], offsets: NDArray[np.float64]) -> dict[str, Any]:
    """`start`, moved by so many nudges in each tuned number."""
    moved, used = dict(start), 0
    for name, size in (SHIFTS | FACTORS).items():
        values = np.asarray(start[name], float)
        step = size * (offsets[used : used + values.size] @ _waves(values.size)).reshape(
            values.shape
        )
        moved[name] = (values + step if name in SHIFTS else values * np.exp(step)).tolist()
        used += values.size
    return moved | {name: np.minimum(moved[name], most).tolist() for name, most in HIGHEST.items()}


def score(
    numbers: dict[str, Any], pcm: NDArray[np.float32], size: int, effort: Effort, lost: int | None
) -> float:
    """Lower is better. From frame `lost` on, two in every 200 are lost."""
    preset = Preset({**Preset.default(), **predictor_tables(numbers)})
    fmt = Format.with_frame_bytes(48_000, pcm.shape[1], size * pcm.shape[1], preset)
    encoder = new_encoder(fmt, effort, Tuning(*(numbers[name] for name in Tuning._fields)))
    frames = np.empty((len(pcm) // FRAME, fmt.frame_bytes), np.uint8)
    samples = np.ascontiguousarray(pcm, np.float32)
    encode(address_of(encoder), len(frames), address_of(samples), address_of(frames))
    decoded = Decoder(fmt).decode(frames)
    result = _log_distance(pcm, decoded) - SNR_WEIGHT * snr(pcm, decoded)
    if lost is not None:
        lossy = decode_with_gaps(fmt, frames, range(lost, len(frames), 200))
        result += LOSS_WEIGHT * _log_distance(pcm, lossy)
    elif size == 8:
        result -= VISQOL_WEIGHT * visqol(pcm, round_to_16_bits(decoded))
    return float(result)


def _log_distance(pcm: NDArray[np.float32], decoded: NDArray[np.float32]) -> float:
    return float(np.log(distance(pcm[WARM_UP:], round_to_16_bits(decoded[WARM_UP:])) + 3))


_material = functools.cache(Material)


def _trial(folder: Path, held_back: bool, seed: int, *choices: dict[str, Any]) -> list[float]:
    """The score of each choice of numbers, on one random excerpt."""
    rng = np.random.default_rng(seed)
    pcm = _material(folder, held_back).draw(rng, LENGTH, 2 if rng.random() < 0.2 else 1)
    size = int(rng.choice(FRAME_BYTES))
    lost = int(rng.integers(50, 190)) if size == 8 and rng.random() < 0.5 else None
    effort: Effort = "fast" if rng.random() < 0.1 else "default"
    return [score(numbers, pcm, size, effort, lost) for numbers in choices]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="training audio")
    parser.add_argument("--steps", type=int, default=300, help=f"each takes {BATCH} trials")
    parser.add_argument("--rate", type=float, default=0.12, help="nudges a step, at first")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    start = TUNING._asdict() | tomllib.loads(RECIPE.read_text())["predictor"]
    offsets = np.zeros(sum(np.size(start[name]) for name in SHIFTS | FACTORS))
    momentum = np.zeros_like(offsets)
    with multiprocessing.Pool() as pool:
        for step in range(args.steps + 1):
            if step % 100 == 0 or step == args.steps:
                numbers = nudged(start, offsets)
                held = [(args.folder, True, seed, numbers) for seed in range(HELD_BACK)]
                mean = np.mean(pool.starmap(_trial, held))
                print(step, f"{mean:.4f}", json.dumps(numbers), flush=True)
            nudges = rng.choice([-1.0, 1.0], (BATCH, len(offsets)))
            trials = [
                (args.folder, False, seed, *(nudged(start, offsets + w * nudge) for w in (1, -1)))
                for seed, nudge in zip(rng.integers(1 << 62, size=BATCH), nudges, strict=True)
            ]
            ups, downs = np.transpose(pool.starmap(_trial, trials, chunksize=1))
            slopes = np.clip(ups - downs, -OUTLIER, OUTLIER)
            momentum = 0.5 * momentum + 0.5 * slopes @ nudges / np.linalg.norm(slopes)
            offsets -= args.rate * min(1, 2.1 - 2 * step / args.steps) * momentum


if __name__ == "__main__":
    main()
