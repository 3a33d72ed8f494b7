"""All that `rtvq latency` measures, gathered into one report."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.codec.encode.effort import Effort
from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.measure.deadlines import SAFE_LOAD, Timing, read_timing, time_loop
from rtvq.measure.round_trip import RoundTrip, check_repeats, measure_device, measure_loop
from rtvq.measure.tune import synthesise
from rtvq.stream.drivers.devices import Route, check_period
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Sending, through_codec
from rtvq.stream.statistics import read_statistics

PERIODS = (16, 32, 48, 64, 128, 256, 441, 480, 512)
USUAL_PERIOD = 64
MAX_SECONDS = 300


@dataclass(frozen=True)
class Trial:
    """One run through the file driver."""

    signal: str
    delay_samples: int
    timing: Timing


@dataclass(frozen=True)
class DeviceReport:
    input: str
    output: str
    host: str
    direct: RoundTrip
    coded: RoundTrip
    claimed_samples: float
    dropouts: int
    late_callbacks: int
    timing: Timing

    @property
    def troubles(self) -> str:
        return f"{self.dropouts} dropouts reported, {self.late_callbacks} late callbacks"


@dataclass(frozen=True)
class Report:
    sample_rate: int
    channels: int
    bitrate: float
    effort: Effort
    period: int  # the device's, or else the one that was asked for
    device: DeviceReport | None
    trials: list[Trial]

    @property
    def title(self) -> str:
        shape = f"{self.channels} channel(s) at {self.sample_rate} Hz"
        return f"{shape}, {self.bitrate / 1000:g} kbit/s, effort {self.effort}"

    @property
    def trial(self) -> Trial:
        """The run on music at `period`."""
        return next(trial for trial in self.trials if trial.timing.period == self.period)

    @property
    def device_round_trip(self) -> int:
        """Samples. The file driver, which stands in for a missing device, takes none."""
        return self.device.direct.median if self.device else 0

    @property
    def round_trip(self) -> int:
        return self.device.coded.median if self.device else self.trial.delay_samples

    @property
    def loop_delay(self) -> int:
        return self.round_trip - self.device_round_trip

    @property
    def troubled(self) -> bool:
        """Whether the device failed to keep up at its period."""
        device = self.device
        return bool(
            device and (device.dropouts or device.late_callbacks or not device.timing.is_safe)
        )

    @property
    def is_safe(self) -> bool:
        """Whether `advice` is good news."""
        return not self.troubled and self._smallest_fitting() is not None

    @property
    def smallest_safe_period(self) -> int | None:
        """With a device, only the period that was tried can be vouched for, or ruled out."""
        if self.device:
            return 2 * self.period if self.troubled else self.period
        return self._smallest_fitting()

    def _smallest_fitting(self) -> int | None:
        timings = (trial.timing for trial in self.trials)
        return min((t.period for t in timings if t.is_safe and t.period % FRAME == 0), default=None)

    @property
    def advice(self) -> str:
        fitting = self._smallest_fitting()
        if fitting is None:
            return "No period is safe: use --effort fast, fewer channels or a lower bit rate."
        if self.troubled:
            return (
                f"A period of {self.period} samples is not safe here. Measure again at "
                f"{self.smallest_safe_period}, the smallest that may be."
            )
        if self.device:
            shorter = f" The codec would fit in {fitting}." if fitting < self.period else ""
            return f"Smallest period shown to be safe: {self.period} samples.{shorter}"
        return (
            f"Smallest safe period: {fitting} samples, where 99.9% of callbacks take under "
            f"{SAFE_LOAD:.0%} of it.\nA device may need more: measure it with --input and --output."
        )

    def as_dict(self) -> dict[str, Any]:
        return {
            "device_round_trip_samples": self.device_round_trip,
            "round_trip_samples": self.round_trip,
            "smallest_safe_period": self.smallest_safe_period,
            "advice": self.advice,
            **asdict(self),
        }


def measure(
    fmt: Format,
    effort: Effort,
    route: Route | None,
    period: int | None,
    repeats: int,
    seconds: float,
    exclusive: bool = False,
) -> Report:
    """Measure the device, if there is a route, and then the loop alone for `seconds` a trial."""
    check_period(period)
    check_repeats(repeats)
    if not 0 < seconds <= MAX_SECONDS:
        raise RtvqError(f"a timing run must be over 0 and at most {MAX_SECONDS} s, not {seconds} s")
    device = route and _on_device(Sending(fmt, effort), route, period, repeats, exclusive)
    period = device.timing.period if device else period or USUAL_PERIOD

    periods = sorted({*PERIODS, period})
    music = synthesise(
        max(seconds, 2 * periods[-1] / fmt.sample_rate), fmt.sample_rate, fmt.channels
    )
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, music.shape).astype(np.float32)
    delays = {size: measure_loop(Loop(through_codec(fmt, effort)), size) for size in periods}
    runs = [("music", music, size) for size in periods]
    runs += [("noise", noise, period), ("silence", np.zeros_like(music), period)]
    trials = [
        Trial(name, delays[size], time_loop(fmt, effort, pcm, size)) for name, pcm, size in runs
    ]
    return Report(fmt.sample_rate, fmt.channels, fmt.bitrate, effort, period, device, trials)


def _on_device(
    sending: Sending, route: Route, period: int | None, repeats: int, exclusive: bool
) -> DeviceReport:
    direct, coded, claimed, loop = measure_device(sending, route, period, repeats, exclusive)
    names = [device.name for device in route if device]
    figures = read_statistics(loop)
    return DeviceReport(
        input=names[0],
        output=names[1],
        host=route.main.host,
        direct=direct,
        coded=coded,
        claimed_samples=claimed,
        dropouts=figures.dropouts,
        late_callbacks=figures.late_callbacks,
        timing=read_timing(loop),
    )
