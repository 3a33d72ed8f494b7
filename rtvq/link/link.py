"""One player's end of a link."""

import dataclasses
import numbers
import os
import time
from collections.abc import Sequence
from typing import Self

from rtvq.codec.encode.effort import Effort
from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.files.paths import Name
from rtvq.filters.chain import Filters
from rtvq.link.running import End, Networked, Repeater, check_type
from rtvq.link.tracks import Tracks
from rtvq.net.limits import CHANNEL_BYTES, DEFAULT_PORT, MOST_BUFFER
from rtvq.net.member import HURRY
from rtvq.net.messages import check_format, check_name
from rtvq.net.players import VACANCIES, Band
from rtvq.stream.drivers.devices import DeviceName
from rtvq.stream.drivers.portaudio import choose_rate, find_route, is_in_use
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Plan
from rtvq.stream.stages import guard
from rtvq.stream.stages.peer import supply
from rtvq.stream.station import Station, count_inputs, plan_outputs, plan_sending

DEFAULT_NAME = "player"
_RECORDING = 0.2  # seconds between two writes
_PATIENCE = 10.0  # seconds to wait for a stalled disk at the end


class Link(Station, Networked):
    """Plays with others inside a `with` block: as a guest of `address`, or with none, as the host.

    The key is `key`, or else `RTVQ_KEY`; a host that has neither makes one. `capture=False` only
    listens, and `playback=False` only sends. `buffer` is in seconds, or None to follow the network.
    `record` names a folder for the tracks. The other options are `Live`'s.

    Everything is compiled and the port is taken when this has been made.
    """

    __slots__ = ("_end", "_name", "_recorder", "_tracks", "format")

    def __init__(
        self,
        address: str | None = None,
        *,
        name: str | None = None,
        key: str | None = None,
        port: int = DEFAULT_PORT,
        bind: str | None = None,
        fmt: Format | None = None,
        buffer: float | None = None,
        record: Name | None = None,
        input: DeviceName = None,
        output: DeviceName = None,
        input_channels: Sequence[int] | None = None,
        output_channels: Sequence[int] | None = None,
        capture: bool = True,
        playback: bool = True,
        filters: Filters = (),
        monitor: bool = False,
        effort: Effort = "default",
        volume_db: float = 0.0,
        period: int | None = None,
        exclusive: bool = False,
    ) -> None:
        if not (capture or playback):
            raise RtvqError("with no input and no output there is nothing to do; run a relay")
        if buffer is not None and not (
            isinstance(buffer, numbers.Real) and 0 <= buffer <= MOST_BUFFER
        ):
            raise RtvqError(f"the buffer must be 0 to {MOST_BUFFER} s, not {buffer!r} s")
        check_type("fmt", fmt, Format)
        check_type("record", record, str, os.PathLike)
        self._name = DEFAULT_NAME if name is None else check_name(name)
        route = find_route(input, output, capture, playback, None if is_in_use() else name)
        rate = fmt.sample_rate if fmt else choose_rate(route, exclusive=exclusive)
        channels = count_inputs(input_channels)
        fmt = fmt or Format.with_frame_bytes(rate, channels, CHANNEL_BYTES * channels)
        self.format = check_format(fmt) if capture else None
        self._end = End(address, key, port, bind, self.format)
        sending = None
        if capture:
            sending = dataclasses.replace(
                plan_sending(route, fmt, effort, filters, input_channels),
                voice=monitor,
                outbox=record is not None,
                transport=self._end.board,
            )
        protection = guard.MONITORING if capture else guard.PLAYING
        outputs = plan_outputs(route, output_channels, 2)
        loop = Loop(
            Plan(rate, outputs, sending, vacancies=VACANCIES, protection=protection, clock="real")
        )
        super().__init__(loop, route, period, exclusive)
        self.monitor, self.volume_db = monitor, volume_db
        self._tracks = None if record is None else Tracks(record, loop, self._name)
        self._recorder = self._tracks and Repeater(self._tracks.advance, _RECORDING)
        listens = playback or record is not None
        self._end.take_part(
            self._name,
            Band(loop if listens else None, buffer, self._tracks.add if self._tracks else None),
        )
        supply.unit.load()  # compiles now, and not when the first player comes

    @property
    def name(self) -> str:
        """As the others see it. The host adds a number to one that is taken."""
        return self._end.member.name

    @property
    def connected(self) -> bool:
        """Whether the host has let this end in, and answers. A host is, while it runs."""
        return self._device is not None and self._end.member.is_connected

    @property
    def copies(self) -> int:
        """How many copies of earlier frames each packet now carries."""
        return self._end.board.copies

    @property
    def recording_fault(self) -> str | None:
        """Why the tracks are not whole, if they are not. The sound goes on regardless."""
        if self._recorder and (error := self._recorder.error):
            return f"the recording has stopped ({getattr(error, 'strerror', None) or error})"
        return self._tracks.fault if self._tracks else None

    def wait_connected(self, seconds: float = 10) -> None:
        """Raise `RtvqError` if the host refuses, or has not answered in that time."""
        end = time.monotonic() + seconds
        while not self.connected:
            self.check()
            if time.monotonic() > end:
                raise RtvqError(
                    "the host does not answer; check the address, the key and its firewall"
                )
            time.sleep(HURRY)

    def check(self) -> None:
        self._end.check()
        super().check()

    def __enter__(self) -> Self:
        try:
            super().__enter__()
        except BaseException:
            if not self._used:
                self._end.close()
            raise
        assert self._device
        member, (inward, outward) = self._end.member, self._device.latencies
        member.card = member.card._replace(input_latency=inward)
        member.band.output_latency = outward
        self._end.start()
        if self._recorder:
            self._recorder.start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            super().__exit__()
        finally:
            self._end.close()
            self._finish_tracks()

    def _finish_tracks(self) -> None:
        if not (self._tracks and self._recorder):
            return
        if not self._recorder.stop(_PATIENCE):
            self._tracks.fault = "the disk takes no more data, so the tracks are cut short"
            return
        try:
            if not self._recorder.error:
                self._tracks.advance(is_last=True)
            self._tracks.close()
        except OSError as error:
            self._recorder.error = self._recorder.error or error
