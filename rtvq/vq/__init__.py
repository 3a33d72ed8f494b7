"""Vector quantisers, on any vectors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rtvq.vq.quantisers import ATVQ, MSVQ, SRMVQ, VQ, Quantiser

__all__ = ["ATVQ", "MSVQ", "SRMVQ", "VQ", "Quantiser"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that reading a preset's stages does not load Numba."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("rtvq.vq.quantisers"), name)
