"""From a `Format` to the records that the kernels run on."""

import functools

import numpy as np

from rtvq.codec.core import layout
from rtvq.codec.core.layout import GRID, ORDER
from rtvq.codec.core.tables import SCALE, TABLES
from rtvq.codec.decode.loop import DECODER, NO_BYTES, decode_frames
from rtvq.codec.encode.effort import EFFORTS, Effort, check_effort
from rtvq.codec.encode.loop import ENCODER, encode_frames
from rtvq.codec.encode.search.candidates import lay_out
from rtvq.codec.encode.settings import configure
from rtvq.codec.encode.tuning import TUNING, Tuning
from rtvq.codec.format import Format
from rtvq.codec.preset import Preset
from rtvq.native.memory import Record, address_of, allocate

_COPIED = (
    *("prior", "restarts", "steps", "leaks", "limits", "damping", "long_steps"),
    *("gains", "ceilings", "couplings", "envelopes", "envelope_bits"),
)


@functools.lru_cache(maxsize=4)
def tables_of(preset: Preset) -> Record:
    tables = allocate(TABLES)
    for name in _COPIED:
        tables[name] = preset[name]
    tables.long_leak, tables.long_limit = preset["long_leak"][0], preset["long_limit"][0]

    # The grid's frequencies are (2 k + 1) pi / 64, and the table holds cos(n pi / 64).
    angles = np.outer(np.arange(1, ORDER + 1), 2 * np.arange(GRID // 2) + 1) % (4 * GRID)
    tables.to_spectrum = preset["cosines"][angles]
    tables.to_correlation = preset["cosines"][angles].reshape(-1, 2, GRID // 2).T

    widths = preset["widths"].T
    tables.widths = widths
    tables.stages = np.count_nonzero(widths, axis=0)
    tables.starts = np.where(widths, preset.starts.T, layout.MAX_ENTRIES)
    count = len(preset["scales"])
    tables.entries[:count, :4] = preset["codebooks"]
    tables.entries[:count, 4:SCALE] = preset["turns"].reshape(count, -1)
    tables.entries[:count, SCALE] = preset["scales"]
    return tables


def new_encoder(fmt: Format, effort: Effort = "default", tuning: Tuning = TUNING) -> Record:
    """An encoder at the start of a stream. Its kernels are compiled when this returns."""
    encoder = allocate(ENCODER)
    check_effort(effort)
    encoder.books["tables"] = tables_of(fmt.preset)
    encoder.channels, encoder.frame_bytes = fmt.channels, fmt.frame_bytes
    encode_frames(address_of(encoder), 0, np.empty(0, np.float32), np.empty(0, np.uint8))
    set_effort(encoder, fmt, effort, tuning)
    return encoder


def set_effort(encoder: Record, fmt: Format, effort: Effort, tuning: Tuning = TUNING) -> None:
    """It holds from the next frame on."""
    shape = fmt.sample_rate, fmt.channels, fmt.frame_bytes
    configure(encoder.settings, *shape, check_effort(effort), tuning)
    lay_out(encoder.books, EFFORTS[effort].coverage)


def new_decoder(fmt: Format) -> Record:
    """A decoder at the start of a stream. Its kernels are compiled when this returns."""
    decoder = allocate(DECODER)
    decoder["tables"] = tables_of(fmt.preset)
    decoder.channels, decoder.frame_bytes = fmt.channels, fmt.frame_bytes
    decode_frames(address_of(decoder), 0, NO_BYTES, np.empty(0, np.float32))
    return decoder
