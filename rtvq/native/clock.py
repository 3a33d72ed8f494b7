"""The system's monotonic clock, for kernels. Reading it takes no lock and no GIL."""

import ctypes
import sys
import time

import numpy as np

from rtvq.native.compile import kernel
from rtvq.native.foreign import call_at, pointer
from rtvq.native.memory import Record, array_at, record

_COUNTER = -1  # in place of a POSIX clock's number: Windows' performance counter

CLOCK = record(
    reading=(np.int64, 2),  # a `timespec`: whole seconds, then ticks
    function=np.intp,
    simulated=np.intp,  # the address of a float64 that stands in for the system's time, or 0
    number=np.intc,
    tick=np.float64,  # seconds
)


def set_up(clock: Record, own_time: bool = False) -> None:
    """Find this process's clock function.

    With `own_time`, the clock stands still while the calling thread is not running. Windows has
    no such clock that is fine enough, and keeps to real time.
    """
    if sys.platform == "win32":
        frequency = ctypes.c_int64()
        ctypes.windll.kernel32.QueryPerformanceFrequency(ctypes.byref(frequency))
        function = ctypes.windll.kernel32.QueryPerformanceCounter
        clock.number, clock.tick = _COUNTER, 1 / frequency.value
    else:
        function = ctypes.CDLL(None).clock_gettime
        # macOS rounds CLOCK_MONOTONIC to microseconds, and not the raw one.
        wall = time.CLOCK_MONOTONIC_RAW if sys.platform == "darwin" else time.CLOCK_MONOTONIC
        clock.number = time.CLOCK_THREAD_CPUTIME_ID if own_time else wall
        clock.tick = 1e-9
    clock.function = ctypes.cast(function, ctypes.c_void_p).value


@kernel
def now(clock: Record) -> float:
    """Seconds since some fixed moment."""
    if clock.simulated:
        return float(array_at(clock.simulated, 1, np.float64)[0])
    if clock.number == _COUNTER:
        call_at(clock.function, pointer(clock.reading, 1))
    else:
        call_at(clock.function, clock.number, pointer(clock.reading, 0))
    return float(clock.reading[0] + clock.reading[1] * clock.tick)
