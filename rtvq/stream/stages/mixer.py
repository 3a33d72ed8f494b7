"""What is heard: a weighted sum of the signals, whose weights glide when the choice changes."""

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.native.atomics import ATOMIC, load_acquire
from rtvq.native.compile import kernel
from rtvq.native.memory import Record, record
from rtvq.stream.options import LISTENS, Listen

GLIDE = 0.02  # seconds

_DECODED, _ORIGINAL, _RESIDUAL = range(3)
_WEIGHTS = {"decoded": (1, 0, 0), "original": (0, 1, 0), "residual": (0, 0, 1), "error": (-1, 1, 0)}

MIXER = record(
    choices=(np.float32, (len(LISTENS), 3)),
    weights=(np.float32, 3),
    wanted=(np.float32, 3),
    step=np.float32,  # the most that a weight moves in a sample
    listen=ATOMIC,  # an index into LISTENS
)


def set_up(mixer: Record, sample_rate: int, listen: Listen) -> None:
    mixer.choices[:] = [_WEIGHTS[name] for name in LISTENS]
    mixer.weights[:] = _WEIGHTS[listen]
    mixer.step = 1 / (GLIDE * sample_rate)


@kernel
def prepare(mixer: Record) -> bool:
    """Take up the listener's choice for one batch, and say whether it needs the residual."""
    listen = load_acquire(mixer.listen, 0)
    for signal in range(3):
        mixer.wanted[signal] = mixer.choices[listen, signal]
    return bool(mixer.wanted[_RESIDUAL] != 0 or mixer.weights[_RESIDUAL] != 0)


@kernel
def mix(mixer: Record, batch: Record) -> None:
    """Replace `batch.decoded` by the sum."""
    weights, wanted, step = mixer.weights, mixer.wanted, mixer.step
    if wanted[_DECODED] == weights[_DECODED] == 1 and weights[_ORIGINAL] == weights[_RESIDUAL] == 0:
        return
    for n in range(batch.frames * FRAME):
        for signal in range(3):
            weight = weights[signal]
            weights[signal] = min(max(wanted[signal], weight - step), weight + step)
        for at in range(n * batch.channels, (n + 1) * batch.channels):
            batch.decoded[at] = (
                weights[_DECODED] * batch.decoded[at]
                + weights[_ORIGINAL] * batch.original[at]
                + weights[_RESIDUAL] * batch.residual[at]
            )
