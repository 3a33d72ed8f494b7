"""rtvq: a real-time audio codec with 0.67 ms of delay.

Names load when they are first used, so that `rtvq --help` does not wait for Numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtvq import filters as filters
    from rtvq.codec.decoder import Decoder as Decoder
    from rtvq.codec.encoder import Encoder as Encoder
    from rtvq.codec.format import Format as Format
    from rtvq.codec.preset import Preset as Preset
    from rtvq.errors import RtvqError as RtvqError
    from rtvq.files.damage import DamagedFileError as DamagedFileError
    from rtvq.files.metadata import Metadata as Metadata
    from rtvq.files.whole import read as read
    from rtvq.files.whole import read_metadata as read_metadata
    from rtvq.files.whole import write as write
    from rtvq.link.link import Link as Link
    from rtvq.link.running import Relay as Relay
    from rtvq.stream.live import Live as Live
    from rtvq.stream.statistics import Statistics as Statistics

__version__ = "1.0.0"

_HOMES = {
    "DamagedFileError": "rtvq.files.damage",
    "Decoder": "rtvq.codec.decoder",
    "Encoder": "rtvq.codec.encoder",
    "Format": "rtvq.codec.format",
    "Link": "rtvq.link.link",
    "Live": "rtvq.stream.live",
    "Metadata": "rtvq.files.metadata",
    "Preset": "rtvq.codec.preset",
    "Relay": "rtvq.link.running",
    "RtvqError": "rtvq.errors",
    "Statistics": "rtvq.stream.statistics",
    "read": "rtvq.files.whole",
    "read_metadata": "rtvq.files.whole",
    "write": "rtvq.files.whole",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "filters":
        return importlib.import_module("rtvq.filters")
    if name not in _HOMES:
        raise AttributeError(f"module 'rtvq' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
