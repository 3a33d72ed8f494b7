"""Many files on all cores, under one progress bar. One that fails does not stop the rest."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple, TypeAlias

from rtvq.cli.exits import DAMAGED, FAILED, report_failure, say
from rtvq.cli.jobs import Job, Plan
from rtvq.cli.progress import progress
from rtvq.errors import RtvqError
from rtvq.files.paths import STANDARD, input_label

Report: TypeAlias = Callable[[float], None]
"""Call it with the share of one file that is done. It raises once the command is to stop."""

_TICK = 0.1  # seconds


class Result(NamedTuple):
    status: int = 0
    text: str = ""  # for standard output, where it comes in the order of the inputs
    was_done: bool = False  # by an earlier run


def run(plan: Plan, work: Callable[[Job, Report], Result], verb: str) -> int:
    """Returns the exit status: that of a failure if there was one, and else that of damage."""
    if not plan.is_batch:
        (job,) = plan.jobs
        with progress(input_label(job.input), None if job.input == STANDARD else 1) as report:
            return _shown(work(job, report)).status
    results = _run_all(plan.jobs, work)
    failed = sum(result.status == FAILED for result in results)
    done_before = sum(result.was_done for result in results)
    parts = {
        verb: len(results) - failed - done_before,
        "done before": done_before,
        "failed": failed,
        "damaged": sum(result.status == DAMAGED for result in results),
        "of other kinds passed over": plan.passed_over,
    }
    say(", ".join(f"{count} {what}" for what, count in parts.items() if count or what == verb))
    return FAILED if failed else DAMAGED if parts["damaged"] else 0


def is_made(job: Job, force: bool, mismatch: Callable[[], str | None]) -> bool:
    """Whether an earlier run made the output; if not, its folder is there when this returns.

    Without `force`, any other file of that name is an error.
    `mismatch` says how the output differs from what this run would make of the input, if it does.
    """
    if force or not os.path.exists(job.output):
        os.makedirs(os.path.dirname(job.output) or ".", exist_ok=True)
        return False
    try:
        reason = mismatch()
    except RtvqError:
        reason = "cannot be read"
    if reason:
        raise RtvqError(f"{job.output} exists, and {reason}; add --force to replace it")
    return True


def is_older(job: Job) -> bool:
    return os.path.getmtime(job.output) < os.path.getmtime(job.input)


def _run_all(jobs: list[Job], work: Callable[[Job, Report], Result]) -> list[Result]:
    sizes, stopping = [_size(job.input) for job in jobs], threading.Event()
    done = [0.0] * len(jobs)

    def attempt(index: int, job: Job) -> Result:
        def report(share: float) -> None:
            if stopping.is_set():
                raise KeyboardInterrupt  # which removes the part that was written
            done[index] = min(share, 1) * sizes[index]

        try:
            if job.fault:
                raise RtvqError(job.fault)
            return work(job, report)
        except (RtvqError, OSError, MemoryError) as error:
            return Result(report_failure(job.input, error))
        finally:
            done[index] = sizes[index]

    results, pool = [], ThreadPoolExecutor(os.cpu_count())
    try:
        with progress(f"{len(jobs)} files", sum(sizes)) as show:
            shown = time.monotonic()
            for future in [pool.submit(attempt, *each) for each in enumerate(jobs)]:
                while time.monotonic() > shown + _TICK or not wait([future], _TICK).done:
                    show(sum(done))
                    shown = time.monotonic()
                results.append(_shown(future.result()))
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
    return results


def _shown(result: Result) -> Result:
    if result.text:
        print(result.text, flush=True)
    return result


def _size(name: str) -> int:
    """A file's weight in the progress bar, which is never 0."""
    with contextlib.suppress(OSError):
        return os.path.getsize(name) + 1
    return 1
