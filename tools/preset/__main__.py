"""Rebuild presets/default.npz from presets/recipe.toml and a folder of training audio."""

import argparse
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from rich.progress import track

from rtvq import Preset
from rtvq.codec.core.layout import MAX_CHANNEL_BYTES, MIN_CHANNEL_BYTES
from rtvq.codec.encode.tuning import TUNING
from rtvq.training.fit import Excerpt, observe_all, refit, strides
from tools.benchmark.clips import SAMPLE_RATE
from tools.material import Material
from tools.preset.tables import RECIPE, untrained_preset

STRUCTURES = {"srmvq": (True, True), "scaled": (True, False), "msvq": (False, False)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="training audio")
    parser.add_argument("--output", type=Path, default=RECIPE.with_name("default.npz"))
    parser.add_argument("--recipe", type=Path, default=RECIPE)
    parser.add_argument("--resume", action="store_true", help="go on from the output")
    parser.add_argument("--structure", choices=STRUCTURES, default="srmvq", help="for comparison")
    parser.add_argument(
        "--frame-bytes",
        type=int,
        nargs="+",
        default=range(MIN_CHANNEL_BYTES, MAX_CHANNEL_BYTES + 1),
        help="train at these rates only",
    )
    args = parser.parse_args()
    recipe = tomllib.loads(args.recipe.read_text())
    scale, rotation = STRUCTURES[args.structure]
    material, rng = Material(args.folder), np.random.default_rng(recipe["seed"])
    preset = Preset.load(args.output) if args.resume else untrained_preset(recipe, scale)
    with ThreadPoolExecutor(2) as pool:
        for done, (stride, share) in enumerate(track(strides(recipe["rounds"]), "Training")):
            count = share * recipe["excerpts"]
            audio = [material.draw(rng, recipe["excerpt_samples"], 1)[:, 0] for _ in range(count)]
            excerpts = [Excerpt(x, SAMPLE_RATE, size) for size in args.frame_bytes for x in audio]
            seen = observe_all(preset, excerpts, pool, TUNING._replace(**recipe["tuning"]))
            turning = rotation and (args.resume or done >= recipe["still_rounds"])
            preset = refit(preset, seen, pool, stride=stride, scale=scale, rotation=turning)
            preset.save(args.output)


if __name__ == "__main__":
    main()
