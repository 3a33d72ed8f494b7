"""Write the frozen streams, which every release must decode to the same samples.

    python -m tools.freeze_streams

Beside them go the hashes of their output, and a copy of the shipped preset file.
"""

import argparse
import hashlib
import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import rtvq

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "tests" / "format" / "frozen"
HASHES = "sha256.json"
PRESET = "preset.npz"

STREAMS = (  # sample rate, channels, bytes in a frame, samples
    (8_000, 1, 4, 4_000),
    (16_000, 6, 53, 2_500),
    (44_100, 2, 17, 8_821),
    (48_000, 2, 24, 9_600),
    (96_000, 3, 72, 4_801),
    (192_000, 1, 19, 9_631),
)


def scene(samples: int, channels: int, seed: int) -> NDArray[np.float32]:
    """Five equal parts: a chord, clicks over it, digital silence, loud noise, and a fade.

    Every second channel mostly follows the one before it, and turns its sign in the noise.
    """
    rng = np.random.default_rng(seed)
    n = np.arange(samples)[:, None]
    part = 5 * n // samples
    pitches = rng.uniform(0.02, 0.5, (3, 1, channels))  # radians a sample
    pcm = 0.05 * np.sin(pitches * n).sum(axis=0)
    noise = rng.standard_normal((samples, channels))
    pcm += 0.0005 * noise
    pcm += (part == 1) * 0.4 * noise * np.exp(-(n % 301) / 12)
    pcm += (part == 3) * 0.2 * noise
    pcm *= (part != 2) * 1e-4 ** np.maximum(5 * n / samples - 4, 0)
    leaders = pcm[:, 0 : channels - 1 : 2]
    pcm[:, 1::2] = np.where(part == 3, -0.9, 0.6) * leaders + 0.03 * pcm[:, 1::2]
    return np.asarray(pcm, np.float32)


def digest(pcm: NDArray[np.float32]) -> str:
    """SHA-256 of interleaved little-endian float32. Adding 0.0 makes every zero positive."""
    return hashlib.sha256((pcm + 0.0).astype("<f4").tobytes()).hexdigest()


def freeze(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    preset = shutil.copyfile(ROOT / "presets" / "default.npz", folder / PRESET)
    hashes = {}
    for seed, (sample_rate, channels, frame_bytes, samples) in enumerate(STREAMS):
        path = folder / f"{sample_rate}hz-{channels}ch-{frame_bytes}bytes.rtvq"
        bitrate = rtvq.Format.with_frame_bytes(sample_rate, channels, frame_bytes).bitrate
        rtvq.write(
            path, scene(samples, channels, seed), sample_rate, bitrate=bitrate, preset=preset
        )
        hashes[path.name] = digest(rtvq.read(path)[0])
    (folder / HASHES).write_text(json.dumps(hashes, indent=2) + "\n")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, default=FOLDER)
    parser.add_argument("--force", action="store_true", help="replace a set that exists")
    args = parser.parse_args(argv)
    if any(args.folder.glob("*")) and not args.force:
        sys.exit(f"{args.folder} is not empty, and released streams must stay; see --force")
    freeze(args.folder)


if __name__ == "__main__":
    main()
