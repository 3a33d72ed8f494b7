"""Speed and memory through rtvq's other interfaces: small packets, threads, the loop, commands."""

from collections.abc import Callable, Iterable

from ..targets import Target
from . import commands, exports, library, loop, network
from .workload import Workload

CHECKS: dict[str, Callable[[Workload], Iterable[Target]]] = {
    "rates": library.every_rate,
    "best": library.best_effort,
    "packets": library.small_packets,
    "threads": library.two_threads,
    "filters": loop.filters,
    "sources": loop.eight_sources,
    "players": network.eight_players,
    "relay": network.full_relay,
    "flood": network.flood,
    "day": network.long_day,
    "commands": commands.whole_files,
    "folder": commands.many_files,
    "start-up": commands.warm_start,
    "first-run": commands.first_run,
    "c": exports.c_library,
    "wasm": exports.webassembly,
    "memory": commands.peak_memory,
}

__all__ = ["CHECKS", "Workload"]
