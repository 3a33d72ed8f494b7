"""LC3plus with 2.5 ms frames, from the liblc3 inside lc3py. It codes each channel alone."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..clips import SAMPLE_RATE, Pcm
from ..codec import Codec, Flags, Packets
from .libraries import CFunction, bundled, declare

FRAME_MICROSECONDS = 2500
FLOAT_PCM = 3

States = NDArray[np.uint8]
"""One row of liblc3's working memory for each channel."""


def _function(name: str, signature: str) -> CFunction:
    return declare(bundled("lc3py", "liblc3"), f"lc3_{name}", signature)


def _states(role: str, channels: int) -> States:
    size = _function(f"{role}_size", "ii:i")(FRAME_MICROSECONDS, SAMPLE_RATE)
    states = np.zeros((channels, size + -size % 16), np.uint8)
    for state in states:
        setup = _function(f"setup_{role}", "iiip:p")
        setup(FRAME_MICROSECONDS, SAMPLE_RATE, SAMPLE_RATE, state.ctypes.data)
    return states


@njit()
def _share(packet: Packets, channel: int, channels: int) -> Packets:
    return packet[len(packet) * channel // channels : len(packet) * (channel + 1) // channels]


@njit()
def _encode(encode: CFunction, states: States, pcm: Pcm, packets: Packets) -> None:
    samples, channels = len(pcm) // len(packets), len(states)
    for i in range(len(packets)):
        for c in range(channels):
            frame, data = pcm[i * samples][c:], _share(packets[i], c, channels)
            if encode(states[c].ctypes, FLOAT_PCM, frame.ctypes, channels, len(data), data.ctypes):
                raise ValueError("LC3plus does not support this rate")


@njit()
def _decode(decode: CFunction, states: States, packets: Packets, lost: Flags, pcm: Pcm) -> None:
    samples, channels = len(pcm) // len(packets), len(states)
    for i in range(len(packets)):
        for c in range(channels):
            frame, data = pcm[i * samples][c:], _share(packets[i], c, channels)
            address = np.uintp(0) if lost[i] else data.ctypes.data
            if decode(states[c].ctypes, address, len(data), FLOAT_PCM, frame.ctypes, channels) < 0:
                raise RuntimeError("LC3plus did not decode a packet")


class Lc3plus(Codec):
    name = "LC3plus"
    rates = range(64, 289)  # a frame holds at least 20 bytes
    packet_samples = delay = 120

    def __init__(self, channels: int, kbps: int) -> None:
        super().__init__(channels, kbps)
        self.encoders = _states("encoder", channels)
        self.decoders = _states("decoder", channels)

    def encode(self, pcm: Pcm) -> Packets:
        packets = self.empty_packets(pcm)
        _encode(_function("encode", "pipiip:i"), self.encoders, pcm, packets)
        return packets

    def decode(self, packets: Packets, lost: Flags) -> Pcm:
        pcm = self.empty_pcm(packets)
        _decode(_function("decode", "ppiipi:i"), self.decoders, packets, lost, pcm)
        return pcm

    def close(self) -> None:
        """The states are NumPy arrays, which free themselves."""
