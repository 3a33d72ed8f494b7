"""A private JACK server that needs no sound card."""

import contextlib
import os
import shutil
import subprocess
import sys

import pytest


class Jack:
    """A dummy server. Its device "system" gives zeros, and "loopback" returns its own output."""

    def __init__(self):
        self.name = f"rtvq-test-{os.getpid()}"
        self.environment = {
            "JACK_DEFAULT_SERVER": self.name,
            "JACK_NO_AUDIO_RESERVATION": "1",
            "JACK_NO_START_SERVER": "1",
        }
        self.server = None

    def run(self, *command):
        environment = os.environ | self.environment
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)

    def start(self, period=64):
        # Synchronous mode, with a long timeout, keeps the audio exact on a busy machine.
        options = f"-r -S -t 5000 -L 2 -d dummy -r 48000 -p {period} -C 2 -P 2"
        self.server = subprocess.Popen(
            ["jackd", "-n", self.name, *options.split()],
            env=os.environ | self.environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while self.run("jack_wait", "--check").stdout.strip() != "running":
            assert self.server.poll() is None, "jackd did not start"

    def stop(self):
        self.server.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):  # it waits for a killed client
            self.server.wait(1)
        if self.server.returncode != 0:
            self.server.kill()
            self.server.wait()
            self.start()  # only a server of the same name frees a killed one's place, of eight
            self.server.terminate()
            self.server.wait()


@pytest.fixture(scope="session")
def jack_support():
    """Skips unless PortAudio can see a private server, so that no test opens a real device."""
    if not all(map(shutil.which, ("jackd", "jack_wait", "jack_connect"))):
        pytest.skip("needs JACK (Debian: jackd2)")
    jack = Jack()
    jack.start()
    listing = jack.run(sys.executable, "-m", "sounddevice").stdout
    jack.stop()
    if "loopback, JACK" not in listing:
        pytest.skip("needs a PortAudio that has JACK (Debian: libportaudio2)")


@pytest.fixture
def jack(request, jack_support, command, monkeypatch):
    """A running server, which child processes use. Its parameter, if any, is the period."""
    jack = Jack()
    for name, value in jack.environment.items():
        monkeypatch.setenv(name, value)
    jack.start(getattr(request, "param", 64))
    yield jack
    jack.stop()
