"""The callback's memory, and the controls that other threads may touch while it runs."""

import math

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.codec.encode.effort import Effort
from rtvq.codec.format import Format
from rtvq.codec.state import new_decoder, new_encoder
from rtvq.errors import RtvqError
from rtvq.native import clock
from rtvq.native.memory import address_of, allocate, touch
from rtvq.native.ring import Ring
from rtvq.stream import link
from rtvq.stream.batch import MAX_FRAMES, MAX_SAMPLES
from rtvq.stream.callback import LOOP, callback_address
from rtvq.stream.options import LISTENS, MAX_BUFFER, Listen
from rtvq.stream.stages import guard, inbox, meters, mixer
from rtvq.stream.stages.outbox import Outbox
from rtvq.stream.stages.probe import Probe
from rtvq.stream.statistics import Statistics, read_statistics

QUEUE = 30.0  # seconds of packets that the outbox and the inbox hold, at least


class Loop:
    """One stream's way from input to output. A driver calls `callback` with `address`.

    Whoever starts a driver keeps the loop alive until that driver has stopped. `effort` is None
    for a loop with no input. The `add_` methods are for before the start.
    """

    def __init__(
        self,
        fmt: Format,
        effort: Effort | None = "default",
        listen: Listen = "decoded",
        loss: float = 0.0,
    ) -> None:
        self.format = fmt
        self.state = state = allocate(LOOP)
        self._inbox: inbox.Inbox | None = None
        self._outbox: Outbox | None = None
        self.listen, self.loss = listen, loss

        self._encoder = None if effort is None else new_encoder(fmt, effort)
        self._decoder = new_decoder(fmt)
        for memory in (state, self._decoder, self._encoder):
            if memory is not None:
                touch(memory)
        self._rings = (
            Ring(MAX_SAMPLES + FRAME, 4 * fmt.channels),
            Ring(MAX_FRAMES, fmt.frame_bytes),
            Ring(MAX_SAMPLES + 2 * FRAME, 4 * fmt.channels),
        )
        state.capture, state.packets, state.playback = (ring.address for ring in self._rings)
        state.encoder = 0 if self._encoder is None else address_of(self._encoder)
        state.link.decoder = address_of(self._decoder)
        state.batch.channels = state.output_channels = fmt.channels
        state.batch.frame_bytes = fmt.frame_bytes
        state.timing.sample_time = 1 / fmt.sample_rate
        state.meters.leak = 1 / (meters.MEMORY * fmt.sample_rate)
        mixer.set_up(state.mixer, fmt.sample_rate, listen)
        self.address, self.callback = address_of(state), callback_address()

    def add_speaker(self, protection: guard.Protection, stereo: bool = False) -> None:
        """Guard the output. `stereo` sends a single channel to both ears."""
        guard.set_up(self.state.guard, self.format.sample_rate, protection)
        self.state.output_channels = max(self.format.channels, 2 if stereo else 1)

    def add_clock(self, own_time: bool = False) -> None:
        """Time every callback: in real time, or only while its thread has a processor."""
        clock.set_up(self.state.timing.clock, own_time)

    def add_outbox(self) -> Outbox:
        """Queue a copy of every packet."""
        self._outbox = Outbox(self.state.outbox, self._frames(QUEUE), self.format.frame_bytes)
        return self._outbox

    def add_inbox(self, buffer: float) -> inbox.Inbox:
        """Decode packets from outside, with `buffer` seconds of them in hand."""
        if not 0 < buffer <= MAX_BUFFER:
            raise RtvqError(f"the buffer must be over 0 and at most {MAX_BUFFER} s, not {buffer} s")
        state = self.state.inbox
        state.reserve, state.window = self._frames(buffer), self._frames(inbox.WINDOW)
        self._inbox = inbox.Inbox(state, self._frames(QUEUE), self.format.frame_bytes)
        return self._inbox

    def add_probe(self, coded: NDArray[np.float32], direct: NDArray[np.float32]) -> Probe:
        """Play these signals, the first through the codec, and keep the input instead."""
        self._probe = Probe(self.state.probe, coded, direct)
        return self._probe

    def _frames(self, seconds: float) -> int:
        return math.ceil(seconds * self.format.sample_rate / FRAME)

    @property
    def listen(self) -> Listen:
        """What comes out. A change glides, so it makes no click."""
        return LISTENS[int(self.state.mixer.listen[0])]

    @listen.setter
    def listen(self, choice: Listen) -> None:
        if choice not in LISTENS:
            raise RtvqError(f"listen must be one of {', '.join(LISTENS)}, not {choice!r}")
        self.state.mixer.listen[0] = LISTENS.index(choice)

    @property
    def loss(self) -> float:
        """The percentage of packets that are dropped before the decoder."""
        return round(100 * int(self.state.link.loss[0]) / link.CERTAIN, 6)

    @loss.setter
    def loss(self, percent: float) -> None:
        if not 0 <= percent <= 100:
            raise RtvqError(f"the loss must be 0 to 100 percent, not {percent}")
        self.state.link.loss[0] = round(percent / 100 * link.CERTAIN)

    @property
    def muted(self) -> bool:
        """Whether the output is silenced, by this switch or for howling. False fades it in."""
        return bool(self.state.guard.muted[0]) or self.statistics().howling

    @muted.setter
    def muted(self, muted: bool) -> None:
        self.state.guard.muted[0] = bool(muted)
        self.state.guard.forgiven[0] = self.state.guard.howls

    def statistics(self) -> Statistics:
        """The figures as they stand. It never waits for the audio thread, or holds it up."""
        cleaned = 0 if self._encoder is None else int(self._encoder.cleaned)
        return read_statistics(self.state, cleaned, 0 if self._inbox is None else len(self._inbox))
