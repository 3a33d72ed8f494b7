"""aptX and aptX HD from libfreeaptx, which takes a whole clip of 24-bit stereo in one call."""

import ctypes
from typing import ClassVar

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..clips import Pcm
from ..codec import Codec, Flags, Packets
from .libraries import declare

LIBRARY = "libfreeaptx.so.0"
FULL_SCALE = 1 << 23

Bytes = NDArray[np.uint8]


@njit()
def _pack(pcm: Pcm) -> Bytes:
    """Little-endian 24-bit stereo. A mono clip fills both channels."""
    raw = np.empty((len(pcm), 2, 3), np.uint8)
    for i in range(len(pcm)):
        for c in range(2):
            sample = int(pcm[i, min(c, pcm.shape[1] - 1)] * FULL_SCALE)
            for byte in range(3):
                raw[i, c, byte] = sample >> 8 * byte & 0xFF
    return raw


@njit()
def _unpack(raw: Bytes, pcm: Pcm) -> None:
    for i in range(len(pcm)):
        for c in range(pcm.shape[1]):
            sample = np.int8(raw[i, c, 2]) * 65_536 + raw[i, c, 1] * 256 + raw[i, c, 0]
            pcm[i, c] = sample / FULL_SCALE


class Aptx(Codec):
    name = "aptX"
    rates = range(192, 193)
    packet_samples = 4
    tail = 90
    conceals = False
    high_definition: ClassVar[bool] = False

    def __init__(self, channels: int, kbps: int) -> None:
        if channels > 2:
            raise ValueError(f"aptX codes 1 or 2 channels, not {channels}")
        super().__init__(channels, kbps)
        self.coded_channels = 2
        create = declare(LIBRARY, "aptx_init", "i:p")
        self.encoder, self.decoder = create(self.high_definition), create(self.high_definition)

    def encode(self, pcm: Pcm) -> Packets:
        packets = self.empty_packets(pcm)
        _convert("aptx_encode", self.encoder, _pack(pcm), packets)
        return packets

    def decode(self, packets: Packets, lost: Flags) -> Pcm:
        pcm = self.empty_pcm(packets)
        raw = np.zeros((len(pcm), 2, 3), np.uint8)
        _convert("aptx_decode", self.decoder, packets, raw)
        _unpack(raw, pcm)
        return pcm

    def close(self) -> None:
        for state in self.encoder, self.decoder:
            declare(LIBRARY, "aptx_finish", "p:v")(state)


class AptxHd(Aptx):
    name = "aptX HD"
    rates = range(288, 289)
    high_definition = True


def _convert(name: str, state: int, source: Bytes, target: Bytes) -> None:
    written = ctypes.byref(ctypes.c_size_t())
    convert = declare(LIBRARY, name, "ppzpzp:z")
    read = convert(state, source.ctypes.data, source.size, target.ctypes.data, target.size, written)
    if read != source.size:
        raise RuntimeError(f"{name} stopped after {read} of {source.size} bytes")
