"""`rtvq abx` and `rtvq play`, heard through a JACK server."""

import re
import subprocess
import time

import numpy as np
import pytest
import soundfile
from scipy import stats

import rtvq
from rtvq.cli.commands.abx import verdict
from rtvq.stream.comparison import Versions
from rtvq.stream.drivers.files import drive
from rtvq.stream.loop import Loop
from rtvq.stream.plan import Plan

TONE = 0.5 * np.sin(2 * np.pi * 200 * np.arange(48_000) / 48_000)


def switched(sounds, requests):
    loop = Loop(Plan(48_000, (0,), vacancies=1))
    loop.seat(0, source := Versions(np.float32(sounds)[..., None], rtvq.Format(), 48_000, (0,)))
    parts = []
    for version, samples in requests:
        source.play(version)
        parts.append(drive(loop, np.zeros(samples), 64))
    return np.concatenate(parts)[:, 0]


def test_a_switch_has_no_click_keeps_its_place_and_gives_no_cue():
    lengths = [6_400, 192, 6_400, 64_000]
    heard = switched([TONE, -TONE], zip([0, 1, 0, 1], lengths, strict=True))
    unchanged = switched([TONE, -TONE], zip([0, 0, 0, 0], lengths, strict=True))
    assert np.array_equal(np.abs(heard), np.abs(unchanged))
    assert np.abs(np.diff(heard)).max() < 1.01 * np.abs(np.diff(TONE)).max()
    assert heard[2_000:6_400] == pytest.approx(TONE[2_000:6_400], abs=1e-6)
    assert heard[50_000:] == pytest.approx(-TONE[2_000 : len(heard) - 48_000], abs=1e-6)


@pytest.mark.parametrize(("right", "count"), [(12, 16), (11, 16), (0, 5), (100, 100)])
def test_the_chance_is_binomial(right, count):
    text = verdict([True] * right + [False] * (count - right), count)
    chance = stats.binom.sf(right - 1, count, 0.5)
    assert float(re.search(r"is (\S+)%", text)[1]) == pytest.approx(100 * chance, rel=0.005)
    assert ("You heard" in text) == (chance < 0.05)


def listen(jack, port, seconds=1):
    jack.run("jack_rec", "-f", "heard.wav", "-d", str(seconds), "-b", "32", port)
    return soundfile.read("heard.wav")[0]


def test_one_who_listens_gets_them_all_right(jack, start):
    """With every packet lost, B is silence."""
    soundfile.write("a.wav", TONE, 44_100)
    abx = start("abx a.wav --loss 100 --trials 5 --name ear", stdin=subprocess.PIPE)
    assert "100% of its packets lost" in abx.stdout.readline()
    for _ in range(5):
        abx.stdin.write("bx"), abx.stdin.flush()
        time.sleep(0.3)
        abx.stdin.write("1" if listen(jack, "ear:out_0")[-24_000:].std() > 0.2 else "2")
    out, err = abx.communicate()
    assert "5 of 5 right" in out and "3.12%" in out, err


def test_a_test_that_is_cut_short_has_no_chance(jack, on_terminal, start):
    soundfile.write("a.wav", TONE, 48_000)
    out, _ = start("abx a.wav", stdin=subprocess.PIPE).communicate("ax1b2")
    assert "Stopped after 2 of 16" in out and "%" not in out
    with on_terminal("abx a.wav") as terminal:
        terminal.read_until(b"Trial 1 of 16")
        terminal.type(b"x2")
        terminal.read_until(b"Trial 2 of 16")


@pytest.mark.parametrize(
    ("extra", "cause"),
    [("--start 5", "ends at 2.000"), ("--duration 1", "silent"), ("--trials 0", "1 to 100")],
)
def test_a_test_that_cannot_work_is_refused(cli, extra, cause):
    soundfile.write("a.wav", np.r_[0 * TONE, TONE], 48_000)
    status, _, err = cli("abx", "a.wav", *extra.split())
    assert status == 1 and cause in err


def test_a_part_is_played_with_a_decoder_that_has_settled(jack, start, music):
    rtvq.write("a.rtvq", music(480_000, 1), 48_000)
    play = start("play a.rtvq --start 6 --duration 3 --name ear")
    assert re.fullmatch(r"a.rtvq: 0:0[67] of 0:10; out -\d+ dBFS\n", play.stdout.readline())
    heard, part = listen(jack, "ear:out_0")[-4_800:], rtvq.read("a.rtvq", start=6)[0][:, 0]
    at = np.abs(np.lib.stride_tricks.sliding_window_view(part, 16) - heard[:16]).sum(1).argmin()
    assert heard == pytest.approx(part[at : at + 4_800], abs=1e-5)
    assert "0:09" not in play.communicate()[0][:-40] and play.returncode == 0


def test_several_files_play_in_turn_past_a_bad_one(jack, start, on_terminal, tmp_path):
    rtvq.write("a.rtvq", np.tile(TONE, 100), 48_000)
    rtvq.write("c.rtvq", np.tile(TONE[:, None], (100, 2)), 44_100)
    with on_terminal("play .") as terminal:
        terminal.read_until(b"0:01 of 1:40")
        terminal.type(b"n")
        terminal.read_until(b"c.rtvq  0:00 of 1:48")
    (tmp_path / "b.rtvq").touch()
    play = start("play a.rtvq b.rtvq c.rtvq --duration 1.5")
    out, err = play.communicate()
    assert (play.returncode, re.findall(r"(\w)\.rtvq", out + err)) == (1, ["a", "c", "b"])
