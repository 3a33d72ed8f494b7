"""FLAC that is a whole file after every write, so a killed recorder loses only its last moment.

libsndfile gives the length only on closing, and will not read a file that lacks it.
"""

import io

import av
import numpy as np
from numpy.typing import NDArray

from rtvq.codec.samples import to_integers

MOST_CHANNELS = 8
# FLAC's own, for each number of channels.
_LAYOUTS = "mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1"
_START = b"fLaC\x80\0\0\x22"  # then the only metadata block: STREAMINFO, of 34 bytes
_SHAPE_AT = 18  # the byte at which STREAMINFO's rate, channels, bits and length start


class FlacWriter:
    """24 bits. `file` is new, and is not closed."""

    def __init__(self, file: io.BufferedIOBase, sample_rate: int, channels: int) -> None:
        self._file, self._codec = file, av.CodecContext.create("flac", "w")
        codec, self._layout = self._codec, _LAYOUTS[channels - 1]
        codec.sample_rate, codec.layout, codec.format = sample_rate, self._layout, "s32"
        codec.open()
        info = bytes(codec.extradata)
        self._shape, self._given, self._written = int.from_bytes(info[10:18]), 0, 0
        # The sizes of frames and the MD5 stay unknown, as FLAC allows.
        file.write(_START + info[:4] + bytes(6) + info[10:18] + bytes(16))
        file.flush()

    def write(self, pcm: NDArray[np.float32] | None) -> None:
        """`(samples, channels)`, or None at the end for the last, short block."""
        frame = None
        if pcm is not None:
            if len(pcm) == 0:
                return
            samples = (to_integers(pcm, 24) << 8).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(samples, "s32", self._layout)
            frame.sample_rate, self._given = self._codec.sample_rate, self._given + len(pcm)
        for packet in self._codec.encode(frame):
            self._file.write(packet)
            self._written = min(self._written + self._codec.frame_size, self._given)
        self._file.seek(_SHAPE_AT)  # which flushes the frames first
        self._file.write((self._shape | self._written).to_bytes(8))
        self._file.seek(0, io.SEEK_END)
