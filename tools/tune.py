"""Tune the encoder's settings and the predictor's prior and steps against the Zimtohrli distance.

Each trial codes a fresh excerpt twice, with every number nudged one way and then the other. The
difference is a noisy gradient, which is followed with momentum. The result is printed, to be
copied into rtvq/codec/encode/tuning.py and presets/recipe.toml.
"""

import argparse
import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtvq import Decoder, Format, Preset
from rtvq.codec.core.layout import FRAME
from rtvq.codec.encode.effort import Effort
from rtvq.codec.encode.loop import encode_frames
from rtvq.codec.encode.tuning import TUNING, Tuning
from rtvq.codec.state import new_encoder
from rtvq.native.memory import address_of
from tools.benchmark.clips import round_to_16_bits
from tools.benchmark.measures import distance, snr
from tools.material import Material
from tools.preset.tables import RECIPE, predictor_tables

# The size of a nudge. What guards against overload is set by the tests of hard signals, not here.
SHIFTS = {"exponent": 0.035, "floor": 3, "tilt": 1, "exponent_slope": 0.03, "tilt_slope": 1.2}
SHIFTS |= {"noise_mix": 0.015, "peak_mix": 0.04, "energy_bias": 0.015, "share_slope": 0.15}
SHIFTS |= {"excess": 0.3, "prior": 0.35, "radius": 0.004}
FACTORS = {"skew": 0.12, "memory": 0.25, "shelf": 0.2, "attack": 0.2, "restart_price": 0.12}
FACTORS |= {"gain_bias": 0.03, "lone_gain_bias": 0.04, "steps": 0.2, "long_steps": 0.2}

FRAME_BYTES = (4, 6, 6, 6, 8, 8, 8, 8, 12)
WARM_UP, LENGTH = 4_800, 38_400  # samples; the first are not scored
LOSS_WEIGHT = 1.6  # of the distance with lost packets, at the one rate where it is scored
SNR_WEIGHT = 0.01  # per dB; it keeps the waveform close where the model of hearing is indifferent
OUTLIER = 0.4  # larger differences are mostly chance, at one attack
BATCH = 16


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
    moved["radius"] = min(moved["radius"], 0.99)
    return moved


def score(
    numbers: dict[str, Any], pcm: NDArray[np.float32], size: int, effort: Effort, lost: int | None
) -> float:
    """Lower is better. `lost` is the first frame of a two-frame gap."""
    preset = Preset({**Preset.default(), **predictor_tables(numbers)})
    fmt = Format.with_frame_bytes(48_000, pcm.shape[1], size * pcm.shape[1], preset)
    encoder = new_encoder(fmt, effort, Tuning(*(numbers[name] for name in Tuning._fields)))
    frames = np.empty((len(pcm) // FRAME, fmt.frame_bytes), np.uint8)
    encode_frames(address_of(encoder), len(frames), pcm.ravel(), frames.ravel())
    decoded = Decoder(fmt).decode(frames)
    result = _log_distance(pcm, decoded) - SNR_WEIGHT * snr(pcm, decoded)
    if lost is not None:
        result += LOSS_WEIGHT * _log_distance(pcm, np.concatenate([*_lossy(fmt, frames, lost)]))
    return float(result)


def _lossy(fmt: Format, frames: NDArray[np.uint8], first: int) -> Iterator[NDArray[np.float32]]:
    """Two frames in every 200 are lost."""
    decoder = Decoder(fmt)
    yield decoder.decode(frames[:first])
    for lost in range(first, len(frames), 200):
        yield decoder.conceal(2)
        yield decoder.decode(frames[lost + 2 : lost + 200])


def _log_distance(pcm: NDArray[np.float32], decoded: NDArray[np.float32]) -> float:
    return float(np.log(distance(pcm[WARM_UP:], round_to_16_bits(decoded[WARM_UP:])) + 10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="training audio")
    parser.add_argument("--steps", type=int, default=300, help=f"each takes {BATCH} trials")
    parser.add_argument("--rate", type=float, default=0.12, help="nudges a step, at first")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    material, rng = Material(args.folder), np.random.default_rng(args.seed)
    start = TUNING._asdict() | tomllib.loads(RECIPE.read_text())["predictor"]
    offsets = np.zeros(sum(np.size(start[name]) for name in SHIFTS | FACTORS))
    momentum = np.zeros_like(offsets)
    for step in range(1, args.steps + 1):
        nudges = rng.choice([-1.0, 1.0], (BATCH, len(offsets)))
        slopes = []
        for nudge in nudges:
            pcm = material.draw(rng, LENGTH, 2 if rng.random() < 0.25 else 1)
            size = int(rng.choice(FRAME_BYTES))
            lost = int(rng.integers(50, 190)) if size == 8 else None
            effort: Effort = "fast" if rng.random() < 0.2 else "default"
            trial = (pcm, size, effort, lost)
            up, down = (score(nudged(start, offsets + way * nudge), *trial) for way in (1, -1))
            limit = OUTLIER if lost is None else OUTLIER * (1 + LOSS_WEIGHT / 2)
            slopes.append(np.clip(up - down, -limit, limit))
        gradient = np.array(slopes) @ nudges / np.linalg.norm(slopes)
        momentum = 0.5 * momentum + 0.5 * gradient
        offsets -= args.rate * min(1, 2.1 - 2 * step / args.steps) * momentum
        if step % 20 == 0 or step == args.steps:
            print(step, json.dumps(nudged(start, offsets)), flush=True)


if __name__ == "__main__":
    main()
