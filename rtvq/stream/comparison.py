"""Versions of one sound on a device, for comparing them by ear."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.format import Format
from rtvq.native.atomics import publish
from rtvq.native.memory import address_of, allocate, touch
from rtvq.stream.drivers.devices import DeviceName
from rtvq.stream.drivers.portaudio import choose_rate, find_route
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Plan
from rtvq.stream.sources import Source
from rtvq.stream.stages import guard, versions
from rtvq.stream.station import Station, plan_outputs

HEADROOM = 0.7  # the highest peak; the limiter would tell the versions apart


class Versions(Source):
    """`sounds` are finite, `(versions, samples, channels)` and not empty. The first plays first."""

    def __init__(
        self, sounds: NDArray[np.float32], fmt: Format, sample_rate: int, outputs: Sequence[int]
    ) -> None:
        super().__init__(fmt, sample_rate, outputs)
        scale = HEADROOM / max(np.abs(sounds).max(), HEADROOM)
        self._sounds = np.ascontiguousarray(sounds * scale, np.float32)
        self._versions = state = touch(allocate(versions.VERSIONS))
        state.source, state.samples = self.address, address_of(self._sounds)
        state.length, state.fade = sounds.shape[1], round(versions.FADE * fmt.sample_rate)
        self.state.supplier = versions.supply.address
        self.state.supplier_state = address_of(state)
        self._requests = 0
        self.settle()

    def play(self, version: int) -> None:
        """From the place that the sound has reached."""
        self._requests += 1
        request = versions.MOST * self._requests + range(len(self._sounds))[version]
        publish(self._versions.request, 0, request)


class Comparison(Station):
    """It loops `versions` inside a `with` block. The keywords are those of `Live`."""

    def __init__(
        self,
        sounds: NDArray[np.float32],
        fmt: Format,
        *,
        output: DeviceName = None,
        output_channels: Sequence[int] | None = None,
        volume_db: float = 0.0,
        period: int | None = None,
        name: str | None = None,
        exclusive: bool = False,
    ) -> None:
        route = find_route(None, output, False, True, name)
        rate = choose_rate(route, fmt.sample_rate, exclusive)
        outputs = plan_outputs(route, output_channels, fmt.channels)
        loop = Loop(Plan(rate, outputs, vacancies=1, protection=guard.PLAYING, clock="real"))
        self.versions = Versions(sounds, fmt, rate, outputs)
        loop.seat(0, self.versions)
        super().__init__(loop, route, period, exclusive)
        self.volume_db = volume_db
