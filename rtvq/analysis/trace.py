"""Run the codec on a sound, and see what its predictor missed and what its decoder gave."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.pcm import FULL
from rtvq.codec.core.predictor import MEMORY
from rtvq.codec.decode.loop import decode_frames
from rtvq.codec.encoder import Encoder
from rtvq.codec.state import new_decoder
from rtvq.native.memory import address_of

PIECE = MEMORY  # samples: the decoder remembers no more of its excitation


class Piece(NamedTuple):
    """Each is `(samples, channels)`. Only a sound's last piece has fewer than PIECE samples."""

    signal: NDArray[np.float64]  # the input, made safe as the encoder makes it
    error: NDArray[np.float64]  # the signal less its prediction: the excitation plus the noise
    noise: NDArray[np.float64]  # the signal less the output


def trace(blocks: Iterable[NDArray[np.float32]], encoder: Encoder) -> Iterator[Piece]:
    """Code `(samples, channels)` blocks of any lengths, with an encoder that has not been used."""
    fmt = encoder.format
    decoder = new_decoder(fmt)
    predictors = [decoder.outputs[c].shared.predictor for c in range(fmt.channels)]
    for pcm in _recut(blocks):
        payload = np.frombuffer(encoder.encode(pcm) + encoder.flush(), np.uint8)
        frames = len(payload) // fmt.frame_bytes
        output = np.empty((frames * FRAME, fmt.channels), np.float32)
        decode_frames(address_of(decoder), frames, payload, output.ravel())
        excitation = np.stack([p.excitation[p.now - len(output) : p.now] for p in predictors], 1)
        signal = np.nan_to_num(pcm.astype(np.float64), posinf=0, neginf=0).clip(-FULL, FULL)
        noise = signal - output[: len(pcm)]
        yield Piece(signal, excitation[: len(pcm)] + noise, noise)


def _recut(blocks: Iterable[NDArray[np.float32]]) -> Iterator[NDArray[np.float32]]:
    rest = None
    for block in blocks:
        rest = block if rest is None else np.concatenate([rest, block])
        while len(rest) >= PIECE:
            yield rest[:PIECE]
            rest = rest[PIECE:]
    if rest is not None and len(rest):
        yield rest
