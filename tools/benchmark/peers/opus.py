"""Opus in its restricted low-delay mode, and Opus custom as Jamulus frames it."""

import ctypes
from abc import abstractmethod
from functools import cache
from typing import ClassVar

import numpy as np
from numba import njit

from ..clips import SAMPLE_RATE, Pcm
from ..codec import Codec, Flags, Packets
from .libraries import CFunction, bundled, declare

RESTRICTED_LOW_DELAY = 2051
SET_BITRATE, SET_VBR, SET_COMPLEXITY = 4002, 4006, 4010
SET_PACKET_LOSS_PERC, SET_PREDICTION_DISABLED = 4014, 4042
FILL_THE_PACKET = -1
SYSTEM_LIBRARY = "libopus.so.0"


@njit()
def _encode(encode: CFunction, state: int, pcm: Pcm, packets: Packets) -> None:
    count, size = packets.shape
    samples = len(pcm) // count
    for i in range(count):
        if encode(state, pcm[i * samples :].ctypes, samples, packets[i].ctypes, size) != size:
            raise RuntimeError("Opus did not fill a packet")


@njit()
def _decode(
    decode: CFunction, state: int, packets: Packets, lost: Flags, pcm: Pcm, *extra: int
) -> None:
    count, size = packets.shape
    samples = len(pcm) // count
    for i in range(count):
        data = np.uintp(0) if lost[i] else packets[i].ctypes.data
        if decode(state, data, size, pcm[i * samples :].ctypes, samples, *extra) != samples:
            raise RuntimeError("Opus did not decode a packet")


class _OpusLink(Codec):
    """The two interfaces differ in their prefix, their constructors and one decoder argument."""

    decode_flags: ClassVar[tuple[int, ...]] = ()

    def __init__(self, channels: int, kbps: int, library: str, prefix: str) -> None:
        super().__init__(channels, kbps)
        self.library, self.prefix = library, prefix
        self.encoder, self.decoder = self.create()
        if not self.encoder or not self.decoder:
            raise ValueError(f"Opus codes 1 or 2 channels, not {channels}")
        for request, value in ((SET_VBR, 0), (SET_BITRATE, FILL_THE_PACKET), (SET_COMPLEXITY, 10)):
            self.control(request, value)

    def control(self, request: int, value: int) -> None:
        if self.function("encoder_ctl", "pi:i")(self.encoder, request, ctypes.c_int(value)):
            raise RuntimeError(f"Opus refused the value {value} for request {request}")

    def function(self, name: str, signature: str) -> CFunction:
        return declare(self.library, f"{self.prefix}_{name}", signature)

    @abstractmethod
    def create(self) -> tuple[int, int]:
        """The addresses of a new encoder and a new decoder."""

    def encode(self, pcm: Pcm) -> Packets:
        packets = self.empty_packets(pcm)
        _encode(self.function("encode_float", "ppipi:i"), self.encoder, pcm, packets)
        return packets

    def decode(self, packets: Packets, lost: Flags) -> Pcm:
        pcm = self.empty_pcm(packets)
        decode = self.function("decode_float", "ppipi" + "i" * len(self.decode_flags) + ":i")
        _decode(decode, self.decoder, packets, lost, pcm, *self.decode_flags)
        return pcm

    def close(self) -> None:
        self.function("encoder_destroy", "p:v")(self.encoder)
        self.function("decoder_destroy", "p:v")(self.decoder)


class Opus(_OpusLink):
    name = "Opus"
    packet_samples = delay = 120
    decode_flags = (0,)  # no forward error correction

    def __init__(self, channels: int, kbps: int) -> None:
        super().__init__(channels, kbps, bundled("av", "libopus"), "opus")

    def expect_loss(self) -> None:
        self.control(SET_PREDICTION_DISABLED, 1)

    def create(self) -> tuple[int, int]:
        encoder = self.function("encoder_create", "iiip:p")
        decoder = self.function("decoder_create", "iip:p")
        return (
            encoder(SAMPLE_RATE, self.channels, RESTRICTED_LOW_DELAY, None),
            decoder(SAMPLE_RATE, self.channels, None),
        )


@cache
def _custom_mode(samples: int) -> int:
    return int(
        declare(SYSTEM_LIBRARY, "opus_custom_mode_create", "iip:p")(SAMPLE_RATE, samples, None)
    )


class OpusCustom(_OpusLink):
    name = "Opus custom"
    packet_samples = delay = 64

    def __init__(self, channels: int, kbps: int) -> None:
        super().__init__(channels, kbps, SYSTEM_LIBRARY, "opus_custom")

    def expect_loss(self) -> None:
        self.control(SET_PACKET_LOSS_PERC, 35)  # as Jamulus sets it

    def create(self) -> tuple[int, int]:
        arguments = _custom_mode(self.packet_samples), self.channels, None
        return (
            self.function("encoder_create", "pip:p")(*arguments),
            self.function("decoder_create", "pip:p")(*arguments),
        )
