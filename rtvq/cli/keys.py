"""Single key presses from a terminal, without waiting for one."""

import contextlib
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator

if sys.platform == "win32":
    import msvcrt

    @contextlib.contextmanager
    def _from_terminal() -> Iterator[Callable[[], str]]:
        yield lambda: msvcrt.getwch() if msvcrt.kbhit() else ""

else:
    import select
    import termios
    import tty

    @contextlib.contextmanager
    def _from_terminal() -> Iterator[Callable[[], str]]:
        def read() -> str:
            ready = select.select([terminal], [], [], 0)[0]
            return os.read(terminal, 64).decode(errors="ignore") if ready else ""

        terminal = sys.stdin.fileno()
        try:
            in_front = os.tcgetpgrp(terminal) == os.getpgrp()
        except OSError:
            in_front = False
        if not in_front:  # a background job that touches its terminal is stopped
            yield _no_keys
            return
        saved = termios.tcgetattr(terminal)
        try:
            tty.setcbreak(terminal)
            yield read
        finally:
            with contextlib.suppress(termios.error):  # the terminal may have been closed
                termios.tcsetattr(terminal, termios.TCSAFLUSH, saved)


def _no_keys() -> str:
    return ""


def key_presses(wanted: bool) -> contextlib.AbstractContextManager[Callable[[], str]]:
    """Gives a function that returns what was typed since its last call, if there is a terminal."""
    if wanted and sys.stdin is not None and sys.stdin.isatty():
        return _from_terminal()
    return contextlib.nullcontext(_no_keys)


def piped_keys() -> contextlib.AbstractContextManager[Callable[[], str]] | None:
    """As `key_presses`, for a script on standard input, whose end is a q. None on a terminal."""
    if sys.stdin is not None and sys.stdin.isatty():
        return None
    keys: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def read() -> None:
        with contextlib.suppress(OSError):
            while sys.stdin is not None and (more := os.read(0, 64)):
                keys.put(more)
        keys.put(b"q")

    threading.Thread(target=read, daemon=True).start()
    return contextlib.nullcontext(lambda: "" if keys.empty() else keys.get().decode("latin-1"))
