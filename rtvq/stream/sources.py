"""The things that a loop plays, as Python sees them: their memory, and their controls."""

import math
import numbers
import threading
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.codec.decode.loop import decode
from rtvq.codec.decoder import Payload
from rtvq.codec.format import Format
from rtvq.codec.state import new_decoder
from rtvq.errors import RtvqError
from rtvq.native.memory import address_of, allocate, touch
from rtvq.native.ring import Ring
from rtvq.stream.options import MAX_BUFFER, MAX_GAIN_DB
from rtvq.stream.stages import inbox, meters, mixer, resampler, routing
from rtvq.stream.stages.inbox import ARRIVED, LOST
from rtvq.stream.stages.probe import BATCH
from rtvq.stream.stages.source import DECODED, SOURCE

_SILENT_DB = -150  # a gain of this or less is 0


def check_gain(name: str, db: float) -> float:
    if not isinstance(db, numbers.Real) or not float(db) <= MAX_GAIN_DB:
        raise RtvqError(f"{name} must be at most {MAX_GAIN_DB} dB, not {db!r}")
    return float(db)


def amplitude(db: float) -> float:
    return float(10 ** (db / 20)) if db > _SILENT_DB else 0.0


class Controls:
    """A gain, a pan and a mute. Each can be set at any time, and glides for 20 ms."""

    def __init__(self) -> None:
        self._gain_db, self._pan, self._muted = 0.0, 0.0, False
        self._changing = threading.RLock()

    @property
    def gain_db(self) -> float:
        return self._gain_db

    @gain_db.setter
    def gain_db(self, db: float) -> None:
        self._gain_db = check_gain("a gain", db)
        self._apply()

    @property
    def pan(self) -> float:
        """From -1, all on the left, to 1."""
        return self._pan

    @pan.setter
    def pan(self, pan: float) -> None:
        if not isinstance(pan, numbers.Real) or not -1 <= float(pan) <= 1:
            raise RtvqError(f"a pan must be -1 to 1, not {pan!r}")
        self._pan = float(pan)
        self._apply()

    @property
    def muted(self) -> bool:
        return self._muted

    @muted.setter
    def muted(self, muted: bool) -> None:
        self._muted = bool(muted)
        self._apply()

    def _apply(self) -> None:
        raise NotImplementedError


class Source(Controls):
    """One stream in the mix. `taps` resample it, even if its rate is the output's."""

    def __init__(self, fmt: Format, sample_rate: int, outputs: Sequence[int], taps: int = 0):
        super().__init__()
        self.format, self._outputs = fmt, len(outputs)
        self.state = state = touch(allocate(SOURCE))
        self.address = address_of(state)
        self._decoder = touch(new_decoder(fmt))
        state.decoder = address_of(self._decoder)
        state.channels, state.frame_bytes = fmt.channels, fmt.frame_bytes
        state.pace = 1 / (mixer.GLIDE * fmt.sample_rate)
        mixer.set_at_once(state.signals[DECODED], 1)
        meters.set_up(state.meter, fmt.sample_rate)
        if taps or fmt.sample_rate != sample_rate:
            rates = fmt.sample_rate, sample_rate
            state.filled = resampler.set_up(state.resampler, *rates, taps or resampler.FINE)
        state.stride = state.resampler.taps + FRAME * (4 + 2 * math.ceil(state.resampler.step))
        self._rows = np.full(fmt.channels * state.stride, 0, np.float32)
        state.rows = address_of(self._rows)

        left, right = (routing.weights(fmt.channels, len(outputs), pan) for pan in (-1, 1))
        self._routes = np.nonzero(left + right)
        state.routes.count = count = len(self._routes[0])
        state.routes.sources[:count] = self._routes[0]
        state.routes.sinks[:count] = np.array(outputs)[self._routes[1]]
        self._apply()

    @property
    def level_db(self) -> float:
        """The recent peak, before the gain."""
        return meters.peak_db(self.state.meter)

    def settle(self) -> None:
        """Take up the controls with no glide. It is for before the sound runs."""
        for faders in (self.state.routes.faders, self.state.signals):
            faders["value"] = faders["goal"] = faders["wanted"]

    def _apply(self) -> None:
        with self._changing:
            weights = routing.weights(self.format.channels, self._outputs, self._pan)[self._routes]
            gain = 0 if self._muted else amplitude(self._gain_db)
            self.state.routes.faders["wanted"][: len(weights)] = gain * weights


class Voice(Source):
    """Your own sound, through the codec."""

    def __init__(self, fmt: Format, outputs: Sequence[int]) -> None:
        super().__init__(fmt, fmt.sample_rate, outputs)
        sizes = fmt.frame_bytes + 1, 4 * FRAME * fmt.channels  # a frame and its fate; float32 input
        self._rings = [Ring(BATCH // FRAME + 1, size) for size in sizes]
        self.state.packets, self.state.originals = (ring.address for ring in self._rings)


class Feed(Source):
    """A stream whose packets a program supplies, in order. `wait` lets seconds of audio pass."""

    def __init__(
        self,
        fmt: Format,
        sample_rate: int,
        outputs: Sequence[int],
        buffer: float,
        wait: Callable[[float], None] | None = None,
    ) -> None:
        if not 0 < buffer <= MAX_BUFFER:
            raise RtvqError(f"the buffer must be over 0 and at most {MAX_BUFFER} s, not {buffer} s")
        super().__init__(fmt, sample_rate, outputs)
        reserve, window, capacity = (
            math.ceil(seconds * fmt.sample_rate / FRAME)
            for seconds in (buffer, inbox.WINDOW, inbox.CAPACITY)
        )
        self.state.inbox.reserve, self.state.inbox.window = reserve, window
        packets = Ring(capacity, fmt.frame_bytes + 1)
        self.state.packets = packets.address
        self.inbox, self._wait = inbox.Inbox(self.state.inbox, packets), wait

    def feed(self, payload: Payload) -> None:
        """Queue whole frames to be played. It waits only while the queue is full."""
        size = self.format.frame_bytes
        data = np.asarray(memoryview(payload) if isinstance(payload, bytes) else payload)
        if data.dtype != np.uint8 or data.size % size:  # samples, played as packets, would be loud
            raise RtvqError(
                f"feed takes whole frames of {size} bytes, not {data.size} items of {data.dtype}"
            )
        self._queue(data.reshape(-1, size), ARRIVED)

    def feed_lost(self, frames: int = 1) -> None:
        """Queue concealment in place of frames that never came."""
        if frames < 0:
            raise RtvqError(f"the number of lost frames must be 0 or more, not {frames}")
        self._queue(np.broadcast_to(np.uint8(0), (frames, self.format.frame_bytes)), LOST)

    def run_up(self, frames: int, payload: bytes) -> None:
        """Before anything is fed, decode frames unheard; or conceal them, if `payload` is empty."""
        assert len(payload) in (0, frames * self.format.frame_bytes)
        scratch = np.empty(frames * FRAME * self.format.channels, np.float32)
        data = address_of(np.frombuffer(payload, np.uint8)) if payload else 0
        decode(int(self.state.decoder), frames, data, address_of(scratch))

    def _queue(self, packets: NDArray[np.uint8], fate: int) -> None:
        while len(packets := packets[self.inbox.put(packets, fate) :]):
            if self._wait is None:
                raise RtvqError("the queue is full, and no sound runs to empty it")
            self._wait(0.1)
