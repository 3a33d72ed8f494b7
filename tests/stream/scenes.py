"""Checks on a real PortAudio stream. test_jack.py runs each one in a process of its own, since
PortAudio joins a JACK server once, as it loads."""

import contextlib
import ctypes
import signal
import subprocess
import sys
import threading
import time

import numpy as np

import rtvq
from rtvq.files.writer import ContainerWriter
from rtvq.measure.tune import synthesise
from rtvq.stream.drivers.devices import choose_route
from rtvq.stream.drivers.portaudio import DeviceStream, list_devices
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Plan, Sending
from rtvq.stream.stages.guard import PLAYING
from rtvq.stream.stages.probe import Probe

FMT = rtvq.Format(48_000, 1)
PAYLOAD = rtvq.Encoder(FMT).encode(synthesise(1, 48_000, 1))
MUSIC = rtvq.Decoder(FMT).decode(PAYLOAD)
RTVQ = [sys.executable, "-m", "rtvq"]


@contextlib.contextmanager
def listening(device):
    """Gives an array that fills with the device's input. Its JACK port is PortAudio:in_0."""
    silence = np.zeros(100 * 48_000, np.float32)
    probe = Probe(silence, silence, 1)
    loop = Loop(Plan(48_000, (0,), Sending(FMT, "fast"), protection=PLAYING, probe=probe))
    route = choose_route(list_devices(), {"input": device, "output": "system"})
    with contextlib.closing(DeviceStream(loop, route)):
        yield probe.heard


def play_music(meanwhile=lambda: None):
    with rtvq.Live(FMT, output="loopback", capture=False, receive=True) as player:
        player.feed(PAYLOAD)
        meanwhile()
        player.drain()
        player.wait(0.1)


def sound_of(pcm):
    return np.trim_zeros(pcm[:, 0])


def check_loop(heard, decoded):
    """`decoded` is from the packets of a loop that was given silence, MUSIC and silence."""
    lead = (np.flatnonzero(decoded)[0] // 32 - np.flatnonzero(MUSIC)[0] // 32) * 32
    given = np.pad(MUSIC, ((lead, len(decoded) - len(MUSIC) - lead), (0, 0)))
    assert np.array_equal(decoded, rtvq.Decoder(FMT).decode(rtvq.Encoder(FMT).encode(given)))
    assert np.array_equal(sound_of(heard), sound_of(decoded))


def loop_under_the_gil():
    def hold():
        before = live._loop.samples
        while live._loop.samples - before < 24_000:
            start = live._loop.samples
            ctypes.PyDLL(None).usleep(200_000)  # PyDLL keeps the GIL
            progress.append(live._loop.samples - start)

    progress = []
    sys.setswitchinterval(10)
    with listening("system") as heard, rtvq.Live(input="loopback", send=True) as live:
        subprocess.run(["jack_connect", "PortAudio:out_1", "PortAudio:in_0"], check=True)
        live.wait(0.6)
        holder = threading.Thread(target=hold)
        play_music(holder.start)
        holder.join()
    assert max(progress) > 64
    assert (live.statistics().delay, live.statistics().period) == (0, 64)
    check_loop(heard, rtvq.Decoder(FMT).decode(live.take()))


def recording_ended_by_ctrl_c():
    command = [*RTVQ, "live", "--input", "loopback", "--record", "take.rtvq"]
    with listening("system") as heard, subprocess.Popen(command, stdout=subprocess.PIPE) as live:
        try:
            assert live.stdout.readline().startswith(b"1 s:")
            subprocess.run(["jack_connect", "PortAudio-01:out_1", "PortAudio:in_0"], check=True)
            play_music()
        finally:
            live.send_signal(signal.SIGINT)
        assert live.wait() == 0
    check_loop(heard, rtvq.read("take.rtvq")[0])


def playing_from_a_pipe():
    # Not through "loopback", whose copy races with a client that only writes to it.
    command = [*RTVQ, "play", "-", "--output", "system"]
    patch = ["jack_connect", "PortAudio-01:out_1", "PortAudio:in_0"]
    with listening("system") as heard, subprocess.Popen(command, stdin=subprocess.PIPE) as play:
        writer = ContainerWriter(play.stdin, FMT)
        while subprocess.run(patch, capture_output=True).returncode:
            assert play.poll() is None
            time.sleep(0.1)
        time.sleep(0.1)
        writer.write(PAYLOAD)
        writer.finish()
    assert play.returncode == 0
    assert np.array_equal(sound_of(heard), sound_of(MUSIC))


def playing_at_another_rate():
    """A tone of 5.1 at 44.1 kHz, on the second output alone."""
    tone = 0.5 * np.sin(2 * np.pi * 1_000 * np.arange(44_100) / 44_100)
    rtvq.write("cd.rtvq", np.tile(tone[:, None], 6), 44_100)
    options = ["--output", "system", "--name", "deck", "--output-channels", "2", "--volume", "-6"]
    patch = ["jack_connect", "deck:out_1", "PortAudio:in_0"]
    with (
        listening("system") as heard,
        subprocess.Popen([*RTVQ, "play", "-", *options], stdin=subprocess.PIPE) as play,
        open("cd.rtvq", "rb") as file,
    ):
        play.stdin.write(file.read(40_000))  # the tables, and little more
        play.stdin.flush()
        while subprocess.run(patch, capture_output=True).returncode:
            assert play.poll() is None
            time.sleep(0.1)
        play.communicate(file.read())
    assert play.returncode == 0
    end = sound_of(heard)[-24_000:-4_800]
    assert np.abs(np.fft.rfft(end)).argmax() * 48_000 / len(end) == 1_000
    assert abs(np.abs(end).max() - 0.25) < 0.01


def daemon_thread_left_running():
    def run():
        with rtvq.Live() as live:
            running.set()
            live.wait(60)

    running = threading.Event()
    threading.Thread(target=run, daemon=True).start()
    running.wait()


if __name__ == "__main__":
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    globals()[sys.argv[1]]()
