"""What a driver needs to know of a loop."""

import ctypes
from typing import Protocol

from numba import types

ULONG = types.uint32 if ctypes.sizeof(ctypes.c_ulong) == 4 else types.uint64  # 32 bits on Windows


class Driven(Protocol):
    callback: int  # the address of a `PaStreamCallback`, on interleaved float32
    address: int  # its user data
    sample_rate: int
    input_width: int  # channels; 0 if it takes no input
    output_width: int
    is_guarded: bool

    @property
    def samples(self) -> int: ...

    @property
    def delay(self) -> int: ...

    def prepare(self, driver_buffer: float = 0.0) -> None: ...
