"""Bluetooth's SBC from libsbc: 8 subbands, 8 blocks, joint stereo, 16-bit samples."""

import ctypes

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..clips import FULL_SCALE, Pcm
from ..codec import Codec, Flags, Packets
from .libraries import CFunction, declare

LIBRARY = "libsbc.so.1"
AT_48_KHZ, EIGHT_BLOCKS, EIGHT_SUBBANDS = 3, 1, 1
MONO, JOINT_STEREO = 0, 3
LOUDNESS, SNR = 0, 1  # ways to share out the bits


class _State(ctypes.Structure):
    _fields_ = (
        ("flags", ctypes.c_ulong),
        *(
            (name, ctypes.c_uint8)
            for name in (
                "frequency",
                "blocks",
                "subbands",
                "mode",
                "allocation",
                "bitpool",
                "endian",
            )
        ),
        ("private", ctypes.c_void_p * 2),
    )


@njit()
def _convert(convert: CFunction, state: int, source: NDArray[np.uint8], target: Packets) -> None:
    written = np.zeros(1, np.uintp)
    taken, given = source.shape[1], target.shape[1]
    for i in range(len(source)):
        if (
            convert(state, source[i].ctypes, taken, target[i].ctypes, given, written.ctypes)
            != taken
        ):
            raise RuntimeError("SBC did not take a whole frame")


class Sbc(Codec):
    name = "SBC"
    rates = range(60, 289)  # below that, a mono frame is all head
    packet_samples = 64
    delay = 73
    conceals = False

    def __init__(self, channels: int, kbps: int) -> None:
        if channels > 2:
            raise ValueError(f"SBC codes 1 or 2 channels, not {channels}")
        super().__init__(channels, kbps)
        self.encoder, self.decoder = _State(), _State()
        for state in self.encoder, self.decoder:
            declare(LIBRARY, "sbc_init", "pz:i")(ctypes.byref(state), 0)
        state = self.encoder
        state.frequency, state.blocks, state.subbands = AT_48_KHZ, EIGHT_BLOCKS, EIGHT_SUBBANDS
        state.mode = JOINT_STEREO if channels == 2 else MONO
        state.allocation = SNR if kbps < 96 else LOUDNESS  # whichever has the lower distance
        # A frame has a head, the scale factors, a byte of joins in stereo, and the pool.
        state.bitpool = self.packet_bytes(channels) - 4 - 4 * channels - (channels - 1)

    def encode(self, pcm: Pcm) -> Packets:
        packets = self.empty_packets(pcm)
        raw = (pcm * FULL_SCALE).astype(np.int16).view(np.uint8).reshape(len(packets), -1)
        encode = declare(LIBRARY, "sbc_encode", "ppzpzp:z")
        _convert(encode, ctypes.addressof(self.encoder), raw, packets)
        return packets

    def decode(self, packets: Packets, lost: Flags) -> Pcm:
        raw = np.empty((len(packets), 2 * self.packet_samples * self.channels), np.uint8)
        decode = declare(LIBRARY, "sbc_decode", "ppzpzp:z")
        _convert(decode, ctypes.addressof(self.decoder), packets, raw)
        return raw.view(np.int16).reshape(-1, self.channels) * np.float32(1 / FULL_SCALE)

    def close(self) -> None:
        for state in self.encoder, self.decoder:
            declare(LIBRARY, "sbc_finish", "p:v")(ctypes.byref(state))
