"""The C codecs, called from compiled loops so that they pay for no Python."""

from .aptx import Aptx, AptxHd
from .lc3plus import Lc3plus
from .opus import Opus, OpusCustom
from .sbc import Sbc

__all__ = ["Aptx", "AptxHd", "Lc3plus", "Opus", "OpusCustom", "Sbc"]
