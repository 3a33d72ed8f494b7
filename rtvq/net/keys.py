"""The shared key, the handshake that proves it, and each connection's own keys."""

import enum
import hashlib
import hmac
import os
import re
import struct
from typing import NamedTuple

from rtvq.errors import RtvqError
from rtvq.net.limits import VERSION

MAGIC = b"rtvq"
KEY_BYTES = NONCE_BYTES = 16
IDENTITY_BYTES = 8
_BODY = struct.Struct("!4sBB16s16s8s")  # magic, version, step, two nonces, the guest's identity
_MAC_BYTES = 32
_SRTP_BYTES = 16 + 12  # a master key and a master salt


def find_key(given: str | None) -> bytes | None:
    """The key that is given, or else that in `RTVQ_KEY`, if there is one."""
    text = os.environ.get("RTVQ_KEY") or None if given is None else given
    if text is not None and not re.fullmatch(r"[0-9a-fA-F]{32}", text.strip()):
        where = "RTVQ_KEY" if given is None else "the key"
        raise RtvqError(
            f"{where} must be 32 hex digits, as `rtvq host` prints them; not a password"
        )
    return None if text is None else bytes.fromhex(text)


class Step(enum.IntEnum):
    HELLO, WELCOME, JOIN, OTHER_VERSION, FULL = range(1, 6)


class Greeting(NamedTuple):
    """One message of the handshake. All are the same size, so no reply is larger than its cause."""

    step: int
    guest_nonce: bytes
    host_nonce: bytes
    identity: bytes
    version: int = VERSION

    def seal(self, key: bytes) -> bytes:
        body = _BODY.pack(MAGIC, self.version, *self[:4])
        return body + hmac.digest(key, body, "sha256")


def open_greeting(data: bytes, key: bytes) -> Greeting | None:
    """None unless it was made with the key. Later versions may add to the body, but not move it."""
    body, mac = data[:-_MAC_BYTES], data[-_MAC_BYTES:]
    if len(body) < _BODY.size or not hmac.compare_digest(mac, hmac.digest(key, body, "sha256")):
        return None
    _, version, step, guest_nonce, host_nonce, identity = _BODY.unpack_from(body)
    return Greeting(step, guest_nonce, host_nonce, identity, version)


class Secrets(NamedTuple):
    number: int  # the connection's; its lanes' SSRCs are this and the next two
    to_host: bytes
    to_guest: bytes


def derive(key: bytes, greeting: Greeting) -> Secrets:
    """Keyed BLAKE2b of both nonces, which is how libsodium derives keys."""
    nonces = greeting.guest_nonce + greeting.host_nonce
    data = hashlib.blake2b(nonces, key=key, person=b"rtvq link %d" % VERSION).digest()
    return Secrets(
        int.from_bytes(data[-4:]) & ~3, data[:_SRTP_BYTES], data[_SRTP_BYTES:][:_SRTP_BYTES]
    )
