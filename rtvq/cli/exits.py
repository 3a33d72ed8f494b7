"""How a command ends: whatever stops it becomes one line on standard error, and a status."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable

from rtvq.errors import RtvqError

FAILED = 1  # argparse gives 2 for a wrong command line
DAMAGED = 3  # the input was damaged, and all the rest of it was used
_SIGNALLED = 128  # plus the signal's number, as shells report it
_SIGPIPE = 13  # Windows has no name for it


class _Terminated(KeyboardInterrupt):
    """SIGTERM. It unwinds as Ctrl-C does, so that files are finished or removed."""


def say(message: str) -> None:
    """One line on standard error, since standard output may be carrying audio."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            print("rtvq:", *message.splitlines(), file=sys.stderr)


def run_guarded(command: Callable[[], int]) -> int:
    """Run `command` on the main thread, and return the exit status."""
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        status = command()
        print(end="", flush=True)
        return status
    except RtvqError as error:
        say(str(error))
    except BrokenPipeError:
        _drop_output()
        say("the output pipe was closed")
        return _SIGNALLED + _SIGPIPE
    except OSError as error:
        _drop_output()
        cause = error.strerror or str(error)
        say(cause if error.filename is None else f"{error.filename}: {cause}")
    except MemoryError:
        say("out of memory")
    except KeyboardInterrupt as error:
        say("interrupted")
        return _SIGNALLED + (signal.SIGTERM if isinstance(error, _Terminated) else signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous)
    return FAILED


def _terminate(*_: object) -> None:
    raise _Terminated


def _drop_output() -> None:
    """If standard output takes no more, keep Python from reporting that again as it exits."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
