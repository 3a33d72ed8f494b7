"""`encode`, `decode` and `info`, run in this process."""

import json
import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

import rtvq
from rtvq.cli import progress


@pytest.fixture
def take(cli, music):
    """Makes take.wav and take.rtvq."""
    soundfile.write("take.wav", music(48_000), 48_000)
    assert cli("encode", "take.wav") == (0, "", "")


def round_trip(cli, pcm, sample_rate, subtype, *options):
    soundfile.write("in.wav", pcm, sample_rate, subtype)
    assert cli("encode", "in.wav", "out.rtvq", *options) == (0, "", "")
    assert cli("decode", "out.rtvq") == (0, "", "")
    info = soundfile.info("out.wav")
    assert (info.frames, info.channels) == pcm.shape
    assert (info.samplerate, info.subtype) == (sample_rate, subtype)
    return soundfile.read("out.wav", dtype="float32", always_2d=True)[0]


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("bits", [1, 6])
@pytest.mark.parametrize("channels", [1, 2, 6])
@pytest.mark.parametrize("sample_rate", [8000, 22_050, 44_100, 96_000, 192_000])
def test_any_rate_and_channels_keep_their_alignment(cli, music, snr, sample_rate, channels, bits):
    pcm = music(4001, channels, 8000)  # high enough in pitch that a shift would show
    kbps = bits * channels * sample_rate / 1000
    result = round_trip(cli, pcm, sample_rate, "PCM_16", "--bitrate", kbps)
    scores = [snr(pcm, np.roll(result, shift, axis=0)) for shift in (-1, 0, 1)]
    assert np.argmax(scores) == 1


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("samples", [0, 1, 31, 32, 33])
def test_any_length_is_kept(cli, music, samples, channels):
    assert len(round_trip(cli, music(samples, channels), 48_000, "PCM_16")) == samples


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_the_depth_is_kept_and_full_scale_does_not_wrap(cli, subtype):
    pcm = np.repeat([[1.0], [-1.0]], 4000, axis=0)
    result = round_trip(cli, pcm, 48_000, subtype)
    assert result[1000:3900].min() > 0.9
    assert result[5000:].max() < -0.9


def test_the_commands_and_the_library_agree(cli, music):
    result = round_trip(cli, music(70_001), 48_000, "FLOAT", "--effort", "fast", "--bitrate", 192)
    rtvq.write("own.rtvq", music(70_001), 48_000, bitrate=192_000, effort="fast")
    assert np.array_equal(result, rtvq.read("own.rtvq")[0])


def test_overs_survive_in_floats_and_saturate_in_integers(cli, music, snr):
    pcm = music(9000) * 3.5 / np.abs(music(9000)).max()
    result = round_trip(cli, pcm, 48_000, "FLOAT")
    assert snr(pcm, result) > 15
    assert cli("decode", "out.rtvq", "short.wav", "--depth", 16).status == 0
    np.testing.assert_allclose(soundfile.read("short.wav")[0], result.clip(-1, 1), atol=2**-15)


@pytest.mark.parametrize("suffix", ["flac", "aiff", "ogg", "mp3"])
def test_other_formats_encode_like_wav(cli, music, snr, suffix):
    soundfile.write(f"take.{suffix}", music(9000), 48_000)
    assert cli("encode", f"take.{suffix}") == (0, "", "")
    assert snr(soundfile.read(f"take.{suffix}")[0], rtvq.read("take.rtvq")[0]) > 15


def test_nan_is_cleaned_and_reported(cli, music):
    pcm = music(1000)
    pcm[100:103, 0] = np.nan, np.inf, 100
    soundfile.write("take.wav", pcm, 48_000, "FLOAT")
    status, _, err = cli("encode", "take.wav")
    assert (status, err.count("3 samples were NaN")) == (0, 1)
    assert np.isfinite(rtvq.read("take.rtvq")[0]).all()


def test_start_and_duration_choose_a_part(cli, take):
    assert cli("decode", "take.rtvq", "part.flac", "--start", 0.75, "--duration", 0.125).status == 0
    expected = rtvq.read("take.rtvq")[0][36_000:42_000]
    np.testing.assert_allclose(soundfile.read("part.flac")[0], expected, atol=1e-3)


def test_info_describes_a_file(cli, take):
    status, out, _ = cli("info", "take.rtvq")
    assert status == 0
    for fact in ("48000 Hz", "1.000 s", "288 kbit/s", "16-bit", "intact"):
        assert fact in out
    facts = json.loads(cli("info", "take.rtvq", "--json").out)
    assert (facts["samples"], facts["channels"], facts["damage"]) == (48_000, 2, None)
    assert facts["bytes"] == os.path.getsize("take.rtvq")


def test_a_damaged_file_is_recovered_and_reported(cli, take):
    data = bytearray(Path("take.rtvq").read_bytes())
    data[-20_000] ^= 1
    Path("bad.rtvq").write_bytes(data)
    for name in ("decode", "info"):
        status, _, err = cli(name, "bad.rtvq")
        assert (status, err.count("\n")) == (3, 1)
        assert "s of audio is lost" in err
    assert soundfile.info("bad.wav").frames == 48_000


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("encode take.wav", "--force"),
        ("decode take.rtvq", "--force"),
        ("encode take.wav take.wav -f", "also an input"),
        ("encode take.wav soft -f", "also an input"),
        ("encode take.wav hard -f", "also an input"),
        ("encode take.wav mine.npz -f --preset mine.npz", "also an input"),
        ("encode take.wav new.flac -f", "end it in .rtvq"),
        ("encode take.wav new.WAV", "end it in .rtvq"),
        ("encode take.wav unnamed -f", "not a .rtvq file"),
        ("encode take.wav misnamed.rtvq -f", "not a .rtvq file"),
        ("encode take.wav link.rtvq -f", "end it in .rtvq"),
        ("decode take.rtvq link.wav -f", "link to other.flac"),
        ("train take.wav -o other.flac -f", "end it in .npz"),
        ("encode none.wav", "none.wav: No such file"),
        ("encode take.wav none/out.rtvq", "none/out.rtvq: No such file"),
        ("encode take.wav .", "folder"),
        ("encode take.rtvq out.rtvq", "cannot read take.rtvq as audio"),
        ("encode take.wav -f --bitrate 192000", "96 to 576 kbit/s"),
        ("encode take.wav -f --preset take.rtvq", "not a usable preset"),
        ("decode take.wav out.wav", "take.wav: this is not a .rtvq file"),
        ("decode take.rtvq out.m4a", ".flac"),
        ("decode take.rtvq -f --start 2", "past the end"),
        ("info mine.npz", "not a .rtvq file"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_nothing(cli, take, line, cause):
    os.symlink("take.wav", "soft")
    os.link("take.wav", "hard")
    rtvq.Preset.default().save("mine.npz")
    for name in ("other.flac", "unnamed", "misnamed.rtvq"):
        soundfile.write(name, np.zeros(9), 48_000, format="FLAC")
    os.symlink("other.flac", "link.rtvq")
    os.symlink("other.flac", "link.wav")
    before = contents()
    status, out, err = cli(*line.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err
    assert contents() == before


@pytest.mark.parametrize("line", ["encode half.wav", "stream half.wav out.wav", "analyze half.wav"])
def test_audio_that_is_missing_gives_status_3(cli, take, line):
    Path("half.wav").write_bytes(Path("take.wav").read_bytes()[: 44 + 4 * 24_000])
    status, _, err = cli(*line.split())
    assert (status, err.count("\n")) == (3, 1)
    assert "half.wav is damaged: it is cut short at 0.500 s" in err
    if line.startswith("encode"):
        assert len(rtvq.read("half.rtvq")[0]) == 24_000


def test_standard_input_is_not_overwritten_either(cli, take, monkeypatch):
    with open("take.wav") as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert "also an input" in cli("encode", "-", "take.wav", "--force").err


def test_force_replaces_an_output(cli, take):
    assert cli("encode", "take.wav", "--force", "--bitrate", 96).status == 0
    assert "96 kbit/s" in cli("info", "take.rtvq").out


@pytest.mark.parametrize(
    "line",
    ["", "encode", "encode a --bitrate nan", "encode a --effort most", "decode a --start -1"],
)
def test_a_wrong_command_line_gives_the_usage(cli, line):
    status, _, err = cli(*line.split())
    assert status == 2
    assert err.startswith("usage: rtvq")


def test_the_version(cli):
    assert cli("--version") == (0, f"rtvq {rtvq.__version__}\n", "")


def test_a_long_job_on_a_terminal_shows_progress(cli, take, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "DELAY", 60)
    assert cli("encode", "take.wav", "-f") == (0, "", "")
    monkeypatch.setattr(progress, "DELAY", 0)
    assert "100%" in cli("encode", "take.wav", "-f").err


def test_memory_does_not_grow_with_length(cli, take, music):
    peaks = []
    for seconds in (5, 40):
        soundfile.write("long.wav", np.tile(music(48_000), (seconds, 1)), 48_000)
        tracemalloc.start()
        assert cli("encode", "long.wav", "-f", "--effort", "fast").status == 0
        assert cli("decode", "long.rtvq", "-f").status == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 500_000  # the frames alone are 1,260,000 bytes more
