"""The threads of one end of a link, and what a link and a relay both offer."""

import contextlib
import ipaddress
import secrets
import threading
from collections.abc import Callable, Mapping
from typing import Self

import ifaddr

from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.net import keys, wire
from rtvq.net.guest import Guest
from rtvq.net.host import Host
from rtvq.net.limits import DEFAULT_PORT
from rtvq.net.member import HURRY, Member
from rtvq.net.players import Band, Player
from rtvq.net.switchboard import Switchboard


def check_type(name: str, value: object, *kinds: type) -> None:
    if value is not None and not isinstance(value, kinds):
        raise RtvqError(f"{name} must be {kinds[0].__name__}, not {type(value).__name__}")


class Repeater:
    """Calls `step` on a thread of its own until `stop`, or until it raises.

    `step` returns the seconds until its next call, or None for `interval`.
    """

    def __init__(self, step: Callable[[], float | None], interval: float = 0) -> None:
        self.error: Exception | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(step, interval), daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, patience: float | None = None) -> bool:
        """False if a step is still under way after so many seconds."""
        self._stopping.set()
        self._thread.join(patience)
        return not self._thread.is_alive()

    def _run(self, step: Callable[[], float | None], interval: float) -> None:
        try:
            while not self._stopping.wait(step() or interval):
                pass
        except Exception as error:
            self.error = error


class End:
    """A socket and its threads. It is a guest of `address`, or with none, a host."""

    def __init__(
        self, address: str | None, key: str | None, port: int, bind: str | None, fmt: Format | None
    ) -> None:
        for name, text in (("address", address), ("key", key), ("bind", bind)):
            check_type(name, text, str)
        check_type("port", port, int)
        found = keys.find_key(key)
        if found is None and address is not None:
            raise RtvqError("joining needs the host's key: give --key, or set RTVQ_KEY")
        self._key = found or secrets.token_bytes(keys.KEY_BYTES)
        self._bind, self._format = bind, fmt
        self._host: bytes | None = None  # its `sockaddr`, at a guest
        if address is None:
            self._socket = wire.Socket(bind, port)
        else:
            self._socket, self._host = wire.reach(address)
        self.board = Switchboard(self._socket, address is None, fmt)
        self.key, self.port = self._key.hex(), self._socket.port
        self._threads: list[Repeater] = []

    def take_part(self, name: str | None, band: Band, echoes: bool = False) -> None:
        self.member: Member
        if self._host is None:
            self.member = Host(self.board, self._key, name, self._format, band)
        else:
            self.member = Guest(
                self.board, self._key, name or "", self._format, band, self._host, echoes
            )

    def start(self) -> None:
        if self._threads:
            raise RtvqError("a link runs once; make another")
        self._threads = [Repeater(self.board.serve, HURRY), Repeater(self.member.tick)]
        for thread in self._threads:
            thread.start()

    def check(self) -> None:
        for thread in self._threads:
            if thread.error:
                raise thread.error

    def close(self) -> None:
        """The sound must have stopped, since its thread sends on the socket too."""
        self.board.stop()
        for thread in reversed(self._threads):
            thread.stop()
        if self._threads:
            self.member.leave()
        self._socket.close()

    @property
    def invitations(self) -> list[str]:
        if self._host is not None:
            return []
        hosts = (
            [self._bind] if self._bind and not _is_any(self._bind) else _own_addresses(self._bind)
        )
        places = (wire.join_address(host.strip("[]"), self.port) for host in hosts)
        quoted = (f'"{place}"' if "[" in place else place for place in places)
        return [f"rtvq join {place} --key {self.key}" for place in quoted]


def _is_any(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_unspecified
    return False


def _own_addresses(bind: str | None) -> list[str]:
    """IPv4 first. The loopback address is given only if there is no other."""
    found = [
        ip.ip if isinstance(ip.ip, str) else ip.ip[0]
        for each in ifaddr.get_adapters()
        for ip in each.ips
    ]
    addresses = [ipaddress.ip_address(text) for text in found]
    versions = (4, 6) if bind is None else (ipaddress.ip_address(bind.strip("[]")).version,)
    usable = [
        ip
        for ip in addresses
        if ip.version in versions and not (ip.is_link_local and ip.version == 6)
    ]
    reachable = [ip for ip in usable if not ip.is_loopback] or usable[:1]
    return [str(ip) for ip in sorted(reachable, key=lambda ip: ip.version)]


class Networked:
    """What `Link` and `Relay` both offer."""

    __slots__ = ()
    _end: End

    @property
    def key(self) -> str:
        """32 hex digits."""
        return self._end.key

    @property
    def port(self) -> int:
        """This end's own."""
        return self._end.port

    @property
    def invitations(self) -> list[str]:
        """At a host, the command that joins it, for each address of this machine."""
        return self._end.invitations

    @property
    def refused_version(self) -> int | None:
        """At a host, the protocol version of the latest guest who was refused for it."""
        return self._end.member.refused_version

    @property
    def players(self) -> Mapping[str, Player]:
        """The others, by name, as they are now."""
        return self._end.member.band.players


class Relay(Networked):
    """A host that only passes sound on, inside a `with` block. It opens no sound device."""

    def __init__(
        self, *, key: str | None = None, port: int = DEFAULT_PORT, bind: str | None = None
    ) -> None:
        self._end = End(None, key, port, bind, None)
        self._end.take_part(None, Band(None))

    def __enter__(self) -> Self:
        self._end.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._end.close()

    def check(self) -> None:
        """Raise whatever has stopped it."""
        self._end.check()
