"""Single key presses from a terminal, without waiting for one."""

import contextlib
import os
import sys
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
            yield str
            return
        saved = termios.tcgetattr(terminal)
        try:
            tty.setcbreak(terminal)
            yield read
        finally:
            with contextlib.suppress(termios.error):  # the terminal may have been closed
                termios.tcsetattr(terminal, termios.TCSAFLUSH, saved)


def key_presses(wanted: bool) -> contextlib.AbstractContextManager[Callable[[], str]]:
    """Gives a function that returns what was typed since its last call, if there is a terminal."""
    if wanted and sys.stdin is not None and sys.stdin.isatty():
        return _from_terminal()
    return contextlib.nullcontext(str)
