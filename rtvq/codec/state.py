"""From a `Format` to the records that the kernels run on."""

import functools

import numpy as np

from rtvq.codec.core import layout
from rtvq.codec.core.codebook import WORKSPACE
from rtvq.codec.core.layout import GRID, ORDER
from rtvq.codec.core.predictor import PREDICTOR
from rtvq.codec.core.tables import SCALE, TABLES
from rtvq.codec.decode.loop import DECODER, NO_BYTES, decode_frames
from rtvq.codec.encode.effort import EFFORTS, Effort, check_effort
from rtvq.codec.encode.loop import ENCODER, encode_frames, list_books
from rtvq.codec.encode.search.candidates import BOOKS, lay_out
from rtvq.codec.encode.settings import configure
from rtvq.codec.encode.tuning import TUNING, Tuning
from rtvq.codec.format import Format
from rtvq.codec.preset import Preset
from rtvq.native.memory import Record, address_of, allocate, copy_into, record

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


@functools.lru_cache(maxsize=4)
def _books_of(preset: Preset, coverage: float) -> Record:
    books, *scratch = (allocate(kind) for kind in (BOOKS, WORKSPACE, PREDICTOR))
    copy_into(books, "tables", tables_of(preset))
    list_books(address_of(books), *map(address_of, scratch))
    lay_out(books, coverage)
    return books


@functools.lru_cache(maxsize=256)
def _settings_of(sample_rate: int, channels: int, frame_bytes: int, effort: Effort) -> Record:
    settings = allocate(record(both=ENCODER["settings"]))
    configure(settings.both, sample_rate, channels, frame_bytes, effort, TUNING)
    return settings


def new_encoder(fmt: Format, effort: Effort = "default", tuning: Tuning = TUNING) -> Record:
    """An encoder at the start of a stream. Its kernels are compiled when this returns."""
    encoder = allocate(ENCODER)
    encoder.channels = fmt.channels
    set_effort(encoder, fmt, effort)
    if tuning is not TUNING:
        configure(encoder.settings, fmt.sample_rate, fmt.channels, fmt.frame_bytes, effort, tuning)
    encode_frames(address_of(encoder), 0, np.empty(0, np.float32), np.empty(0, np.uint8))
    return encoder


def set_effort(encoder: Record, fmt: Format, effort: Effort) -> None:
    """It holds from the next frame on."""
    copy_into(encoder, "books", _books_of(fmt.preset, EFFORTS[check_effort(effort)].coverage))
    encoder.sources["problem"]["filtered"]["depth"][: fmt.channels] = -1
    set_rate(encoder, fmt, effort)


def set_rate(encoder: Record, fmt: Format, effort: Effort) -> None:
    """So does the size of `fmt`'s frames."""
    resolved_bass = encoder.settings[0].resolves_bass
    if encoder.frame_bytes != fmt.frame_bytes:  # as at an attack, the noise is shaped anew at once
        encoder.sources["shaper"]["energy"][: fmt.channels] = 0
    encoder.frame_bytes = fmt.frame_bytes
    settings = _settings_of(fmt.sample_rate, fmt.channels, fmt.frame_bytes, effort)
    copy_into(encoder, "settings", settings)
    if resolved_bass and not encoder.settings[0].resolves_bass:  # or old errors would ring later
        encoder.sources["shaper"]["bass"]["past"][: fmt.channels] = 0


def new_decoder(fmt: Format) -> Record:
    """A decoder at the start of a stream. Its kernels are compiled when this returns."""
    decoder = allocate(DECODER)
    copy_into(decoder, "tables", tables_of(fmt.preset))
    decoder.channels, decoder.frame_bytes = fmt.channels, fmt.frame_bytes
    decode_frames(address_of(decoder), 0, NO_BYTES, np.empty(0, np.float32))
    return decoder
