"""From a `Format` to the records that the kernels run on."""

import functools

import numpy as np

from rtvq.codec.core import layout, predictor
from rtvq.codec.core.allpole import PAD
from rtvq.codec.core.codebook import WORKSPACE, list_words
from rtvq.codec.core.layout import GRID, ORDER, RESTARTS
from rtvq.codec.core.tables import SCALE, TABLES
from rtvq.codec.decode.loop import DECODER, decode
from rtvq.codec.encode.effort import Effort, check_effort
from rtvq.codec.encode.loop import ENCODER, encode
from rtvq.codec.encode.search.candidates import BOOKS, lay_out, list_transforms
from rtvq.codec.encode.settings import configure
from rtvq.codec.encode.tuning import TUNING, Tuning
from rtvq.codec.format import Format
from rtvq.codec.preset import Preset
from rtvq.native.compile import c_function
from rtvq.native.memory import Record, address_of, allocate, copy_into, record, record_at, shortened
from rtvq.native.vector import load, store

_SCRATCH = record(work=WORKSPACE, predictor=predictor.PREDICTOR)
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
    scratch = allocate(_SCRATCH)
    _list_words(address_of(tables), address_of(scratch))
    return tables


@c_function()
def _list_words(tables: int, scratch: int) -> int:
    list_words(record_at(tables, TABLES), record_at(scratch, _SCRATCH).work)
    return 0


@functools.lru_cache(maxsize=4)
def books_of(preset: Preset) -> Record:
    books, scratch = allocate(BOOKS), allocate(_SCRATCH)
    copy_into(books, "tables", tables_of(preset))
    _list_books(address_of(books), address_of(scratch))
    lay_out(books)
    return books


@c_function()
def _list_books(address: int, scratch_address: int) -> int:
    """Fill in what BOOKS take from the decoder's own kernels."""
    books, scratch = record_at(address, BOOKS), record_at(scratch_address, _SCRATCH)
    list_transforms(books, scratch.work)
    for shape in range(RESTARTS):
        predictor.restart(books.tables, scratch.predictor, shape)
        store(books.restart_taps, (shape, 0), load(scratch.predictor.coefficients, PAD, ORDER))
    return 0


@functools.lru_cache(maxsize=256)
def settings_for(sample_rate: int, channels: int, frame_bytes: int, effort: Effort) -> Record:
    settings = allocate(record(both=ENCODER["settings"]))
    configure(settings.both, sample_rate, channels, frame_bytes, effort, TUNING)
    return settings


def new_encoder(fmt: Format, effort: Effort = "default", tuning: Tuning = TUNING) -> Record:
    """An encoder at the start of a stream. Its kernels are compiled when this returns."""
    check_effort(effort)
    books = books_of(fmt.preset)
    encoder = allocate(shortened(ENCODER, fmt.channels), books)
    encoder.books, encoder.function = address_of(books), encode.address
    encoder.channels = fmt.channels
    set_work(encoder, fmt, effort)
    if tuning is not TUNING:
        configure(encoder.settings, fmt.sample_rate, fmt.channels, fmt.frame_bytes, effort, tuning)
    return encoder


def set_work(encoder: Record, fmt: Format, effort: Effort) -> None:
    """The effort, and the size of `fmt`'s frames, hold from the next frame on."""
    settings = settings_for(fmt.sample_rate, fmt.channels, fmt.frame_bytes, check_effort(effort))
    copy_into(encoder, "settings", settings)
    encoder.frame_bytes, encoder.is_ready = fmt.frame_bytes, False
    encode(address_of(encoder), 0, 0, 0)


def new_decoder(fmt: Format) -> Record:
    """A decoder at the start of a stream. Its kernels are compiled when this returns."""
    tables = tables_of(fmt.preset)
    decoder = allocate(shortened(DECODER, fmt.channels), tables)
    decoder.tables, decoder.function = address_of(tables), decode.address
    decoder.channels, decoder.frame_bytes = fmt.channels, fmt.frame_bytes
    decode(address_of(decoder), 0, 0, 0)
    return decoder
