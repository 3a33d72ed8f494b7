"""libsrtp, with AES-GCM. Every use of pylibsrtp, and of its private names, is here."""

from typing import Any

import pylibsrtp
from pylibsrtp import Policy
from pylibsrtp._binding import ffi, lib

_REPLAY_WINDOW = 1024  # packets


def _integer(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


PROTECT, UNPROTECT = (
    _integer(ffi.addressof(lib, f"srtp_{way}")) for way in ("protect", "unprotect")
)
"""The addresses of `int f(session, packet, int *length)`, which give 0 if all is well."""


class Session:
    """For one thread at a time. It takes these streams only, so it never allocates for another."""

    def __init__(self, key: bytes, *ssrcs: int) -> None:
        self._session = pylibsrtp.Session()
        for ssrc in ssrcs:
            policy = Policy(key, Policy.SSRC_SPECIFIC, ssrc, Policy.SRTP_PROFILE_AEAD_AES_128_GCM)
            policy.window_size = _REPLAY_WINDOW
            self._session.add_stream(policy)
        self.address = _integer(self._session._srtp[0])
