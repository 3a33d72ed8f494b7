"""What the package makes of the frozen streams. As a program, it prints that as JSON."""

import json

import numpy as np

import rtvq
from tests.format import reference_decoder as reference
from tools.freeze_streams import FOLDER, PRESET, digest


def after_losses(path):
    """A stream's output with gaps of 1, 5 and 60 frames, and then with random frames."""
    format, frames, _ = reference.parse_file(path.read_bytes())
    size, preset = format.frame_bytes, rtvq.Preset.load(FOLDER / PRESET)
    decoder = rtvq.Decoder(
        rtvq.Format.with_frame_bytes(format.sample_rate, format.channels, size, preset)
    )
    blocks = []
    for first, end, lost in ((0, 12, 1), (13, 20, 5), (25, 55, 60), (55, 75, 3)):
        blocks += [decoder.decode(frames[first * size : end * size]), decoder.conceal(lost)]
    blocks += [decoder.decode(np.random.default_rng(0).bytes(200 * size)), decoder.conceal(4)]
    return np.concatenate(blocks)


def digests():
    paths = sorted(FOLDER.glob("*.rtvq"))
    return {
        "decoded": {path.name: digest(rtvq.read(path)[0]) for path in paths},
        "concealed": {path.name: digest(after_losses(path)) for path in paths},
    }


if __name__ == "__main__":
    print(json.dumps(digests()))
