"""What only a real process shows: pipes, signals, limits and imports."""

import io
import os
import resource
import signal
import subprocess
import time
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
import soundfile

import rtvq
from rtvq.files.depth import Depth
from rtvq.files.wav import WavWriter


@pytest.fixture
def take(command, music):
    rtvq.write("take.rtvq", music(48_000), 48_000)
    rtvq.read("take.rtvq")  # so that no process has to compile


@pytest.fixture
def endless_wav(music):
    """The second in take.rtvq, under a header that gives no length."""
    WavWriter(stream := io.BytesIO(), 48_000, 2, Depth.FLOAT32, rewind=False).write(music(48_000))
    return stream.getvalue()


def test_audio_goes_through_pipes(command, take, endless_wav):
    data = endless_wav
    for name in ("encode", "decode"):
        done = subprocess.run([*command, name, "-"], input=data, capture_output=True, check=True)
        assert done.stderr == b""
        data = done.stdout
    pcm, _ = soundfile.read(io.BytesIO(data), dtype="float32")
    assert np.array_equal(pcm, rtvq.read("take.rtvq")[0])


@pytest.mark.parametrize("line", ["--help", "info -"])
def test_help_and_info_load_nothing_slow(command, take, monkeypatch, line):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    data = Path("take.rtvq").read_bytes()
    done = subprocess.run([*command, *line.split()], input=data, capture_output=True, check=True)
    loaded = {row.split()[-1] for row in done.stderr.decode().splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"numba", "rich", "soxr", "soundfile", "sounddevice", "av"}


@pytest.mark.parametrize("line", ["decode take.rtvq -", "info take.rtvq"])
def test_a_closed_pipe_gives_one_line(command, take, line):
    source, sink = os.pipe()
    os.close(source)
    done = subprocess.run([*command, *line.split()], stdout=sink, stderr=PIPE)
    os.close(sink)
    assert (done.returncode, done.stderr) == (141, b"rtvq: the output pipe was closed\n")


@pytest.mark.parametrize("output", ["out.wav", "out.flac", "out.ogg"])
def test_a_full_disk_gives_one_line_and_no_file(command, take, output):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    line = [*command, "decode", "take.rtvq", output]
    done = subprocess.run(line, stderr=PIPE, text=True, preexec_fn=limit)
    assert (done.returncode, done.stderr) == (1, f"rtvq: {output}: File too large\n")
    assert os.listdir() == ["take.rtvq"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_gives_one_line_and_no_file(command, take, endless_wav, stop):
    def listen():  # a shell's background job inherits a deaf ear to Ctrl-C
        signal.signal(stop, signal.SIG_DFL)

    line = [*command, "encode", "-", "out.rtvq"]
    with subprocess.Popen(line, stdin=PIPE, stderr=PIPE, preexec_fn=listen) as process:
        process.stdin.write(endless_wav)  # more than a pipe holds, so encoding has begun
        process.stdin.flush()
        time.sleep(0.05)
        assert len(os.listdir()) == 2
        process.send_signal(stop)
        assert process.wait(30) == 128 + stop
        assert process.stderr.read() == b"rtvq: interrupted\n"
    assert os.listdir() == ["take.rtvq"]


def test_a_huge_block_goes_to_ogg(command, take):
    soundfile.write("long.wav", np.zeros(1 << 22, np.int16), 48_000)
    subprocess.run([*command, "stream", "long.wav", "o.ogg", "--block", str(1 << 22)], check=True)
    assert soundfile.info("o.ogg").frames == 1 << 22
