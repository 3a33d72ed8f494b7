"""A UDP relay on loopback that imposes a profile both ways. Packets keep their order."""

import collections
import select
import socket
import time
from typing import Any

from .profiles import SLOT, trace

PORT = 5000  # end A sends here, and end B listens on the next
_HEADERS = 28  # bytes of IPv4 and UDP


def relay(profile: str, seed: int, warmup: float, seconds: float, start: Any, report: Any) -> None:
    """The network is clean until `start.value` is set to the time. Reports A's kbit/s."""
    traces = [trace(profile, [seed, way], warmup + seconds) for way in (0, 1)]
    queues: list[collections.deque[tuple[float, bytes]]] = [collections.deque() for _ in traces]
    targets: list[Any] = [("127.0.0.1", PORT + 1), None]
    sent, deadline = 0, time.monotonic() + 120 + warmup + seconds
    with socket.socket(type=socket.SOCK_DGRAM) as port:
        port.bind(("127.0.0.1", PORT))
        while time.monotonic() < (start.value + warmup + seconds if start.value else deadline):
            due = min([queue[0][0] for queue in queues if queue], default=time.monotonic() + 0.05)
            ready = select.select([port], [], [], max(0, due - time.monotonic()))[0]
            now = time.monotonic()
            elapsed = now - start.value if start.value else -1
            if ready:
                data, source = port.recvfrom(1 << 16)
                back = int(source[1] == PORT + 1)
                if not back:
                    targets[1], sent = source, sent + (len(data) + _HEADERS) * (elapsed >= warmup)
                delay = traces[back].take(int(elapsed / SLOT), mode="clip") if elapsed >= 0 else 0
                if delay >= 0 and targets[1]:
                    earlier = queues[back][-1][0] if queues[back] else 0
                    queues[back].append((max(now + delay, earlier), data))
            for queue, target in zip(queues, targets, strict=True):
                while queue and queue[0][0] <= now:
                    port.sendto(queue.popleft()[1], target)
    report.put(8e-3 * sent / seconds)
