"""A user's own filters."""

import math

import numpy as np
import pytest

import rtvq
from rtvq import filters
from rtvq.stream.drivers.files import drive
from rtvq.stream.statistics import read_statistics
from tests.stream.loops import make_loop

STEREO = rtvq.Format(48_000, 2)


@pytest.fixture(scope="module")
def echo():
    @filters.custom(level=0.5, line=np.zeros((100, 2), np.float32), at=0)
    def echo(frame, state):
        for n in range(len(frame)):
            for channel in range(2):
                old = state.line[state.at, channel]
                state.line[state.at, channel] = frame[n, channel]
                frame[n, channel] += state.level * old
            state.at = (state.at + 1) % 100

    return echo


@pytest.fixture(scope="module")
def faulty():
    @filters.custom(mode=0, table=np.zeros(4))
    def faulty(frame, state):
        if state.mode == 1:
            frame[100_000_000, 0] = 1
        elif state.mode == 2:
            state.table[-5] = 1
        elif state.mode == 3:
            frame[3, 1] = math.nan
        elif state.mode == 4:
            raise ValueError("no")
        elif state.mode == 5:
            frame[0, 2] = 1e30

    return faulty


def test_it_runs_on_arrays_and_in_the_loop(echo, music, through_codec):
    pcm = music(3_200)
    for each, level in ((echo, 0.5), (echo(level=-1), -1)):
        filtered = filters.apply(each, pcm, 48_000)
        np.testing.assert_allclose(
            filtered, pcm + level * np.pad(pcm, ((100, 0), (0, 0)))[:-100], atol=1e-7
        )
        played = drive(make_loop(STEREO, filters=each), pcm, 64)
        assert np.array_equal(played, through_codec(STEREO, filtered))


def test_a_float_that_is_set_glides(echo):
    mine = echo(level=0.0)
    chain, ones = filters.Chain(mine, 48_000, 2), np.ones((1_600, 2))
    chain(ones)
    mine.level = 1
    result = chain(ones)[:, 0]
    assert (result[0], result[-1]) == (pytest.approx(1 + 1 / 30), 2)
    assert np.abs(np.diff(result)).max() < 0.034
    for name, value in (("level", math.inf), ("at", 0.5), ("line", np.zeros(3)), ("lvl", 1)):
        with pytest.raises(rtvq.RtvqError, match=name):
            setattr(mine, name, value)


@pytest.mark.parametrize("mode", range(1, 6))
def test_a_fault_gives_silence_and_is_counted(faulty, music, mode):
    mine, pcm = faulty(), music(640)
    loop = make_loop(STEREO, filters=mine, listen="original")
    assert np.array_equal(drive(loop, pcm, 64), pcm)
    mine.mode = mode
    assert not drive(loop, pcm, 64).any()
    assert read_statistics(loop).filter_faults == 20
    with pytest.raises(rtvq.RtvqError, match="faulty used an index out of range, raised, or gave"):
        filters.apply(mine, pcm, 48_000)
    mine.mode = 0
    assert np.array_equal(drive(loop, pcm, 64), pcm)


def test_indices_are_checked_whatever_numba_is_told(monkeypatch):
    monkeypatch.setattr("numba.config.BOUNDSCHECK", 0)
    monkeypatch.setattr("numba.core.config.BOUNDSCHECK", 0)

    @filters.custom
    def overrun(frame, state):
        frame[40, 0] = 1

    with pytest.raises(rtvq.RtvqError, match="out of range"):
        filters.apply(overrun, np.zeros(64), 48_000)


def allocates(frame, state):
    frame[:] = frame * 2


def prints(frame, state):
    print(frame[0, 0])


def returns(frame, state):
    return frame


def misspells(frame, state):
    frame *= state.gian


def opens(frame, state):
    open("file")  # noqa: SIM115


def evades(frame, state):
    frame.flat[999] = 0


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (allocates, "makes an array"),
        (prints, "GIL"),
        (returns, "return nothing"),
        (misspells, "no field 'gian'"),
        (opens, r"'open'.*\(line \d+\)"),
        (evades, "no bounds checks"),
        (lambda frame: None, "two arguments"),
    ],
)
def test_what_cannot_run_on_the_audio_thread_is_refused_at_once(function, cause):
    with pytest.raises(rtvq.RtvqError, match=f"{function.__name__} cannot be compiled: .*{cause}"):
        filters.custom(gain=1.0)(function)
