"""The package against a decoder that knows only docs/format.md."""

import io
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rtvq
from tests.format import reference_decoder as reference
from tools.freeze_streams import scene

# Channels, and bytes in a frame: the lowest, the default, an odd number and the highest.
SIZES = [(c, size) for c in (1, 2, 3, 6) for size in (4 * c, 12 * c, 8 * c + 5, 24 * c)]


def format_of(channels, frame_bytes, preset=None):
    return rtvq.Format(48_000, channels, 12_000 * frame_bytes, preset)


def decoded_alike(fmt, payload):
    pcm = reference.decode(reference.parse_format(fmt.to_bytes()), payload)
    assert_array_equal(pcm, rtvq.Decoder(fmt).decode(payload), strict=True)
    return pcm


def random_frames(fmt, count):
    return np.random.default_rng(fmt.frame_bytes).bytes(count * fmt.frame_bytes)


@pytest.mark.parametrize(("channels", "frame_bytes"), SIZES)
def test_encoded_audio(channels, frame_bytes):
    fmt, pcm = format_of(channels, frame_bytes), scene(3200, channels, frame_bytes)
    assert decoded_alike(fmt, rtvq.Encoder(fmt).encode(pcm)).any(axis=0).all()


@pytest.mark.parametrize(("channels", "frame_bytes"), SIZES)
def test_random_bytes(channels, frame_bytes):
    fmt = format_of(channels, frame_bytes)
    assert decoded_alike(fmt, random_frames(fmt, 400 // channels)).any(axis=0).all()


def test_a_late_join_until_the_limiter_has_let_go(music):
    fmt = format_of(2, 24)
    payload = rtvq.Encoder(fmt).encode(music(32 * 450))
    starts = range(40 * 24, len(payload), 24)
    join = next(at for at in starts if payload[at] % 8)  # at a short header
    pcm = decoded_alike(fmt, payload[join:])
    assert not pcm[:32, 0].any()
    assert pcm[-32:].any(axis=0).all()


def test_the_filters_ring_down_to_exact_zeros():
    fmt = format_of(1, 12)
    no_excitation = (63 << 10).to_bytes(12, "little")  # an anchor: gain 0, the highest ceiling
    pcm = decoded_alike(
        fmt, rtvq.Encoder(fmt).encode(scene(3200, 1, 0)[:640]) + 200 * no_excitation
    )
    assert 2.0**-60 <= np.abs(pcm[pcm != 0]).min() < 2.0**-50
    assert not pcm[-32:].any()


@pytest.mark.parametrize("leak", [0.01, 0.999])
def test_tables_at_the_ends_of_their_ranges(leak):
    """These reach the limits, overflow the filters, and leak away to nothing in the silence."""
    rng = np.random.default_rng(0)
    extremes = {
        "envelope_bits": rng.integers(-24, 25, (16, 8)),
        "restarts": rng.uniform(-1, 1, (8, 16)) * np.geomspace(0.25, 32, 8)[:, None],
        "steps": np.full(16, 4.0),
        "leaks": np.full(16, leak),
        "damping": np.ones(16),
        "long_steps": rng.uniform(0, 0.01, 128),
        "long_leak": [leak],
        "long_limit": [0.1],
    }
    fmt = format_of(3, 41, rtvq.Preset({**rtvq.Preset.default(), **extremes}))
    noise = random_frames(fmt, 150)
    assert decoded_alike(fmt, noise + bytes(20 * 41) + noise).any(axis=0).all()


@pytest.mark.parametrize(("samples", "channels"), [(0, 1), (1, 2), (64, 6), (1001, 3), (8500, 2)])
def test_files(samples, channels):
    file = io.BytesIO()
    rtvq.write(file, scene(8500, channels, 0)[:samples], 44_100)
    pcm, sample_rate = reference.read(file.getvalue())
    assert (pcm.shape, sample_rate) == ((samples, channels), 44_100)
    assert_array_equal(pcm, rtvq.read(io.BytesIO(file.getvalue()))[0], strict=True)


def test_spare_tables_and_chunks_of_other_kinds_change_nothing():
    file = io.BytesIO()
    rtvq.write(file, scene(640, 1, 0), 48_000)
    plain = file.getvalue()
    tables = next(reference.chunks(plain))
    head = struct.pack("<4sBc16sQII", b"RTVQ", 1, b"X", tables.description, 0, 1, zlib.crc32(b"?"))
    other = head + struct.pack("<I", zlib.crc32(head)) + b"?"
    longer = plain[: 42 + len(tables.body)] + other + plain
    assert_array_equal(reference.read(longer)[0], rtvq.read(io.BytesIO(plain))[0])
    assert_array_equal(reference.read(longer)[0], rtvq.read(io.BytesIO(longer))[0])


def test_a_format_as_bytes():
    fmt = rtvq.Format(96_000, 5, 77 * 24_000)
    sample_rate, channels, frame_bytes, preset = reference.parse_format(fmt.to_bytes())
    assert (sample_rate, channels, frame_bytes) == (96_000, 5, 77)
    for name, table in fmt.preset.items():
        assert_array_equal(getattr(preset, name), table, err_msg=name)
