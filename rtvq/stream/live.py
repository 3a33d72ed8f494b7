"""The loop on a sound device, for programs."""

import dataclasses
import weakref
from collections.abc import Sequence

from rtvq.codec.core.layout import FRAME
from rtvq.codec.decoder import Payload
from rtvq.codec.encode.effort import Effort
from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.filters.chain import Filters
from rtvq.stream.drivers.devices import DeviceName
from rtvq.stream.drivers.portaudio import choose_rate, find_route
from rtvq.stream.loop import Loop
from rtvq.stream.options import DEFAULT_BUFFER, Listen
from rtvq.stream.plan import Plan
from rtvq.stream.sources import Feed
from rtvq.stream.stages import guard, resampler
from rtvq.stream.stages.outbox import Run
from rtvq.stream.station import Station, count_inputs, plan_outputs, plan_sending


class Live(Station):
    """Microphone, filters, encoder, decoders and loudspeaker, which run inside a `with` block.

    `fmt` defaults to one channel, at 48 kHz if the devices take that. `input` and `output` are a
    device's number or a part of its name; `capture=False` and `playback=False` do without one.
    With `send`, `take` gives the encoder's packets. `sources` are the formats of streams to be fed
    and heard, with `buffer` seconds of each in hand; `receive` adds one of `fmt` before them. Your
    own voice is heard if there are none, or with `monitor`. docs/live.md has the other options.

    Everything is compiled when this has been made, and the device is not yet open.
    """

    __slots__ = ("format",)

    def __init__(
        self,
        fmt: Format | None = None,
        *,
        input: DeviceName = None,
        output: DeviceName = None,
        input_channels: Sequence[int] | None = None,
        output_channels: Sequence[int] | None = None,
        capture: bool = True,
        playback: bool = True,
        filters: Filters = (),
        send: bool = False,
        receive: bool = False,
        sources: Sequence[Format] = (),
        monitor: bool | None = None,
        buffer: float = DEFAULT_BUFFER,
        effort: Effort = "default",
        listen: Listen = "decoded",
        loss: float = 0.0,
        volume_db: float = 0.0,
        period: int | None = None,
        name: str | None = None,
        exclusive: bool = False,
    ) -> None:
        if not capture and (send or filters or not (receive or sources)):
            raise RtvqError(
                "with capture=False there is no input: set receive or sources, not send or filters"
            )
        if (receive or sources) and not playback:
            raise RtvqError("with playback=False there is nothing to play what is received")
        if not all(isinstance(source, Format) for source in sources):
            raise RtvqError("each of sources must be an rtvq.Format")
        route = find_route(input, output, capture, playback, name)
        if fmt is None:
            fmt = Format(choose_rate(route, exclusive=exclusive), count_inputs(input_channels))
        self.format = fmt
        feeds = (fmt, *sources) if receive else tuple(sources)
        sending = None
        if capture:
            sending = plan_sending(route, fmt, effort, filters, input_channels)
            sending = dataclasses.replace(sending, outbox=send)
        protection = guard.MONITORING if capture else guard.PLAYING
        plan = Plan(
            fmt.sample_rate if capture else choose_rate(route, feeds[0].sample_rate, exclusive),
            plan_outputs(route, output_channels, max(each.channels for each in (fmt, *feeds))),
            sending,
            feeds,
            buffer,
            protection=protection if playback else guard.UNGUARDED,
            clock="real",
        )
        myself = weakref.proxy(self)  # so that the loop's memory goes when this does
        super().__init__(Loop(plan, lambda seconds: myself.wait(seconds)), route, period, exclusive)
        self.monitor = not feeds if monitor is None else monitor
        self.listen, self.loss, self.volume_db = listen, loss, volume_db

    @property
    def sources(self) -> tuple[Feed, ...]:
        """Each has `feed`, `feed_lost`, `gain_db`, `pan`, `muted`, `level_db` and `format`."""
        return self._loop.feeds

    def take(self) -> bytes:
        """The whole frames that were encoded since the last call. There may be none."""
        if self._loop.outbox is None:
            raise RtvqError("taking packets needs Live(send=True)")
        return self._loop.outbox.take()

    def take_runs(self) -> list[Run]:
        """As `take`, for a recorder: each stretch with no gap, and its place in time."""
        assert self._loop.outbox is not None
        return self._loop.outbox.runs()

    def feed(self, payload: Payload) -> None:
        """Queue whole frames for the first source. It waits only while the queue is full."""
        self._fed()[0].feed(payload)

    def feed_lost(self, frames: int = 1) -> None:
        """Queue concealment for the first source, in place of frames that never came."""
        self._fed()[0].feed_lost(frames)

    def drain(self) -> None:
        """End what is fed, and wait until all of it has been played."""
        for source in self._fed():
            source.inbox.end()
        self._wait_until(
            lambda: max(len(each.inbox) * FRAME / each.format.sample_rate for each in self.sources)
        )
        slowest = min(self.sample_rate, *(each.format.sample_rate for each in self.sources))
        self.wait(self.statistics().period / self.sample_rate + (FRAME + resampler.FINE) / slowest)

    def _fed(self) -> tuple[Feed, ...]:
        if not self.sources:
            raise RtvqError("feeding packets needs Live(receive=True)")
        return self.sources
