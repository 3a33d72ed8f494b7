"""The loop on a sound device, for programs."""

import contextlib
import time
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.decoder import Payload
from rtvq.codec.encode.effort import Effort
from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.stream.batch import ARRIVED, LOST
from rtvq.stream.drivers.devices import Direction, choose_route
from rtvq.stream.drivers.portaudio import POLL, DeviceStream, list_devices
from rtvq.stream.loop import Loop
from rtvq.stream.options import DEFAULT_BUFFER, DeviceName, Listen
from rtvq.stream.stages import guard
from rtvq.stream.stages.inbox import Inbox


class Live(Loop):
    """Microphone, encoder, decoder and loudspeaker, which run inside a `with` block.

    `fmt` defaults to one channel at the device's own rate. `input` and `output` are a device's
    number or a part of its name; `capture=False` and `playback=False` do without one. With `send`,
    `take` gives the encoder's packets. With `receive`, the decoder plays those given to `feed`
    instead, and keeps `buffer` seconds of them in hand. `period` asks the driver for that many
    samples a callback.

    Everything is compiled when this has been made, and the device is not yet open.
    """

    def __init__(
        self,
        fmt: Format | None = None,
        *,
        input: DeviceName = None,
        output: DeviceName = None,
        capture: bool = True,
        playback: bool = True,
        send: bool = False,
        receive: bool = False,
        buffer: float = DEFAULT_BUFFER,
        effort: Effort = "default",
        listen: Listen = "decoded",
        loss: float = 0.0,
        period: int | None = None,
    ) -> None:
        if not capture and (send or not receive):
            raise RtvqError("with capture=False there is no input: set receive, and not send")
        if receive and not playback:
            raise RtvqError("with playback=False there is nothing to play what is received")
        names: dict[Direction, DeviceName] = {"input": input} if capture else {}
        self.route = choose_route(list_devices(), names | ({"output": output} if playback else {}))
        fmt = fmt or Format(self.route.main.sample_rate)
        super().__init__(fmt, effort if capture else None, listen, loss)
        self.add_clock()
        if self.route.output:
            protection = guard.MONITORING if capture else guard.PLAYING
            self.add_speaker(protection, stereo=self.route.output.outputs > 1)
        if send:
            self.add_outbox()
        if receive:
            self.add_inbox(buffer)
        self._period, self._used = period, False
        self._device: DeviceStream | None = None
        self.claimed_latency = 0.0
        """Seconds of input and output latency, by the driver's account, once it is open."""

    def __enter__(self) -> Self:
        if self._used:
            raise RtvqError("a Live runs once; make another")
        self._device = DeviceStream(self, self.route, self._period)
        self._used, self.claimed_latency = True, self._device.claimed_latency
        return self

    def __exit__(self, *_: object) -> None:
        assert self._device is not None
        try:
            if self.route.output:
                self.state.guard.muted[0] = True
                with contextlib.suppress(RtvqError):  # a device that has gone needs no fade
                    self.wait(guard.FADE_OUT + self.claimed_latency)
        finally:
            device, self._device = self._device, None
            device.close()

    def check(self) -> None:
        """Raise `RtvqError` unless the sound is running."""
        if (device := self._device) is None:
            raise RtvqError("the sound runs only inside the `with` block")
        device.check()

    def wait(self, seconds: float) -> None:
        """Let that much audio pass. It raises `RtvqError` if the device stops."""
        end = self.state.samples + seconds * self.format.sample_rate
        self._wait_until(lambda: bool(self.state.samples >= end))

    def take(self) -> bytes:
        """The whole frames that were encoded since the last call. There may be none."""
        if self._outbox is None:
            raise RtvqError("taking packets needs Live(send=True)")
        return self._outbox.take()

    def feed(self, payload: Payload) -> None:
        """Queue whole frames to be played. It waits only while the queue is full."""
        size, data = (
            self.format.frame_bytes,
            np.asarray(memoryview(payload) if isinstance(payload, bytes) else payload),
        )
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

    def drain(self) -> None:
        """End what is fed, and wait until all of it has been played."""
        inbox = self._receiver()
        inbox.end()
        self._wait_until(lambda: len(inbox) == 0)
        self.wait((self.state.period + self.format.frame_samples) / self.format.sample_rate)

    def _queue(self, packets: NDArray[np.uint8], fate: int) -> None:
        inbox = self._receiver()
        while len(packets := packets[inbox.put(packets, fate) :]):
            self.wait(0.1)

    def _receiver(self) -> Inbox:
        if self._inbox is None:
            raise RtvqError("feeding packets needs Live(receive=True)")
        return self._inbox

    def _wait_until(self, done: Callable[[], bool]) -> None:
        while not done():
            self.check()
            time.sleep(POLL)
