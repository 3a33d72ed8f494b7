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
from rtvq.stream.stages.guard import PLAYING

FMT = rtvq.Format(48_000, 1)
PAYLOAD = rtvq.Encoder(FMT).encode(synthesise(1, 48_000, 1))
MUSIC = rtvq.Decoder(FMT).decode(PAYLOAD)
RTVQ = [sys.executable, "-m", "rtvq"]


@contextlib.contextmanager
def listening(device):
    """Gives an array that fills with the device's input. Its JACK port is PortAudio:in_0."""
    loop, silence = Loop(FMT, None), np.zeros((100 * 48_000, 1), np.float32)
    loop.add_speaker(PLAYING)
    probe = loop.add_probe(silence, silence)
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
        before = live.state.samples
        while live.state.samples - before < 24_000:
            start = live.state.samples
            ctypes.PyDLL(None).usleep(200_000)  # PyDLL keeps the GIL
            progress.append(live.state.samples - start)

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


if __name__ == "__main__":
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    globals()[sys.argv[1]]()
