"""A progress bar on standard error, for a long job on a terminal."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rtvq.cli.exits import printable

DELAY = 0.5  # seconds; a shorter job shows nothing, and does not wait for rich to load


@contextlib.contextmanager
def progress(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with how much of `total` is done. `total` may be unknown."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda done: None
        return
    due = time.monotonic() + DELAY
    show: Callable[[float], None] | None = None

    def report(done: float) -> None:
        nonlocal show
        if show is None and time.monotonic() >= due:
            show = stack.enter_context(_bar(label, total))
        if show is not None:
            show(done)

    with contextlib.ExitStack() as stack:
        yield report


@contextlib.contextmanager
def _bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(printable(label)), total=total)
        yield lambda done: bar.update(task, completed=done)
