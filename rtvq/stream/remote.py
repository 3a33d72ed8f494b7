"""The memory of a source whose frames come over a network."""

from collections.abc import Sequence

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.codec.format import Format
from rtvq.codec.state import new_decoder
from rtvq.native.memory import address_of, allocate, touch
from rtvq.native.ring import Ring
from rtvq.stream.sources import Source
from rtvq.stream.stages import jitter, peer, resampler

_KEPT = 1.25  # seconds of frames: twice the longest wait, and the second decoder's lag
_BURST = 4.0  # seconds of frames that may arrive between two callbacks
_RELAYED = 60.0  # seconds of frames, with their copies, that may wait for a recorder


class Remote(Source):
    """`wait` is in seconds, or None to follow the network. Frames go into `arrivals`."""

    def __init__(
        self,
        fmt: Format,
        sample_rate: int,
        outputs: Sequence[int],
        wait: float | None = None,
        arrivals: Ring | None = None,
    ) -> None:
        is_recording = arrivals is not None
        super().__init__(
            fmt, sample_rate, outputs, resampler.FINE if is_recording else resampler.QUICK
        )
        self.peer = state = touch(allocate(peer.PEER))
        self.arrivals = self._ring(_BURST) if arrivals is None else arrivals
        slots = 1 << self._frames(2 * peer.HORIZON if is_recording else _KEPT).bit_length()
        state.slot_bytes = peer.SLOT_BYTES + fmt.frame_bytes + -fmt.frame_bytes % 8
        self._store = np.full(slots * state.slot_bytes // 8, np.iinfo(np.int64).min)  # no number
        self._second = touch(new_decoder(fmt))
        state.store, state.second = address_of(self._store), address_of(self._second)
        state.source, state.arrivals, state.slots = self.address, self.arrivals.address, slots
        state.ratio, state.is_recording = fmt.sample_rate / sample_rate, is_recording
        state.fixed_wait = -1 if wait is None else wait * sample_rate
        jitter.set_up(state.jitter, sample_rate)
        self.state.supplier, self.state.supplier_state = peer.supply.address, address_of(state)

    def recorded(self, outputs: Sequence[int]) -> "Remote":
        """A twin that gets the same frames, and puts each where it usually arrives, with no wait.

        Call it before this one is played. Whoever drives the twin stays behind `received_until`.
        """
        self._relay = self._ring(_RELAYED)
        self.peer.relay = self._relay.address
        return Remote(self.format, int(self.peer.jitter.rate), outputs, 0, self._relay)

    @property
    def received_until(self) -> float:
        """The time, in this end's samples, at which the newest frame would usually have come."""
        return float(self.peer.newest * FRAME / self.peer.ratio + self.peer.jitter.usual)

    @property
    def waits_long(self) -> bool:
        """Whether its wait is about the most for playing, so that later frames add no delay."""
        wait = self.peer.fixed_wait if self.peer.fixed_wait >= 0 else self.peer.jitter.wait
        return bool(wait >= 0.9 * jitter.PLAYABLE_WAIT * self.peer.jitter.rate)

    def _frames(self, seconds: float) -> int:
        return round(seconds * self.format.sample_rate / FRAME)

    def _ring(self, seconds: float) -> Ring:
        size = peer.ARRIVAL_BYTES + self.format.frame_bytes
        return Ring(self._frames(seconds), size + -size % 8)
