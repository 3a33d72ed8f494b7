"""A UDP socket, as kernels use it: through the addresses of the C library's functions."""

import contextlib
import ctypes
import socket
import struct
import sys
from typing import Protocol

from rtvq.errors import RtvqError
from rtvq.net.limits import DEFAULT_PORT

_EXPEDITED = 46 << 2  # the DSCP of voice traffic, which Wi-Fi sends first
PATIENCE = 50  # ms that a wait for a datagram may take

_WAITS_IN_RECEIVE = sys.platform == "linux"
"""That saves a call for each packet. Elsewhere, no flag keeps a blocking socket's `sendto` from
waiting too."""


class Wire(Protocol):
    handle: int
    send: int  # the address of a function like `sendto`
    receive: int  # like `recvfrom`
    at_once: int  # the flags with which neither blocks
    poll: int  # like `poll`; or 0, if `receive` with no flags waits by itself


class Socket:
    """It is bound when this has been made. With no `host`, it takes IPv4 and IPv6 alike."""

    def __init__(self, host: str | None, port: int) -> None:
        both = host is None and socket.has_dualstack_ipv6()
        family, place = _resolve(host or ("::" if both else "0.0.0.0"), port)
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        try:
            if both:
                self._socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            self._socket.bind(place)
        except OSError as error:
            self._socket.close()
            where = f"port {port}" + (f" of {host}" if host else "")
            raise RtvqError(f"cannot open {where}: {error.strerror}") from error
        for level, name, value in (
            (socket.SOL_SOCKET, "SO_RCVBUF", 1 << 21),
            (socket.IPPROTO_IP, "IP_TOS", _EXPEDITED),
            (socket.IPPROTO_IPV6, "IPV6_TCLASS", _EXPEDITED),
        ):
            with contextlib.suppress(OSError, AttributeError):  # each is only a wish
                self._socket.setsockopt(level, getattr(socket, name), value)
        self.handle, self.port = self._socket.fileno(), int(self._socket.getsockname()[1])
        if sys.platform == "win32":
            library, poll = ctypes.windll.ws2_32, "WSAPoll"
        else:
            library, poll = ctypes.CDLL(None), "poll"
        self.send, self.receive, self.poll = (
            ctypes.cast(library[name], ctypes.c_void_p).value or 0
            for name in ("sendto", "recvfrom", poll)
        )
        self._socket.setblocking(_WAITS_IN_RECEIVE)
        self.at_once = 0
        if _WAITS_IN_RECEIVE:
            self.at_once, self.poll = socket.MSG_DONTWAIT, 0
            timeval = struct.pack("ll", 0, 1_000 * PATIENCE)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeval)

    def close(self) -> None:
        self._socket.close()


def split_address(text: str) -> tuple[str, int]:
    """`HOST`, `HOST:PORT`, `[IPV6]:PORT`, or an IPv6 address alone."""
    host, colon, port = text.rpartition(":")
    if not colon or (":" in host and not host.endswith("]")):
        host, port = text, str(DEFAULT_PORT)
    if not (host.strip("[]") and port.isdecimal() and 0 < int(port) < 1 << 16):
        raise RtvqError(f"an address is HOST:PORT, with a port from 1 to 65535, not {text!r}")
    return host.strip("[]"), int(port)


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def reach(address: str) -> tuple[Socket, bytes]:
    """A socket for talking to that address, and the address as C's `sockaddr`."""
    family, place = _resolve(*split_address(address))
    packed = socket.inet_pton(family, str(place[0]).partition("%")[0])
    if family == socket.AF_INET:
        body = struct.pack("!H4s8x", place[1], packed)
    else:
        body = struct.pack("!H4x16s", place[1], packed) + struct.pack("=I", place[-1])
    has_length = sys.platform == "darwin" or "bsd" in sys.platform
    head = bytes([2 + len(body), family]) if has_length else struct.pack("=H", family)
    return Socket("0.0.0.0" if family == socket.AF_INET else "::", 0), head + body


def _resolve(host: str, port: int) -> tuple[socket.AddressFamily, tuple[object, ...]]:
    """IPv4 if the name has both: a host may have been bound to that alone."""
    if port not in range(1 << 16):
        raise RtvqError(f"a port must be 0 to 65535, not {port}")
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError) as error:
        raise RtvqError(f"cannot find the address {host!r}: {error}") from error
    family, _, _, _, place = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, place
