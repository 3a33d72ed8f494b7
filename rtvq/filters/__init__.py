"""Filters for the sound before the encoder, or for arrays. None adds any delay."""

from rtvq.filters.base import Filter
from rtvq.filters.chain import Chain, apply
from rtvq.filters.dynamics import Compressor, Gain, Gate
from rtvq.filters.equaliser import Highpass, HighShelf, Lowpass, LowShelf, Peak
from rtvq.filters.text import parse
from rtvq.filters.user import custom

__all__ = [
    "Chain",
    "Compressor",
    "Filter",
    "Gain",
    "Gate",
    "HighShelf",
    "Highpass",
    "LowShelf",
    "Lowpass",
    "Peak",
    "apply",
    "custom",
    "parse",
]
