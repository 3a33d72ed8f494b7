"""Fixtures that any test may use."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and slow the others

import numpy as np
import pytest
from hypothesis import settings

import rtvq
from rtvq.cli import main
from tests.jack_server import jack, jack_support  # noqa: F401
from tests.processes import on_terminal, start  # noqa: F401

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def _fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def music():
    """Makes seeded float32 `(samples, channels)`: swelling partials over faint noise."""

    def make(samples, channels=2, sample_rate=48_000):
        random = np.random.default_rng(0)
        seconds = np.arange(samples)[:, None] / sample_rate
        pcm = 0.002 * random.standard_normal((samples, channels))
        for partial in range(1, 5):
            pitch = partial * random.uniform(150, 300, channels)
            swell = 0.7 + 0.3 * np.sin(partial * seconds)
            pcm += 0.3 / partial * swell * np.sin(2 * np.pi * pitch * seconds)
        return pcm.astype(np.float32)

    return make


@pytest.fixture(scope="session")
def snr():
    """Measures a result against its reference, in dB."""

    def measure(reference, result):
        assert np.shape(reference) == np.shape(result)
        signal = np.asarray(reference, np.float64)
        return 10 * np.log10(np.sum(signal**2) / (np.sum((signal - result) ** 2) + 1e-300))

    return measure


@pytest.fixture(scope="session")
def through_codec():
    """Gives what the library makes of some audio."""

    def code(fmt, pcm, effort="default"):
        encoder = rtvq.Encoder(fmt, effort)
        return rtvq.Decoder(fmt).decode(encoder.encode(pcm) + encoder.flush())[: len(pcm)]

    return code


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capfd.readouterr())

    return run


@pytest.fixture
def command(tmp_path, monkeypatch):
    """The start of a command line that runs rtvq as a process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    return [sys.executable, "-m", "rtvq"]
