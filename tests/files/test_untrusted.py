"""Whatever the bytes, a reader gives a sound result or an `RtvqError`."""

import contextlib
import io
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rtvq
from rtvq.files import chunks
from rtvq.files.reader import FREE_SAMPLES, ContainerReader

quick = settings(max_examples=60)
places = st.one_of(st.integers(0, 20), st.integers(0, 2000), st.integers(0, 10**6))
edits = st.lists(st.tuples(places, st.integers(0, 6), st.binary(max_size=6)), max_size=3)
swaps = st.lists(st.tuples(places, st.integers(0, 255)), max_size=3)


def edited(data, changes):
    data = bytearray(data)
    for at, removed, added in changes:
        at %= len(data) + 1
        data[at : at + removed] = added
    return bytes(data)


def swapped(data, changes):
    return edited(data, [(at % len(data), 1, bytes([byte])) for at, byte in changes])


def assert_decodes(fmt, seed=0):
    pcm = rtvq.Decoder(fmt).decode(np.random.default_rng(seed).bytes(20 * fmt.frame_bytes))
    assert pcm.shape == (640, fmt.channels)
    assert np.abs(pcm).max() < 4.5


@quick
@given(changes=edits)
def test_damage_loses_only_the_chunks_that_it_touches(coded, parts, changes):
    data = edited(coded, changes)
    reader = ContainerReader(io.BytesIO(data))
    found = {frames.end: frames.payload for frames in reader.frames()}
    assert found == {p.time: p.body for p in parts[1:-1] if chunks.pack(*p[:4]) in data}
    assert bool(reader.damage) == (data != coded)


@quick
@given(
    forged=st.lists(
        st.tuples(
            st.sampled_from([b"A", b"A", b"A", b"T", b"E", b"?"]),
            st.one_of(st.integers(0, 500), st.integers(0, 9).map(lambda n: 2**40 + 32 * n)),
            st.sampled_from([0, 5, 24, 48]).map(bytes),
        )
    ),
    start=st.integers(0, 200),
)
def test_forged_chunks_come_out_in_order_and_in_bounds(parts, forged, start):
    data = chunks.pack(*parts[0][:4])
    data += b"".join(chunks.pack(kind, parts[0].description, *rest) for kind, *rest in forged)
    reader, reached = ContainerReader(io.BytesIO(data)), 0
    for position, payload, end in reader.frames(start):
        assert 32 * position >= reached
        assert 0 <= 32 * (position + len(payload) // 24) - end < 32
        reached = end
    assert reached <= reader.length <= (FREE_SAMPLES + 8 * len(data)) // 2


@quick
@given(changes=swaps, outer=st.one_of(st.just([]), edits))
def test_presets_from_bytes(changes, outer):
    raw = swapped(zlib.decompress(rtvq.Preset.default().to_bytes()), changes)
    try:
        preset = rtvq.Preset.from_bytes(edited(zlib.compress(raw, 0), outer))
    except rtvq.RtvqError:
        return
    assert zlib.decompress(preset.to_bytes()) == raw
    assert_decodes(rtvq.Format(48_000, 2, preset=preset))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    rtvq.Preset.default().save(path := tmp_path_factory.mktemp("presets") / "saved.npz")
    return path


@quick
@given(changes=edits)
def test_preset_files(saved, changes):
    (path := saved.with_stem("edited")).write_bytes(edited(saved.read_bytes(), changes))
    with contextlib.suppress(rtvq.RtvqError):
        assert rtvq.Preset.load(path) == rtvq.Preset.default()


@quick
@given(changes=swaps)
def test_formats_with_a_repaired_checksum(changes):
    body = swapped(rtvq.Format(48_000, 2).to_bytes()[:-4], changes)
    try:
        fmt = rtvq.Format.from_bytes(body + zlib.crc32(body).to_bytes(4, "little"))
    except rtvq.RtvqError:
        return
    assert fmt.to_bytes()[:12] == body[:12]
    assert_decodes(fmt)


@quick
@given(channels=st.integers(1, 5), data=st.data())
def test_packets(channels, data):
    frame_bytes = data.draw(st.integers(4 * channels, 24 * channels))
    decoder = rtvq.Decoder(rtvq.Format.with_frame_bytes(48_000, channels, frame_bytes))
    for packet in data.draw(st.lists(st.binary(min_size=1, max_size=40), max_size=6)):
        if len(packet) % frame_bytes:
            with pytest.raises(rtvq.RtvqError, match="whole frames"):
                decoder.decode(packet)
        assert np.abs(decoder.decode(packet * frame_bytes)).max() < 4.5
        assert np.abs(decoder.conceal(len(packet))).max() < 4.5
