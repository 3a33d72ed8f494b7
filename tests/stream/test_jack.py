"""The live loop and its commands, on real PortAudio streams."""

import json
import os
import re
import signal
import site
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import rtvq

HERE = Path(__file__).parent
DEVICE_BLOCK = re.compile(r"<!-- needs a sound device -->\n```python\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "scene",
    [
        "loop_under_the_gil",
        "recording_ended_by_ctrl_c",
        "playing_from_a_pipe",
        "playing_at_another_rate",
        "daemon_thread_left_running",
    ],
)
def test_scene(jack, scene):
    result = jack.run(sys.executable, HERE / "scenes.py", scene)
    assert result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("jack", "period", "added"),
    [(32, 32, 0), (64, 64, 0), (128, 128, 0), (48, 48, 16)],
    indirect=["jack"],
)
def test_the_round_trip_is_exact(jack, start, period, added):
    latency = start("latency --input loopback --output loopback --repeats 2 --seconds 0.01 --json")
    report = json.loads(latency.communicate()[0])
    assert report["device_round_trip_samples"] == period
    assert report["round_trip_samples"] == period + added
    assert report["device"]["coded"]["repeats"] == [period + added] * 2


def test_a_probe_that_does_not_come_back_gives_no_number(jack, start):
    latency = start("latency --input system --output system --repeats 1 --json")
    out, err = latency.communicate()
    assert (latency.returncode, out) == (1, "")
    assert "did not come back" in err


def test_a_killed_server_gives_one_line_and_a_whole_recording(jack, start):
    live = start("live --record take.rtvq")
    live.stdout.readline()
    jack.server.kill()
    err = live.communicate(timeout=60)[1]
    assert live.returncode == 1
    assert err.splitlines()[-1].startswith('rtvq: "system" stopped; reconnect')
    assert all(line.startswith("rtvq: ") for line in err.splitlines())
    assert len(rtvq.read("take.rtvq")[0]) >= 48_000


def test_a_silent_microphone_is_reported_and_a_killed_recorder_loses_little(jack, start):
    live = start("live --record take.rtvq", stderr=subprocess.STDOUT)
    assert any("gives only zeros" in line for line in live.stdout)  # two seconds in
    live.kill()
    live.wait()
    with pytest.raises(rtvq.DamagedFileError) as caught:
        rtvq.read("take.rtvq")
    assert len(caught.value.pcm) >= 48_000


def test_live_pipes_into_play(jack, start):
    live = start("live --no-playback --channels 2 --seconds 0.5 --record -")
    play = start("play -", stdin=live.stdout)
    assert (play.wait(60), live.wait(60)) == (0, 0)
    assert "recorded 0.500 s to standard output" in live.stderr.read()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_reported_and_the_sound_goes_on(jack, start):
    live = start("live --seconds 1.1 --record /dev/full")
    out, err = live.communicate()
    assert (live.returncode, out[:4]) == (1, "1 s:")
    assert "No space left on device; the recording is cut short" in err


def test_capture_at_another_rate_is_refused_by_name_and_no_file_is_lost(jack, start):
    rtvq.write("cd.rtvq", np.zeros(4410), 44_100)
    before = Path("cd.rtvq").read_bytes()
    (message,) = start("live --rate 44100 --record cd.rtvq --force").communicate()[1].splitlines()
    assert "44100 Hz" in message and "48000 Hz" in message
    assert "end it in .rtvq" in start("live --record take.wav").communicate()[1]
    assert os.listdir() == ["cd.rtvq"]
    assert "exists" in start("live --record cd.rtvq").communicate()[1]
    assert Path("cd.rtvq").read_bytes() == before


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGINT])
def test_signals_in_a_row_leave_a_whole_recording(jack, start, stop):
    live = start("live --record take.rtvq", preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL))
    live.stdout.readline()
    for pause in (0.002, 0.01, 0.03, 0.05):
        live.send_signal(stop)
        time.sleep(pause)
    assert all(line.startswith("rtvq: ") for line in live.communicate(timeout=30)[1].splitlines())
    assert live.returncode == 0
    assert len(rtvq.read("take.rtvq")[0]) >= 48_000


def test_a_sender_that_was_stopped_records_a_gap(jack, start):
    live = start("live --record take.rtvq --seconds 3")
    live.stdout.readline()
    live.send_signal(signal.SIGSTOP)
    time.sleep(1)
    live.send_signal(signal.SIGCONT)
    assert "are a gap" in live.communicate()[1]
    with pytest.raises(rtvq.DamagedFileError) as caught:
        rtvq.read("take.rtvq")
    assert (live.returncode, len(caught.value.pcm)) == (1, 144_000)
    assert len(caught.value.damage.gaps[0]) == pytest.approx(48_000, rel=0.3)


def test_an_absurd_claim_of_latency_is_not_trusted(jack, start):
    with subprocess.Popen(["jack_metro", "-b", "120"]) as metro:
        try:
            while "metro" not in jack.run("jack_lsp").stdout:
                assert metro.poll() is None
            live = start("live --input metro --seconds 1.1")
            out = live.communicate(timeout=60)[0]
        finally:
            metro.terminate()
    assert live.returncode == 0
    assert float(re.search(r"([\d.]+) ms claimed", out)[1]) < 100


@pytest.mark.parametrize("jack", [4096], indirect=True)
def test_a_long_period_is_shown_as_it_is(jack, start):
    out = start("live --seconds 2.1").communicate()[0].splitlines()[-1]
    assert "4096-sample period" in out
    assert int(re.search(r"(\d+) late callbacks", out)[1]) < 5  # of 24


def test_devices_marks_the_defaults(jack, start):
    listing = start("devices").communicate()[0]
    assert re.search(r"system +JACK Audio Connection Kit +2 +2 +48000 +input, output", listing)


def test_keys_work_on_a_terminal_which_is_then_restored(jack, on_terminal):
    with on_terminal("live") as terminal:
        terminal.read_until(b"\x1b[7m[d]ecoded")
        terminal.type(b"emi--")
        for text in (b"[i]nput is muted", b"volume -4 dB", b"un[m]ute", b"\x1b[7m[e]rror"):
            terminal.read_until(text)


def test_the_manuals_examples_run(jack):
    pages = HERE.parent.parent.glob("docs/*.md")
    blocks = [block for page in pages for block in DEVICE_BLOCK.findall(page.read_text())]
    assert blocks
    for block in blocks:
        result = jack.run(sys.executable, "-c", block)
        assert result.returncode == 0, result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs ALSA")
def test_alsa_opens_with_the_private_names_that_it_needs(jack_support, start, monkeypatch):
    Path(".asoundrc").write_text("pcm.nowhere { type null }")
    monkeypatch.setenv("PYTHONUSERBASE", site.getuserbase())
    monkeypatch.setenv("HOME", os.getcwd())
    live = start("live --input nowhere --no-playback --period 64 --seconds 0.2")
    assert live.wait(60) == 0, live.stderr.read()
    assert 'on "nowhere"' in live.stderr.read()
