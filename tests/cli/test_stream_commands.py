"""The commands of the live loop that need no device. tests/stream/test_jack.py has the rest."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal


@pytest.fixture
def source(cli, music):
    soundfile.write("in.wav", music(70_001, 2, 44_100), 44_100, "FLOAT")
    return soundfile.read("in.wav", dtype="float32")[0]


@pytest.fixture
def no_portaudio(command, tmp_path, monkeypatch):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    return lambda *line: subprocess.run([*command, *line], capture_output=True, text=True)


@pytest.mark.parametrize("block", [[], ["--block", 1], ["--block", 441]])
def test_stream_gives_the_file_of_encode_and_decode(cli, source, block):
    assert cli("encode", "in.wav", "--bitrate", 154.35).status == 0
    assert cli("decode", "in.rtvq", "coded.wav").status == 0
    assert cli("stream", "in.wav", "--bitrate", 154.35, *block) == (0, "", "")
    assert Path("in.streamed.wav").read_bytes() == Path("coded.wav").read_bytes()


@pytest.mark.parametrize("block", [64, 441])
def test_filters_come_before_the_encoder_in_both_commands(cli, source, snr, block):
    chain = ["--filter", "highpass:400", "--filter", "gain:-6"]
    assert cli("stream", "in.wav", "linear.wav", *chain).status == 0
    highpass = signal.butter(2, 400, "highpass", fs=44_100)
    expected = signal.lfilter(*highpass, source, axis=0) * 10**-0.3
    assert snr(expected, soundfile.read("linear.wav")[0]) > 25

    chain += ["--filter", "compressor:-30", "--filter", "gate"]
    assert cli("encode", "in.wav", *chain).status == cli("decode", "in.rtvq", "coded.wav").status
    assert cli("stream", "in.wav", "--block", block, *chain) == (0, "", "")
    assert Path("in.streamed.wav").read_bytes() == Path("coded.wav").read_bytes()


def test_stream_is_a_filter(cli, source):
    for name, options in {
        "lossy": ["--loss", 2],
        "error": ["--listen", "error"],
        "all": [],
    }.items():
        assert cli("stream", "in.wav", f"{name}.wav", *options).status == 0
    lossy, error, whole = (soundfile.read(f"{name}.wav")[0] for name in ("lossy", "error", "all"))
    assert np.allclose(whole + error, source, atol=1e-6)
    assert np.std(lossy - source) > np.std(error)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("stream in.wav out.wav --block 0", "block"),
        ("stream in.wav out.wav --loss 101", "0 to 100"),
        ("stream in.wav in.wav --force", "also an input"),
        ("stream in.wav --filter wah:1", "no filter"),
        ("encode in.wav --filter lowpass:30000", "44100 Hz"),
        ("latency --period 0", "period"),
        ("latency --seconds 0", "timing run"),
        ("latency --repeats 0", "repeats"),
        ("latency --plot in.wav", "cannot draw"),
        ("play in.wav", "not a .rtvq file"),
    ],
)
def test_a_mistake_gives_one_line_and_no_file(cli, source, line, cause):
    status, out, err = cli(*line.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err
    assert os.listdir() == ["in.wav"]


def test_the_demo_can_run_twice_and_replaces_nothing(cli, snr):
    Path("rtvq-demo-decoded.wav").write_text("mine")
    for number in (2, 3):
        status, out, _ = cli("demo")
        assert status == 0
        assert all(word in out for word in ("kbit/s", "Delay", "SNR", "real time"))
        names = [f"rtvq-demo-{number}-{kind}.wav" for kind in ("original", "decoded")]
        assert snr(*(soundfile.read(name)[0] for name in names)) > 20
    assert Path("rtvq-demo-decoded.wav").read_text() == "mine"


def test_without_portaudio_the_demo_runs_and_live_names_the_remedy(no_portaudio):
    assert no_portaudio("demo").returncode == 0
    for name in ("live", "devices"):
        result = no_portaudio(name)
        assert result.returncode == 1
        assert "libportaudio2" in result.stderr and result.stderr.count("\n") == 1


def test_latency_measures_the_loop_alone(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    status, out, _ = cli("latency", "--seconds", 0.05, "--period", 40, "--json", "--plot", "a.png")
    report = json.loads(out)
    delays = {trial["timing"]["period"]: trial["delay_samples"] for trial in report["trials"]}
    assert (status, report["device_round_trip_samples"], report["round_trip_samples"]) == (0, 0, 24)
    assert [delays[period] for period in (32, 48, 64, 441)] == [0, 16, 0, 31]
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert "nothing was played" in cli("latency", "--seconds", 0.05).out


def test_a_plot_without_matplotlib_names_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "rtvq[plot]" in cli("latency", "--plot", "a.png").err
