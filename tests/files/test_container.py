"""The container, with arbitrary bytes for frames."""

import io
import os
import struct
import time
import zlib

import numpy as np
import pytest

from rtvq import Format, Preset, RtvqError
from rtvq.files import chunks
from rtvq.files.depth import Depth
from rtvq.files.reader import FREE_SAMPLES, ContainerReader
from rtvq.files.writer import TABLES_PERIOD, ContainerWriter

STEREO = Format(48_000, 2)


class Counting(io.BytesIO):
    count = 0

    def read1(self, size):
        self.count += len(data := super().read1(size))
        return data


class Trickle(io.BytesIO):
    """A pipe that gives a few bytes at a time."""

    def seekable(self):
        return False

    def read1(self, size):
        return super().read1(min(size, 7))


def written(frames, fmt=STEREO):
    payload = np.random.default_rng(0).bytes(frames * fmt.frame_bytes)
    writer = ContainerWriter(stream := io.BytesIO(), fmt, Depth.INT16)
    writer.write(payload)
    writer.finish()
    return stream.getvalue(), payload


def read_all(data, stream=io.BytesIO):
    reader = ContainerReader(stream(data))
    return reader, list(reader.frames())


def packed(parts):
    return b"".join(chunks.pack(*part[:4]) for part in parts)


def head(size, version=1):
    fields = struct.pack("<4sBc16sQII", b"RTVQ", version, b"A", bytes(16), 0, size, 0)
    return fields + struct.pack("<I", zlib.crc32(fields))


def test_the_bytes_are_as_the_format_defines_them():
    writer = ContainerWriter(stream := io.BytesIO(), STEREO, Depth.INT24)
    writer.skip(2)
    writer.write(bytes(range(48)), padding=5)
    writer.finish()
    expected = b""
    for kind, samples, body in (
        (b"T", 0, STEREO.preset.to_bytes()),
        (b"A", 123, bytes(range(48))),
        (b"E", 123, b""),
    ):
        fields = b"RTVQ\1" + kind + struct.pack("<IHBB", 48_000, 24, 2, 24) + STEREO.preset.digest
        fields += struct.pack("<QII", samples, len(body), zlib.crc32(body))
        expected += fields + struct.pack("<I", zlib.crc32(fields)) + body
    assert stream.getvalue() == expected


@pytest.mark.parametrize("sample_rate", [44_100, 48_000])
def test_a_minute_of_stereo_costs_under_three_percent(sample_rate):
    data, payload = written(60 * sample_rate // 32, Format(sample_rate, 2))
    assert len(data) < 1.03 * len(payload)


def test_a_stream_may_arrive_in_any_pieces():
    data, payload = written(500)
    reader, found = read_all(b"RTV" * 50 + data, Trickle)
    assert b"".join(frames.payload for frames in found) == payload
    assert (reader.length, reader.damage.bad_bytes, reader.damage.gaps) == (16_000, 150, [])


def test_each_chunk_passes_through_a_pipe_at_once():
    source, sink = os.pipe()
    os.set_blocking(source, False)  # a read that would wait ends the stream instead
    with open(source, "rb") as arriving, open(sink, "wb") as leaving:
        writer = ContainerWriter(leaving, STEREO)
        frames = ContainerReader(arriving).frames()
        for number in range(3):
            writer.write(bytes([number]) * 24)
            assert next(frames) == (3 * number, bytes([number]) * 24, 96 * number + 32)
            writer.skip(2)


def test_skipped_frames_are_gaps_even_at_the_end():
    writer = ContainerWriter(stream := io.BytesIO(), STEREO)
    writer.skip(1)
    writer.write(bytes(48))
    writer.skip(4)
    writer.finish()
    reader, _ = read_all(stream.getvalue())
    assert (reader.length, reader.damage.gaps) == (224, [range(32), range(96, 224)])


def test_the_writer_refuses_what_could_not_be_read():
    writer = ContainerWriter(io.BytesIO(), STEREO)
    with pytest.raises(RtvqError, match="whole frames"):
        writer.write(bytes(25))
    with pytest.raises(RtvqError, match="padding"):
        writer.write(bytes(24), padding=32)
    with pytest.raises(RtvqError, match="-1"):
        writer.skip(-1)
    writer.write(bytes(24), padding=1)
    with pytest.raises(RtvqError, match="padded"):
        writer.write(bytes(24))


def test_a_newer_version_is_refused_by_name(parts):
    with pytest.raises(RtvqError, match=r"version 2.*upgrade"):
        read_all(head(0, version=2))
    reader, _ = read_all(packed(parts[:3]) + head(0, version=2) + packed(parts[3:]))
    assert (reader.damage.bad_bytes, reader.damage.gaps) == (42, [])


def test_later_kinds_of_chunk_are_passed_over(parts):
    note = parts[2]._replace(kind=b"N", body=b"a title")
    reader, found = read_all(packed([*parts[:3], note, *parts[3:]]))
    assert not reader.damage
    assert found == read_all(packed(parts))[1]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ((0, 24, 2, 16), "sample rate"),
        ((2**32 - 1, 24, 2, 16), "sample rate"),
        ((48_000, 24, 0, 16), "channels"),
        ((48_000, 3060, 255, 16), "channels"),
        ((48_000, 0, 2, 16), "bit rate"),
        ((48_000, 65_535, 2, 16), "bit rate"),
        ((48_000, 24, 2, 17), "bit depth"),
    ],
)
def test_absurd_descriptions_are_refused(parts, fields, cause):
    description = chunks.DESCRIPTION.pack(*fields, STEREO.preset.digest)
    with pytest.raises(RtvqError, match=cause):
        read_all(packed(part._replace(description=description) for part in parts))


def test_absurd_tables_are_refused(parts, own_preset):
    raw = zlib.decompress(parts[0].body)
    for body, cause in (
        (zlib.compress(raw[:-2] + np.float16("nan").tobytes()), "must be numbers"),
        (zlib.compress(raw[:-8]), "ends inside"),
        (zlib.compress(bytes(20 << 20)), "widths"),
        (own_preset.to_bytes(), "not the ones"),
    ):
        with pytest.raises(RtvqError, match=cause):
            read_all(packed([parts[0]._replace(body=body), *parts[1:]]))


@pytest.mark.parametrize("forged", [3, -1])
def test_a_forged_time_makes_no_silence(parts, forged):
    parts = parts.copy()
    parts[forged] = parts[forged]._replace(time=2**63)
    reader, _ = read_all(packed(parts))
    assert reader.length == 144_005
    assert reader.damage


def test_audio_after_an_unbelievable_jump_is_kept(parts):
    moved = [part._replace(time=part.time + 2**40) for part in parts[3:]]
    reader, found = read_all(packed(parts[:3] + moved))
    assert [frames.payload for frames in found] == [part.body for part in parts[1:-1]]
    assert reader.length == 144_005 + 2**40 - reader.damage.closed_up < 150_000
    assert "closed up" in str(reader.damage)


def test_many_believable_jumps_do_not_add_up(parts):
    step = FREE_SAMPLES // 4
    data = packed(part._replace(time=part.time + n * step) for n, part in enumerate(parts))
    assert 2 * read_all(data)[0].length <= FREE_SAMPLES + 8 * len(data)


def test_repeated_and_foreign_chunks_displace_nothing(parts):
    foreign = written(1000, Format(44_100, 1))[0]
    reader, found = read_all(packed(parts[:5]) + foreign + packed(parts[2:]))
    assert found == read_all(packed(parts))[1]
    assert "no audio is lost" in str(reader.damage)


def test_a_second_stream_is_not_dropped_in_silence(coded):
    assert "follow the end" in str(read_all(coded + coded)[0].damage)


@pytest.mark.parametrize(
    ("unit", "repeats"),
    [(b"RTVQ", 100_000), (head(chunks.MAX_BODY), 100_000), (head(2**32 - 1), 100_000)],
    ids=["magic", "large heads", "absurd heads"],
)
def test_garbage_is_refused_quickly(unit, repeats):
    start = time.process_time()
    with pytest.raises(RtvqError, match=r"not a \.rtvq file"):
        read_all(unit * repeats)
    assert time.process_time() - start < 1  # checksumming each claimed body would take 13 GB


def test_a_spare_copy_stands_in_for_damaged_tables(own_preset):
    data, payload = written(TABLES_PERIOD // 24 + 500, Format(48_000, 2, preset=own_preset))
    reader, found = read_all(bytes(100) + data[100:])
    assert reader.format.preset == own_preset != Preset.default()
    assert b"".join(frames.payload for frames in found) == payload


def test_seeking_reads_little_of_a_long_file():
    data, payload = written(900_000)  # ten minutes
    for start in (1, 9_999_999, 28_799_999):
        position, body, end = next(ContainerReader(stream := Counting(data)).frames(start))
        assert 32 * position <= start < end
        assert body == payload[24 * position : 24 * end // 32]
        assert stream.count < len(data) / 20
