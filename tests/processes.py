"""Commands as real processes: with pipes, or on a terminal."""

import contextlib
import os
import select
import subprocess
import time

import pytest


@pytest.fixture
def start(command):
    """Starts a command line, and ends it with the test."""
    processes = []

    def begin(line, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        processes.append(subprocess.Popen([*command, *line.split()], text=True, **streams))
        return processes[-1]

    yield begin
    for process in processes:
        with process:
            process.kill()


class Terminal:
    def __init__(self, keyboard):
        self._keyboard = keyboard

    def type(self, keys):
        os.write(self._keyboard, keys)

    def read_until(self, text):
        seen, end = b"", time.monotonic() + 90
        while text not in seen:
            assert time.monotonic() < end, seen[-2_000:]
            if select.select([self._keyboard], [], [], 1)[0]:
                seen += os.read(self._keyboard, 4096)


@pytest.fixture
def on_terminal(command, monkeypatch):
    """Runs a command line there. At the end, q must stop it and leave the terminal as it was."""
    import termios

    @contextlib.contextmanager
    def run(line):
        keyboard, terminal = os.openpty()
        before = termios.tcgetattr(terminal)
        # A session's leader that opens a terminal makes it its own.
        shell = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(terminal)]
        with subprocess.Popen([*shell, *command, *line.split()], start_new_session=True) as process:
            try:
                yield Terminal(keyboard)
                os.write(keyboard, b"q")
                assert process.wait(60) == 0
            finally:
                process.kill()
        assert termios.tcgetattr(terminal) == before
        os.close(keyboard)
        os.close(terminal)

    monkeypatch.setenv("TERM", "xterm")
    return run
