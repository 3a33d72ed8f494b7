"""Runs several loops, each on a crystal of its own, as fast as the processor allows."""

import numpy as np
from numba import types
from numpy.typing import ArrayLike, NDArray

from rtvq.native import clock
from rtvq.native.compile import typed_entry
from rtvq.native.foreign import call_at
from rtvq.native.memory import address_of, allocate, array_at, record, record_at
from rtvq.stream.drivers.driven import ULONG, Driven

MOST = 32  # devices

_DEVICE = record(
    callback=np.intp,
    state=np.intp,
    input=np.intp,  # the address of samples that repeat; a period more of them follow
    input_bytes=np.intp,  # in one sample of all channels
    input_length=np.intp,
    output=np.intp,
    output_bytes=np.intp,  # 0 to write every period in the same place
    costs=np.intp,  # the address of a float64 for each callback's processor time, or 0
    period=np.intp,
    interval=np.float64,  # seconds
    origin=np.float64,
    calls=np.int64,
    first_call=np.int64,  # of this run
)

_WORLD = record(
    devices=(_DEVICE, (MOST,)),
    clock=clock.CLOCK,
    time=(np.float64, 1),
    count=np.intp,
    hook=np.intp,  # a C function `(hook_state)` that is called before each callback, or 0
    hook_state=np.intp,
)


@typed_entry(types.intp, types.float64)
def _run(address: int, end: float) -> None:
    world = record_at(address, _WORLD)
    while True:
        chosen, soonest = -1, end
        for index in range(world.count):
            device = world.devices[index]
            due = device.origin + device.calls * device.interval
            if due < soonest:
                chosen, soonest = index, due
        world.time[0] = soonest
        if world.hook:
            call_at(world.hook, world.hook_state)
        if chosen < 0:
            return
        device = world.devices[chosen]
        call = device.calls - device.first_call
        source = (
            device.input + device.calls * device.period % device.input_length * device.input_bytes
        )
        sink = device.output + call * device.period * device.output_bytes
        began = clock.now(world.clock) if device.costs else 0.0
        call_at(device.callback, source, sink, ULONG(device.period), 0, ULONG(0), device.state)
        if device.costs:
            array_at(device.costs, call + 1, np.float64)[call] = clock.now(world.clock) - began
        device.calls += 1


class SimulatedDevice:
    """One loop's sound card. `output` and `costs` are those of the last run that kept them."""

    def __init__(self, loop: Driven, period: int, interval: float, pcm: NDArray[np.float32]):
        self.loop, self.period, self.interval, self.length = loop, period, interval, len(pcm)
        self.input = np.ascontiguousarray(np.resize(pcm, (len(pcm) + period, pcm.shape[1])))
        self.origin, self.calls = 0.0, 0
        self.output = np.zeros((0, loop.output_width), np.float32)
        self.costs = np.zeros(0)


class Simulation:
    """Give each loop's plan `clock`, so that it reads the simulated time."""

    def __init__(self) -> None:
        self._world = allocate(_WORLD)
        clock.set_up(self._world.clock, own_time=True)
        self._world.time[0] = 1.0  # a time of 0 means "never" to the stages
        self.clock = address_of(self._world.time)
        self.devices: list[SimulatedDevice] = []

    @property
    def now(self) -> float:
        return float(self._world.time[0])

    def hook(self, function: int, state: int) -> None:
        """Have a C function called whenever the time has moved, as a network would need."""
        self._world.hook, self._world.hook_state = function, state

    def add(
        self,
        loop: Driven,
        pcm: ArrayLike | None = None,
        period: int = 64,
        ppm: float = 0,
        phase: float = 0,
    ) -> SimulatedDevice:
        """Start a device, `phase` periods from now, whose input is `pcm` over and over."""
        rows = np.zeros((1, loop.input_width)) if pcm is None else np.asarray(pcm)
        rows = rows.astype(np.float32).reshape(len(rows), loop.input_width)
        interval = period / (loop.sample_rate * (1 + 1e-6 * ppm))
        self.devices.append(device := SimulatedDevice(loop, period, interval, rows))
        device.origin = self.now + phase * interval
        loop.prepare()
        return device

    def run(self, seconds: float, keep: bool = True, timed: bool = False) -> None:
        """Let time pass. Without `keep`, the outputs are dropped as they are made."""
        self._world.count = len(self.devices)
        pairs = list(zip(self.devices, self._world.devices[: len(self.devices)], strict=True))
        for device, state in pairs:
            loop, most = device.loop, int(seconds / device.interval) + 2
            device.output = np.zeros(
                (device.period * (most if keep else 1), loop.output_width), "f4"
            )
            device.costs = np.zeros(most if timed else 0)
            state.callback, state.state = loop.callback, loop.address
            state.input, state.input_bytes = address_of(device.input), 4 * loop.input_width
            state.input_length, state.period = device.length, device.period
            state.output = address_of(device.output)
            state.output_bytes = 4 * loop.output_width if keep else 0
            state.costs = address_of(device.costs) if timed else 0
            state.interval, state.origin = device.interval, device.origin
            state.calls = state.first_call = device.calls
        _run(address_of(self._world), self.now + seconds)
        for device, state in pairs:
            made, device.calls = int(state.calls) - device.calls, int(state.calls)
            device.output = device.output[: made * device.period * keep]
            device.costs = device.costs[:made]
