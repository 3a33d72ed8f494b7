"""What Python works out when a coder is made, as constant data for a program that has none.

The encoder's settings for different rates are mostly alike. So they are cut into lines, and each
distinct line is stored once.
"""

import itertools

import numpy as np

from rtvq.codec.core.layout import MAX_CHANNEL_BYTES, MIN_CHANNEL_BYTES
from rtvq.codec.encode.effort import EFFORTS
from rtvq.codec.encode.search.candidates import BOOKS
from rtvq.codec.encode.settings import SETTINGS
from rtvq.codec.preset import Preset
from rtvq.codec.state import books_of, settings_for
from rtvq.native.compile import inline, kernel
from rtvq.native.foreign import copy_bytes, place_of, pointer
from rtvq.native.memory import CACHE_LINE, Record, allocate, copy_into, record, shortened

RATES = (8_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000)
"""Settings only shape the noise, so any other sample rate can use the nearest of these."""

_SIZES = range(MIN_CHANNEL_BYTES, MAX_CHANNEL_BYTES + 1)
_LINES = SETTINGS.itemsize // CACHE_LINE

STORED = record(
    books=BOOKS,
    borders=(np.int32, len(RATES) - 1),  # between one rate's reach and the next's
    contents=(np.uint16, (len(RATES), len(EFFORTS), len(_SIZES), _LINES)),
    lines=(np.uint8, (1 << 16, CACHE_LINE)),
)


def stored_bytes(preset: Preset) -> bytes:
    """A STORED, with only the lines that are in use."""
    numbers: dict[bytes, int] = {}
    contents = []
    for rate, effort, size in itertools.product(RATES, EFFORTS, _SIZES):
        whole = settings_for(rate, 1, size, effort).base.view(np.uint8).reshape(-1, CACHE_LINE)
        contents += [numbers.setdefault(line.tobytes(), len(numbers)) for line in whole[:_LINES]]
    stored = allocate(shortened(STORED, len(numbers)))
    copy_into(stored, "books", books_of(preset))
    stored.borders = np.sqrt(np.multiply(RATES[:-1], RATES[1:]))
    stored.contents = np.array(contents, np.uint16).reshape(stored.contents.shape)
    stored.lines = np.frombuffer(b"".join(numbers), np.uint8).reshape(-1, CACHE_LINE)
    return bytes(stored.base.view(np.uint8))


@inline
def nearest_rate(stored: Record, sample_rate: int) -> int:
    """Its place in RATES."""
    place = 0
    for border in stored.borders:
        place += sample_rate > border
    return place


@kernel
def load_settings(stored: Record, rate: int, effort: int, size: int, settings: Record) -> None:
    """For a place in RATES, one in EFFORTS, and so many bytes in a channel's frame."""
    for line in range(_LINES):
        number = stored.contents[rate, effort, size - MIN_CHANNEL_BYTES, line]
        target = place_of(settings) + line * CACHE_LINE
        copy_bytes(target, pointer(stored.lines, (number, 0)), CACHE_LINE)
