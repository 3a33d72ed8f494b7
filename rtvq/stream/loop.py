"""A plan made real: the callback's memory, and the controls that other threads may touch."""

import math
from collections.abc import Callable

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.codec.state import new_encoder
from rtvq.errors import RtvqError
from rtvq.filters import Chain
from rtvq.native import clock
from rtvq.native.atomics import publish
from rtvq.native.helper import compile_apart
from rtvq.native.memory import address_of, allocate, touch
from rtvq.stream.callback import LOOP, process
from rtvq.stream.options import LISTENS, Listen
from rtvq.stream.plan import Plan, Sending
from rtvq.stream.sources import Feed, Source, Voice, amplitude, check_gain
from rtvq.stream.stages import guard, meters, mixer
from rtvq.stream.stages.outbox import Outbox
from rtvq.stream.stages.source import CERTAIN

QUEUE = 30.0  # seconds of packets that the outbox holds, at least
MUTING = 0.005  # seconds in which the microphone fades

# These two halves take about as long to compile.
_ENCODING = ("rtvq.codec.encode.loop",)
_PLAYING = ("rtvq.codec.decode.loop", "rtvq.codec.state", "rtvq.stream.callback")

# The weights of the decoded sound, the encoder's input and the residual.
_SIGNALS = {"decoded": (1, 0, 0), "original": (0, 1, 0), "residual": (0, 0, 1), "error": (-1, 1, 0)}


class Loop:
    """A driver calls `callback` with `address`, and keeps the loop alive until it has stopped.

    Nothing that the callback can reach is freed before that. `wait` is for feeds that are full.
    """

    def __init__(self, plan: Plan, wait: Callable[[float], None] | None = None) -> None:
        if plan.sending:
            compile_apart(_ENCODING, _PLAYING)
        self.plan, self.sample_rate = plan, plan.sample_rate
        self.state = state = touch(allocate(LOOP))
        state.mix.channels = self.output_width = max(plan.outputs) + 1
        state.mix.pace = 1 / (mixer.GLIDE * plan.sample_rate)
        mixer.set_at_once(state.mix.volume, 1)
        guard.set_up(state.guard, plan.sample_rate, plan.protection)
        self.is_guarded = plan.protection.ceiling <= 1
        meters.set_up(state.meter, plan.sample_rate)
        state.timing.sample_time, state.is_timed = 1 / plan.sample_rate, plan.clock != "none"
        if isinstance(plan.clock, int):
            state.timing.clock.simulated = plan.clock
        else:
            clock.set_up(state.timing.clock, own_time=plan.clock == "processor")
        if plan.probe:
            plan.probe.attach(state.probe)

        self.voice: Voice | None = None
        self.outbox: Outbox | None = None
        self.filters: Chain | None = None
        self.input_width = 0
        if plan.sending:
            self._build_sender(plan.sending)
        self.feeds = tuple(
            Feed(fmt, plan.sample_rate, plan.outputs, plan.buffer, wait) for fmt in plan.feeds
        )
        self._fixed: list[Source] = [*([self.voice] if self.voice else []), *self.feeds]
        state.place_count = len(self._fixed) + plan.vacancies
        self._places = np.zeros((2, state.place_count), np.int64)
        self._places[0, : len(self._fixed)] = [source.address for source in self._fixed]
        state.places, state.in_use = map(address_of, self._places)
        self._seated: dict[int, Source] = {}
        self._leaving: list[tuple[int, Source]] = []  # each with `samples` when it left
        self._listen: Listen = "decoded"
        self._volume_db = self._loss = 0.0
        self._monitor = True
        self.address, self.callback = address_of(state), process.address

    def _build_sender(self, sending: Sending) -> None:
        fmt, sender = sending.format, self.state.sender
        inputs = sending.inputs or tuple(range(fmt.channels))
        if len(inputs) != fmt.channels:
            raise RtvqError(
                f"{len(inputs)} input channel(s) are named, for a format of {fmt.channels}"
            )
        sender.channels, sender.picks[: fmt.channels] = fmt.channels, inputs
        sender.width = self.input_width = max(max(inputs) + 1, sending.width)
        sender.is_straight = inputs == tuple(range(self.input_width))
        sender.pace = 1 / (MUTING * fmt.sample_rate)
        mixer.set_at_once(sender.microphone, 1)
        meters.set_up(sender.meter, fmt.sample_rate)
        if sending.filters:
            self.filters = Chain(sending.filters, fmt.sample_rate, fmt.channels)
            sender.filters = self.filters.address
        self._encoder = touch(new_encoder(fmt, sending.effort))
        sender.encoder = address_of(self._encoder)
        if sending.voice:
            self.voice = voice = Voice(fmt, self.plan.outputs)
            sender.voice, sender.originals = voice.state.packets, voice.state.originals
            self.state.voice = voice.address
        if sending.outbox:
            self.outbox = Outbox(math.ceil(QUEUE * fmt.sample_rate / FRAME), fmt.frame_bytes)
            sender.outbox = self.outbox.ring.address
        if transport := sending.transport:
            sender.transport, sender.transport_state = transport.take_frame, transport.address

    def prepare(self, driver_buffer: float = 0.0) -> None:
        """A driver calls this before each start. At the first, the controls need not glide."""
        self.state.timing.buffered = driver_buffer
        if self.samples == 0:
            for fader in (self.state.mix.volume, self.state.sender.microphone):
                mixer.set_at_once(fader, fader.wanted)
            if self.state.guard.muted[0]:
                self.state.guard.fade = 0
            for source in self._fixed:
                source.settle()

    def seat(self, vacancy: int, source: Source | None) -> None:
        """Put a source in one of the plan's vacancies, or empty it. One thread at a time may."""
        publish(self._places[0], len(self._fixed) + vacancy, source.address if source else 0)
        # A callback that is under way reads the old source, until `samples` has moved.
        self._leaving = [entry for entry in self._leaving if entry[0] == self.samples]
        if old := self._seated.pop(vacancy, None):
            self._leaving.append((self.samples, old))
        if source:
            self._seated[vacancy] = source

    @property
    def samples(self) -> int:
        """How many the driver has been given."""
        return int(self.state.samples[0])

    @property
    def period(self) -> int:
        """The most samples that the driver has wanted at once."""
        return int(self.state.moment.period)

    @property
    def delay(self) -> int:
        """The samples by which your own voice is late."""
        return int(self.state.delay)

    @property
    def cleaned_samples(self) -> int:
        by_encoder = int(self._encoder.cleaned) if self.plan.sending else 0
        return by_encoder + (self.filters.cleaned_samples if self.filters else 0)

    @property
    def listen(self) -> Listen:
        """What comes out. A change glides, so it makes no click."""
        return self._listen

    @listen.setter
    def listen(self, choice: Listen) -> None:
        if choice not in LISTENS:
            raise RtvqError(f"listen must be one of {', '.join(LISTENS)}, not {choice!r}")
        self._listen = choice
        # The choice is about your own voice. Unless that is monitored, the feeds stand in for it.
        decoded, original, residual = _SIGNALS[choice]
        own = (decoded, original, residual) if self._monitor else (0, original, 0)
        fed = _SIGNALS["decoded"] if self._monitor and self.voice else (decoded, 0, residual)
        for source in self._fixed:
            source.state.signals["wanted"] = own if source is self.voice else fed

    @property
    def monitor(self) -> bool:
        """Whether your own voice is heard through the codec."""
        return self._monitor

    @monitor.setter
    def monitor(self, monitor: bool) -> None:
        if monitor and not self.voice:
            raise RtvqError(
                "there is no voice to monitor: it needs an input, and on a link monitor=True"
            )
        self._monitor = bool(monitor)
        self.listen = self._listen

    @property
    def loss(self) -> float:
        """The percentage of packets that are dropped before each decoder."""
        return self._loss

    @loss.setter
    def loss(self, percent: float) -> None:
        if not 0 <= percent <= 100:
            raise RtvqError(f"the loss must be 0 to 100 percent, not {percent}")
        self._loss = float(percent)
        for source in self._fixed:
            source.state.loss[0] = round(percent / 100 * CERTAIN)

    @property
    def volume_db(self) -> float:
        """The gain of the whole mix, before the limiter."""
        return self._volume_db

    @volume_db.setter
    def volume_db(self, db: float) -> None:
        self._volume_db = check_gain("the volume", db)
        self.state.mix.volume.wanted = amplitude(db)

    @property
    def input_muted(self) -> bool:
        """Whether silence is encoded, sent and recorded in place of the input."""
        return bool(self.state.sender.microphone.wanted == 0)

    @input_muted.setter
    def input_muted(self, muted: bool) -> None:
        self.state.sender.microphone.wanted = not muted

    @property
    def howling(self) -> bool:
        return bool(self.state.guard.howls > self.state.guard.forgiven[0])

    @property
    def muted(self) -> bool:
        """Whether the output is silenced, by this switch or for howling. False fades it in."""
        return bool(self.state.guard.muted[0]) or self.howling

    @muted.setter
    def muted(self, muted: bool) -> None:
        self.state.guard.muted[0] = bool(muted)
        self.state.guard.forgiven[0] = self.state.guard.howls
