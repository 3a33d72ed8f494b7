"""The frames that are on their way through the stages. A long block is cut into batches."""

import numpy as np

from rtvq.codec.core.layout import FRAME, MAX_CHANNEL_BYTES, MAX_CHANNELS
from rtvq.native.memory import record

MAX_FRAMES = 16
MAX_SAMPLES = MAX_FRAMES * FRAME

ARRIVED, LOST, ABSENT = range(3)
"""What became of a packet: it is decoded, or concealed, or there is no stream and so no sound."""

SAMPLES = (np.float32, MAX_SAMPLES * MAX_CHANNELS)  # interleaved
PACKETS = (np.uint8, MAX_FRAMES * MAX_CHANNEL_BYTES * MAX_CHANNELS)

BATCH = record(
    original=SAMPLES,
    decoded=SAMPLES,
    residual=SAMPLES,
    payload=PACKETS,
    fates=(np.uint8, MAX_FRAMES),
    frames=np.intp,
    channels=np.intp,
    frame_bytes=np.intp,
)
