"""A loop on a sound device: what `Live` and the network link have in common."""

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Generic, Self, TypeVar

from rtvq.codec.encode.effort import Effort
from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.filters import Filter
from rtvq.filters.chain import Filters, as_filters
from rtvq.stream.drivers.devices import Route
from rtvq.stream.drivers.portaudio import DeviceStream
from rtvq.stream.loop import Loop
from rtvq.stream.options import Listen
from rtvq.stream.plan import Sending
from rtvq.stream.sources import Source
from rtvq.stream.stages import guard
from rtvq.stream.stages.routing import check_channels
from rtvq.stream.statistics import Statistics, read_statistics

Value = TypeVar("Value")
_LONGEST_SLEEP = 0.3  # seconds between two looks at whether the device has stopped
_LONGEST_FADE = 0.2  # seconds to wait for a fade-out to leave the driver


def count_inputs(input_channels: Sequence[int] | None) -> int:
    return 1 if input_channels is None else len(check_channels("input_channels", input_channels))


def plan_sending(
    route: Route,
    fmt: Format,
    effort: Effort,
    filters: Filters,
    input_channels: Sequence[int] | None,
) -> Sending:
    inputs = None if input_channels is None else check_channels("input_channels", input_channels)
    return Sending(fmt, effort, as_filters(filters), inputs, route.least_inputs)


def plan_outputs(route: Route, output_channels: Sequence[int] | None, most: int) -> tuple[int, ...]:
    """By default, enough for `most` channels and for both ears, as far as the device has them."""
    if output_channels is not None:
        return check_channels("output_channels", output_channels)
    return tuple(range(min(max(most, 2), route.output.outputs if route.output else 1)))


class _Control(Generic[Value]):
    """One of the loop's controls, under the same name."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name, self.__doc__ = name, getattr(Loop, name).__doc__

    def __get__(self, station: "Station | None", _: type) -> Value:
        return self if station is None else getattr(station._loop, self._name)  # type: ignore[return-value]

    def __set__(self, station: "Station", value: Value) -> None:
        setattr(station._loop, self._name, value)


class Station:
    """Holds a loop, and runs it inside a `with` block."""

    # With slots, setting a misspelt control is an error. A subclass that names none has a dict.
    __slots__ = (
        *("route", "claimed_latency", "__weakref__"),
        *("_loop", "_period", "_exclusive", "_used", "_device"),
    )

    listen = _Control[Listen]()
    loss = _Control[float]()
    monitor = _Control[bool]()
    muted = _Control[bool]()
    input_muted = _Control[bool]()
    volume_db = _Control[float]()

    def __init__(self, loop: Loop, route: Route, period: int | None, exclusive: bool) -> None:
        self._loop, self.route = loop, route
        self._period, self._exclusive, self._used = period, exclusive, False
        self._device: DeviceStream | None = None
        self.claimed_latency = 0.0
        """Seconds of input and output latency, by the driver's account, once it is open."""

    @property
    def sample_rate(self) -> int:
        """The devices'."""
        return self._loop.sample_rate

    @property
    def voice(self) -> Source | None:
        """Your own sound in the mix, if there is an input; on a link, only with `monitor`."""
        return self._loop.voice

    @property
    def filters(self) -> tuple[Filter, ...]:
        return self._loop.filters.filters if self._loop.filters else ()

    def statistics(self) -> Statistics:
        """The figures as they stand. It never waits for the audio thread, or holds it up."""
        return read_statistics(self._loop)

    def __enter__(self) -> Self:
        if self._used:
            raise RtvqError(f"a {type(self).__name__} runs once; make another")
        self._device = DeviceStream(self._loop, self.route, self._period, self._exclusive)
        self._used, self.claimed_latency = True, sum(self._device.latencies)
        return self

    def __exit__(self, *_: object) -> None:
        assert self._device is not None
        try:
            if self.route.output:
                self._loop.state.guard.muted[0] = True
                with contextlib.suppress(RtvqError):  # a device that has gone needs no fade
                    self.wait(guard.FADE_OUT + min(self.claimed_latency, _LONGEST_FADE))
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
        end = self._loop.samples + seconds * self.sample_rate
        self._wait_until(lambda: (end - self._loop.samples) / self.sample_rate)

    def _wait_until(self, left: Callable[[], float]) -> None:
        """`left` gives the seconds that there are to go."""
        while (seconds := left()) > 0:
            self.check()
            time.sleep(min(seconds + self._loop.period / self.sample_rate / 2, _LONGEST_SLEEP))
