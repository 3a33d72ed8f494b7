"""A simulated network, and ends of a link on it. They run the package's own kernels.

Tests and the benchmark use it. Time passes only in `World.run`, as fast as the processor allows.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import rtvq
from rtvq.link.tracks import Tracks
from rtvq.native.compile import c_function, inline, kernel
from rtvq.native.foreign import call_at, copy_bytes, pointer
from rtvq.native.memory import Record, address_of, allocate, array_at, record, record_at
from rtvq.net.guest import Guest
from rtvq.net.host import Host
from rtvq.net.member import Member
from rtvq.net.players import VACANCIES, Band
from rtvq.net.switchboard import Switchboard
from rtvq.stream.drivers.simulated import SimulatedDevice, Simulation
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Plan, Sending
from rtvq.stream.stages.guard import PLAYING, Protection
from tools.benchmark.rig.profiles import SLOT

KEY = bytes(range(16))
_PORTS, _IN_FLIGHT, _LOGGED = 64, 1 << 16, 1 << 12

_PACKET = record(
    octets=(np.uint8, 1500), length=np.int64, source=np.int64, target=np.int64, due=np.float64
)
_PATH = record(
    delays=np.intp,  # float64 delays, each for a SLOT, and negative for a loss; it repeats
    slots=np.int64,
    origin=np.float64,
    latest=(np.float64, _PORTS),  # so that packets to or from each other end keep their order
    reorders=np.bool_,
    doubles=np.bool_,
    packets=np.int64,
    bytes=np.int64,
    largest=np.int64,
)
_PORT = record(
    up=_PATH,
    down=_PATH,
    network=np.intp,
    number=np.int64,
    pump=np.intp,
    board=np.intp,
    packet=np.int64,  # the one that `_receive` gives next, or -1
)
_NETWORK = record(
    ports=(_PORT, (_PORTS,)),
    packets=(_PACKET, (_IN_FLIGHT,)),
    log=(_PACKET, (_LOGGED,)),  # the latest that were sent
    heap=(np.int64, _IN_FLIGHT),  # packets by their times; the unused ones follow
    count=np.int64,
    sent=np.int64,
    time=np.intp,  # the simulation's clock
)


@inline
def _is_before(network: Record, first: int, second: int) -> bool:
    return bool(
        network.packets[network.heap[first]].due < network.packets[network.heap[second]].due
    )


@inline
def _swap(network: Record, first: int, second: int) -> None:
    network.heap[first], network.heap[second] = network.heap[second], network.heap[first]


@kernel
def _travel(path: Record, now: float, size: int, other: int, reorders: bool) -> float:
    """When a packet comes out of the path, or a negative number if it does not."""
    path.packets, path.bytes, path.largest = (
        path.packets + 1,
        path.bytes + size,
        max(path.largest, size),
    )
    delay = array_at(path.delays, path.slots, np.float64)[
        int((now - path.origin) / SLOT) % path.slots
    ]
    if delay < 0 or now < 0:
        return -1.0
    path.latest[other] = now + delay if reorders else max(now + delay, path.latest[other] + 1e-9)
    return float(path.latest[other])


@c_function()
def _send(handle: int, data: int, size: int, _flags: int, address: int, _size: int) -> int:
    port = record_at(handle, _PORT)
    network, target = record_at(port.network, _NETWORK), array_at(address, 1, np.uint8)[0] % _PORTS
    logged = network.log[network.sent % _LOGGED]
    logged.length, logged.source, logged.target = size, port.number, target
    copy_bytes(pointer(logged.octets, 0), data, size)
    network.sent += 1
    down = network.ports[target].down
    reorders = port.up.reorders or down.reorders
    due = _travel(port.up, array_at(network.time, 1, np.float64)[0], size, target, reorders)
    due = _travel(down, due, size, port.number, reorders) if due >= 0 else due
    for copy in range(1 + (port.up.doubles or down.doubles)):
        if due < 0 or network.count == _IN_FLIGHT:
            break
        at, packet = network.count, network.packets[network.heap[network.count]]
        packet.length, packet.source, packet.target = size, port.number, target
        packet.due, network.count = due + 1e-4 * (1 + copy), at + 1
        copy_bytes(pointer(packet.octets, 0), data, size)
        while at and _is_before(network, at, (at - 1) // 2):
            _swap(network, at, (at - 1) // 2)
            at = (at - 1) // 2
    return size


@c_function()
def _receive(handle: int, data: int, room: int, _flags: int, address: int, size_at: int) -> int:
    port = record_at(handle, _PORT)
    if port.packet < 0:
        return -1
    packet, port.packet = record_at(port.network, _NETWORK).packets[port.packet], -1
    copy_bytes(data, pointer(packet.octets, 0), min(packet.length, room))
    array_at(address, 1, np.uint8)[0], array_at(size_at, 1, np.int32)[0] = packet.source, 1
    return int(min(packet.length, room))


@c_function()
def _deliver(address: int) -> int:
    """Hand over each packet that is due, with the clock set back to its time."""
    network = record_at(address, _NETWORK)
    time = array_at(network.time, 1, np.float64)
    now = time[0]
    while network.count and network.packets[network.heap[0]].due <= now:
        packet, at = network.packets[network.heap[0]], 0
        port = network.ports[packet.target]
        port.packet, time[0] = network.heap[0], packet.due
        network.count -= 1
        _swap(network, 0, network.count)
        while 2 * at + 1 < network.count:
            child = 2 * at + 1
            if child + 1 < network.count and _is_before(network, child + 1, child):
                child += 1
            if not _is_before(network, child, at):
                break
            _swap(network, at, child)
            at = child
        if port.pump:
            call_at(port.pump, port.board)
    time[0] = now
    return 0


class Port:
    """A `Wire`, whose address is its number in one byte."""

    def __init__(self, world: "World", number: int) -> None:
        self._world, self.state = world, world.network.ports[number]
        self.state.network, self.state.number = address_of(world.network), number
        self.state.packet = -1
        self.address = bytes([number])
        self.handle = address_of(world.network.ports[number:])
        self.send, self.receive = _send.address, _receive.address
        self.poll = self.at_once = 0
        self.impair()

    def impair(
        self,
        up: ArrayLike = (0.0,),
        down: ArrayLike | None = None,
        *,
        reorders: bool = False,
        doubles: bool = False,
    ) -> None:
        """Set the traces of delays from now on. `down` is `up` by default."""
        self._traces = [np.array(trace, float) for trace in (up, up if down is None else down)]
        for path, trace in zip((self.state.up, self.state.down), self._traces, strict=True):
            path.delays, path.slots, path.origin = address_of(trace), len(trace), self._world.now
            path.reorders, path.doubles = reorders, doubles

    def inject(self, data: bytes, address: bytes) -> None:
        """Send any bytes."""
        payload, target = np.frombuffer(data + b"\0", np.uint8), np.frombuffer(address, np.uint8)
        _send(self.handle, address_of(payload), len(data), 0, address_of(target), 1)


class End:
    """A host or a guest, with a simulated sound card unless it is a relay."""

    def __init__(self, port: Port, member: Member, device: SimulatedDevice | None) -> None:
        self.port, self.member, self.device = port, member, device
        self.tracks: Tracks | None = None
        self.next_tick = 0.0
        self.heard: NDArray[np.float32] = np.zeros((0, 2), np.float32)
        """Its output in the last run."""
        self.costs: NDArray[np.float64] = np.zeros(0)

    @property
    def players(self) -> dict[str, Any]:
        return self.member.band.players


class World:
    def __init__(self) -> None:
        self._simulation, self.network = Simulation(), allocate(_NETWORK)
        self.network.time, self.network.heap = self._simulation.clock, np.arange(_IN_FLIGHT)
        self._simulation.hook(_deliver.address, address_of(self.network))
        self.ends: list[End] = []
        self._ports: list[Port] = []

    @property
    def now(self) -> float:
        return self._simulation.now

    def port(self) -> Port:
        self._ports.append(Port(self, len(self._ports)))
        return self._ports[-1]

    def add(
        self,
        name: str | None,
        host: End | None = None,
        pcm: ArrayLike | None = None,
        fmt: rtvq.Format | None = None,
        *,
        rate: int = 48_000,
        listens: bool = True,
        wait: float | None = None,
        effort: Any = "default",
        key: bytes = KEY,
        port: Port | None = None,
        record: Path | None = None,
        protection: Protection = PLAYING,
        **timing: Any,
    ) -> End:
        """It sends if it has `fmt`. `timing` is for `Simulation.add`: period, ppm and phase."""
        port, clock = port or self.port(), self._simulation.clock
        board = Switchboard(port, host is None, fmt, clock)
        port.state.pump, port.state.board = board.pump, board.address
        loop = device = tracks = None
        if name:
            sending = (
                Sending(fmt, effort, voice=False, outbox=bool(record), transport=board)
                if fmt
                else None
            )
            rate = fmt.sample_rate if fmt else rate
            loop = Loop(
                Plan(rate, (0, 1), sending, vacancies=VACANCIES, protection=protection, clock=clock)
            )
            device = self._simulation.add(loop, pcm, **timing)
            tracks = Tracks(record, loop, name) if record else None
        band = Band(loop if listens else None, wait, tracks.add if tracks else None)
        member: Member
        if host:
            member = Guest(board, key, name or "", fmt, band, host.port.address)
        else:
            member = Host(board, key, name, fmt, band)
        self.ends.append(end := End(port, member, device))
        end.tracks = tracks
        return end

    def move(self, end: End) -> None:
        """Give it another address."""
        old, end.port = end.port, self.port()
        end.port.state.pump, end.port.state.board = old.state.pump, old.state.board
        old.state.pump, end.member.board._state.socket.handle = 0, end.port.handle

    def kill(self, end: End) -> None:
        """It says no goodbye."""
        self.ends.remove(end)
        end.port.state.pump = 0
        if end.device:
            self._simulation.devices.remove(end.device)

    def run(
        self, seconds: float, tick: float = 0.05, keep: bool = True, timed: bool = False
    ) -> None:
        outputs: dict[End, list[Any]] = {
            end: [] for end in self.ends if end.device and (keep or timed)
        }
        for _ in range(round(seconds / tick)):
            for end in self.ends:
                if self.now >= end.next_tick:
                    end.next_tick = self.now + end.member.tick() - 1e-6
                    if end.tracks:
                        end.tracks.advance()
            self._simulation.run(tick, keep, timed)
            for end, parts in outputs.items():
                assert end.device
                parts.append((end.device.output, end.device.costs))
        for end, parts in outputs.items():
            end.heard, end.costs = (np.concatenate(each) for each in zip(*parts, strict=True))

    def log(self) -> list[tuple[int, int, bytes]]:
        """(from, to, the bytes) for the latest packets."""
        sent, log = int(self.network.sent), self.network.log
        entries = (log[at % _LOGGED] for at in range(max(sent - _LOGGED, 0), sent))
        return [
            (int(e["source"]), int(e["target"]), e["octets"][: e["length"]].tobytes())
            for e in entries
        ]
