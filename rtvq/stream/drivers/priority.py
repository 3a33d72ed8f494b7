"""Whether the audio thread may run ahead of other programs. Only Linux makes users ask for it."""

import contextlib
import functools
import os
import sys
from concurrent.futures import ThreadPoolExecutor

ADVICE = (
    "there is no right to real-time priority, so busy programs can cause dropouts; add "
    "`@audio - rtprio 95` to /etc/security/limits.conf, join the group audio, and log in again"
)


@functools.cache
def _may_raise() -> bool:
    with ThreadPoolExecutor(1) as spare:  # a thread that ends, so that none of ours is raised
        try:
            spare.submit(os.sched_setscheduler, 0, os.SCHED_FIFO, os.sched_param(1)).result()
        except OSError:
            return False
    return True


def lacks_real_time() -> str | None:
    """What to tell the user, if no thread has the priority and none could get it."""
    if sys.platform != "linux" or _may_raise():
        return None
    with contextlib.suppress(OSError):  # a sound server may have raised the thread through rtkit
        policies = (os.sched_getscheduler(int(task)) for task in os.listdir("/proc/self/task"))
        if any(
            policy & ~os.SCHED_RESET_ON_FORK in (os.SCHED_FIFO, os.SCHED_RR) for policy in policies
        ):
            return None
    return ADVICE
