"""`rtvq.read` and `rtvq.write`, on sound files and on damaged ones."""

import io
import pickle

import numpy as np
import pytest

import rtvq

HEALED = 32 * 600  # samples after a gap


def damaged(data, **options):
    with pytest.raises(rtvq.DamagedFileError) as caught:
        rtvq.read(io.BytesIO(data), **options)
    return caught.value


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at:][1:]


def test_a_file_holds_what_the_codec_gives(music, decoded):
    fmt = rtvq.Format(48_000, 2)
    encoder = rtvq.Encoder(fmt)
    payload = encoder.encode(music(144_005)) + encoder.flush()
    assert np.array_equal(decoded, rtvq.Decoder(fmt).decode(payload)[:144_005])
    assert decoded.dtype == np.float32
    assert decoded.flags.writeable


def test_a_file_decodes_without_its_preset(tmp_path, music, snr, own_preset):
    pcm = (music(9000, 1)[:, 0] * 32767).astype(np.int16)
    path = tmp_path / "take.rtvq"
    rtvq.write(path, pcm, 44_100, bitrate=88_200, effort="fast", preset=own_preset)
    result, sample_rate = rtvq.read(path)
    assert sample_rate == 44_100
    assert snr(pcm[:, None] / 32768, result) > 15


@pytest.mark.parametrize(
    ("pcm", "cause"),
    [
        (np.zeros((2, 1000)), "transpose"),
        (np.zeros((10, 2, 2)), "shape"),
        (np.float32(0), "shape"),
        (np.zeros((100, 0)), "channels"),
        (np.zeros(10, np.int64), "int64"),
    ],
)
def test_wrong_samples_leave_the_old_file(tmp_path, pcm, cause):
    (path := tmp_path / "take.rtvq").write_bytes(b"old")
    with pytest.raises(rtvq.RtvqError, match=cause):
        rtvq.write(path, pcm, 48_000)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_cleaned_samples_give_a_warning():
    with pytest.warns(RuntimeWarning, match="2 samples"):
        rtvq.write(io.BytesIO(), np.array([np.nan, np.inf, 0]), 48_000)


@pytest.mark.parametrize(("start", "duration"), [(0, 0.5), (0.1, 0), (1.2345, 0.25), (2.9, 60)])
def test_a_part_is_that_part_of_the_whole(coded, decoded, start, duration):
    part, _ = rtvq.read(io.BytesIO(coded), start=start, duration=duration)
    expected = decoded[round(start * 48_000) :][: round(duration * 48_000)]
    np.testing.assert_allclose(part, expected, atol=1e-3)


@pytest.mark.parametrize("start", [-1, np.nan, 3.5, np.inf])
def test_a_start_outside_the_file_is_refused(coded, start):
    with pytest.raises(rtvq.RtvqError, match="start"):
        rtvq.read(io.BytesIO(coded), start=start)


def test_damage_far_from_a_part_does_not_concern_it(coded, parts):
    data = flipped(flipped(coded, parts[2].offset - 1), parts[-3].offset - 1)
    assert len(rtvq.read(io.BytesIO(data), start=2, duration=0.25)[0]) == 12_000


@pytest.mark.parametrize("harm", ["head", "body", "cut out", "put in", "removed"])
def test_damage_loses_one_chunk_and_moves_nothing(coded, parts, decoded, snr, harm):
    at, (before, lost) = parts[4].offset, parts[4:6]
    error = damaged(
        {
            "head": flipped(coded, at + 30),
            "body": flipped(coded, at + 500),
            "cut out": coded[: at + 100] + coded[at + 3000 :],
            "put in": coded[: at + 100] + b"RTVQ" * 999 + coded[at + 100 :],
            "removed": coded[:at] + coded[lost.offset :],
        }[harm]
    )
    assert error.damage.gaps == [range(before.time, lost.time)]
    assert f"{before.time / 48_000:.3f} s to {lost.time / 48_000:.3f} s" in str(error)
    assert np.array_equal(error.pcm[: before.time], decoded[: before.time])
    assert snr(decoded[lost.time + HEALED :], error.pcm[lost.time + HEALED :]) > 30


def test_the_length_survives_the_loss_of_the_last_frames(coded, parts, decoded):
    assert damaged(flipped(coded, parts[-2].offset - 1)).pcm.shape == decoded.shape


def test_a_file_cut_short_gives_every_whole_chunk(coded, parts, decoded):
    for part in (parts[0], parts[7], parts[-2]):
        for extra in (0, 20):
            error = damaged(coded[: part.offset + extra])
            assert "cut short" in str(error)
            assert np.array_equal(error.pcm, decoded[: part.time])


@pytest.mark.parametrize("at", [0, 4, 8, 1000, -1])
def test_damage_to_the_tables_or_the_end_loses_no_audio(coded, decoded, at):
    assert np.array_equal(damaged(flipped(coded, at)).pcm, decoded)


def test_the_right_preset_stands_in_for_damaged_tables(music, own_preset):
    rtvq.write(stream := io.BytesIO(), music(1000), 48_000, preset=own_preset)
    data = flipped(stream.getvalue(), 1000)
    with pytest.raises(rtvq.RtvqError, match=own_preset.digest.hex()):
        rtvq.read(io.BytesIO(data))
    expected, _ = rtvq.read(io.BytesIO(stream.getvalue()))
    assert np.array_equal(damaged(data, preset=own_preset).pcm, expected)


def test_the_error_can_cross_between_processes(coded):
    error = damaged(coded[:-1])
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.sample_rate, copy.pcm.shape) == (str(error), 48_000, error.pcm.shape)


def test_a_part_has_settled_with_a_preset_that_leaks_slowly(music, snr):
    slow = rtvq.Preset({**rtvq.Preset.default(), "leaks": np.full(16, 0.995)})
    rtvq.write(file := io.BytesIO(), music(192_000, 1), 48_000, preset=slow)
    whole, part = (rtvq.read(io.BytesIO(file.getvalue()), start=at)[0] for at in (0, 3.5))
    assert snr(whole[168_000:172_800], part[:4_800]) > 80
