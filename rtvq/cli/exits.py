"""How a command ends: whatever stops it becomes one line on standard error, and a status."""

import contextlib
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rtvq.errors import RtvqError
from rtvq.files.paths import Name, input_label, output_label

if TYPE_CHECKING:
    from rtvq.files.damage import Damage

FAILED = 1  # argparse gives 2 for a wrong command line
DAMAGED = 3  # the input was damaged, and all the rest of it was used
_SIGNALLED = 128  # plus the signal's number, as shells report it
_SIGPIPE = 13  # Windows has no name for it
_STOPS = [
    stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
]


def say(message: str) -> None:
    """One line on standard error, since standard output may be carrying audio."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            sys.stderr.write(f"rtvq: {printable(' '.join(message.splitlines()))}\n")


def without_repeats(tell: Callable[[str], None]) -> Callable[[str], None]:
    """A function that passes each message on only once, from however many threads."""
    told: set[str] = set()
    lock = threading.Lock()

    def tell_once(message: str) -> None:
        with lock:
            if message not in told:
                told.add(message)
                tell(message)

    return tell_once


def printable(text: str) -> str:
    """Tags and the names of files are untrusted, so whatever a terminal might obey is escaped."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    encoding = getattr(sys.stdout, "encoding", None) or "ascii"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def describe(error: RtvqError | OSError | MemoryError) -> str:
    if not isinstance(error, OSError):
        return "out of memory" if isinstance(error, MemoryError) else str(error)
    cause = error.strerror or str(error)
    return cause if error.filename is None else f"{error.filename}: {cause}"


def report_failure(name: str, error: RtvqError | OSError | MemoryError) -> int:
    """Say why one of several inputs failed, with its name. Returns the exit status."""
    cause = describe(error)
    say(cause if name in cause else f"{name}: {cause}")
    return FAILED


def report_damage(name: Name, damage: "Damage", output: Name | None = None) -> int:
    """Say what an input has lost, if anything, and where the rest is. Returns the exit status."""
    if not damage:
        return 0
    outcome = "" if output is None else f"; what was recovered is in {output_label(output)}"
    say(f"{input_label(name)} is damaged: {damage}{outcome}")
    return DAMAGED


def run_guarded(command: Callable[[], int], is_last: bool = False) -> int:
    """Run `command` on the main thread, and return the exit status.

    If it `is_last` in its process, no signal can disturb the exit.
    """
    heeded = [stop for stop in _STOPS if signal.getsignal(stop) != signal.SIG_IGN]  # as by nohup
    previous = {stop: signal.signal(stop, _terminate) for stop in heeded}
    hook, sys.unraisablehook = sys.unraisablehook, functools.partial(_insist, sys.unraisablehook)
    try:
        status = command()
        print(end="", flush=True)
        return status
    except (RtvqError, MemoryError) as error:
        say(describe(error))
    except BrokenPipeError:
        _drop_output()
        say("the output pipe was closed")
        return _SIGNALLED + _SIGPIPE
    except OSError as error:
        _drop_output()
        say(describe(error))
    except KeyboardInterrupt as error:
        say("interrupted")
        return _SIGNALLED + int(error.args[0] if error.args else signal.SIGINT)
    finally:
        sys.unraisablehook = hook
        for stop, handler in previous.items():
            signal.signal(stop, signal.SIG_IGN if is_last else handler)
    return FAILED


def _terminate(number: int, _: object) -> None:
    for stop in _STOPS:  # a second signal would cut the tidying short
        signal.signal(stop, lambda *_: None)
    raise KeyboardInterrupt(number)  # so that files are finished or removed


def _insist(hook: Callable[[Any], object], fault: Any) -> None:
    """Python drops what a callback raises, and the compiler makes many: so raise it again."""
    if not isinstance(fault.exc_value, KeyboardInterrupt):
        hook(fault)
        return

    interrupt = fault.exc_value

    def at_next_call(_frame: object, event: str, _: object) -> None:
        if event == "call":
            raise interrupt  # which also ends the profiling

    sys.setprofile(at_next_call)


def _drop_output() -> None:
    """If standard output takes no more, keep Python from reporting that again as it exits."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
