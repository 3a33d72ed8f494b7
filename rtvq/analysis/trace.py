"""Run the codec on a sound, and see what its predictor missed and what its decoder gave."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.codec.core.pcm import cleaned
from rtvq.codec.decode.loop import DECODER, decode_frames, latest_excitation
from rtvq.codec.encoder import Encoder
from rtvq.codec.state import new_decoder
from rtvq.files.lengths import recut
from rtvq.native.compile import reads, typed_entry
from rtvq.native.memory import Array, address_of, record_at
from rtvq.native.vector import store

PIECE = 1024  # samples


class Piece(NamedTuple):
    """Each is `(samples, channels)`. Only a sound's last piece has fewer than PIECE samples."""

    signal: NDArray[np.float64]  # the input, made safe as the encoder makes it
    error: NDArray[np.float64]  # the signal less its prediction: the excitation plus the noise
    noise: NDArray[np.float64]  # the signal less the output


def trace(blocks: Iterable[NDArray[np.float32]], encoder: Encoder) -> Iterator[Piece]:
    """Code `(samples, channels)` blocks of any lengths, with an encoder that has not been used."""
    fmt = encoder.format
    decoder = new_decoder(fmt)
    for pcm in recut(blocks, PIECE):
        payload = np.frombuffer(encoder.encode(pcm) + encoder.flush(), np.uint8)
        output = np.empty((len(payload) // fmt.frame_bytes * FRAME, fmt.channels), np.float32)
        excitation = np.empty(output.shape[::-1], np.float32)
        _decode(address_of(decoder), payload, output.ravel(), excitation)
        signal = cleaned(pcm).astype(np.float64)
        noise = signal - output[: len(pcm)]
        yield Piece(signal, excitation.T[: len(pcm)] + noise, noise)


@typed_entry(types.intp, reads(types.uint8), types.float32[::1], types.float32[:, ::1])
def _decode(address: int, payload: Array, pcm: Array, excitation: Array) -> None:
    """`excitation` gets a row for each channel."""
    channels, size = len(excitation), record_at(address, DECODER).frame_bytes
    for number in range(len(payload) // size):
        decode_frames(address, 1, payload[number * size :], pcm[number * FRAME * channels :])
        for channel in range(channels):
            store(excitation, (channel, number * FRAME), latest_excitation(address, channel))
