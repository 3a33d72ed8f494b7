"""Many files and folders in one command."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

import rtvq

NAMES = ["a.wav", "deep/b.flac", "deep/er/c.v2.aiff"]


@pytest.fixture
def archive(cli, music):
    for number, name in enumerate(NAMES):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(f"in/{name}", music(9_000)[number * 50 :][:8_000], 48_000)
    Path("in/notes.txt").write_text("not audio")
    Path("in/._a.wav").write_text("a Mac's own")


def tree(folder):
    return {str(p.relative_to(folder)): p.stat().st_mtime_ns for p in Path(folder).rglob("*.*")}


def test_a_tree_is_mirrored_there_and_back_and_a_second_run_does_nothing(cli, archive):
    steps = [("encode", "in", "--output-dir", "coded")]
    steps += [("decode", "coded", "--output-dir", "out", "--format", "flac")]
    first = [cli(*step) for step in steps]
    assert first[0] == (0, "", "rtvq: 3 encoded, 1 of other kinds passed over\n")
    made = tree("coded"), tree("out")
    assert sorted(made[1]) == ["a.flac", "deep/b.flac", "deep/er/c.v2.flac"]
    for name in NAMES:
        assert cli("encode", f"in/{name}", "one.rtvq", "-f").status == 0
        mirrored = Path("coded", name).with_suffix(".rtvq")
        assert mirrored.read_bytes() == Path("one.rtvq").read_bytes()
    for step in steps:
        status, _, err = cli(*step)
        assert status == 0 and "3 done before" in err
    assert (tree("coded"), tree("out")) == made
    lines = cli("info", "coded", "--json").out.splitlines()
    assert [json.loads(line)["file"] for line in lines] == [f"coded/{n}" for n in sorted(made[0])]


def test_bad_files_do_not_stop_the_rest_and_are_told_of_again(cli, archive):
    Path("in/0.wav").write_text("not audio")
    Path("in/cut.wav").write_bytes(Path("in/a.wav").read_bytes()[:20_000])
    os.symlink("nowhere", "in/gone.wav")
    os.symlink("..", "in/deep/loop")
    status, _, err = cli("encode", "in", "missing.wav", "--output-dir", "coded")
    assert status == 1 and "4 encoded, 3 failed, 1 damaged" in err
    assert all(name in err for name in ("in/0.wav", "in/cut.wav", "in/gone.wav", "missing.wav"))
    assert len(tree("coded")) == 4
    os.remove("in/0.wav"), os.remove("in/gone.wav")
    status, _, err = cli("encode", "in", "--output-dir", "coded")
    assert status == 3 and "4 done before, 1 damaged" in err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: os.utime("in/a.wav", (time.time() + 9,) * 2), "older"),
        (lambda: os.truncate("coded/a.rtvq", os.path.getsize("coded/a.rtvq") - 50), "damaged"),
        (lambda: Path("coded/a.rtvq").write_text("?"), "cannot be read"),
        (lambda: rtvq.write("coded/a.rtvq", np.zeros((8_000, 2)), 48_000), "other audio"),
        (lambda: rtvq.write("coded/a.rtvq", soundfile.read("in/a.wav")[0][:-1], 48_000), "other"),
        (lambda: rtvq.write("coded/a.rtvq", np.zeros((8_000, 2)), 48_000, bitrate=1e5), "rate"),
    ],
)
def test_an_output_that_is_not_this_inputs_is_neither_skipped_nor_replaced(
    cli, archive, change, cause
):
    cli("encode", "in", "--output-dir", "coded")
    change()
    before = tree("coded")
    status, _, err = cli("encode", "in", "--output-dir", "coded")
    assert (status, tree("coded")) == (1, before)
    assert cause in err and "2 done before, 1 failed" in err
    assert cli("encode", "in", "--output-dir", "coded", "-f").status == 0


def test_decoding_beside_the_originals_keeps_them(cli, archive):
    os.utime("in/a.wav", (0, 0))
    cli("encode", "in")
    status, _, err = cli("decode", "in")
    assert status == 1 and "may be the original" in err and os.path.getmtime("in/a.wav") == 0


def test_no_two_inputs_share_an_output(cli, archive, music):
    os.mkdir("other")
    for name in ("in/a.flac", "other/a.wav"):
        soundfile.write(name, music(500), 48_000)
    status, _, err = cli("encode", "in", "other", "--output-dir", "coded")
    assert status == 1 and "other/a.wav: coded/a.wav.rtvq is already the output for in/a.wav" in err
    assert [len(rtvq.read(f"coded/a.{end}.rtvq")[0]) for end in ("wav", "flac")] == [8_000, 500]


def test_a_second_name_is_an_output_unless_it_is_like_the_inputs(cli, archive):
    assert cli("encode", "in/a.wav", "--effort", "fast", "x.rtvq") == (0, "", "")
    recording = Path("in/deep/b.flac").read_bytes()
    assert cli("encode", "-f", "in/a.wav", "in/deep/b.flac").status == 0
    assert Path("in/deep/b.flac").read_bytes() == recording
    assert cli("decode", "x.rtvq", "in/deep/b.rtvq").status == 0
    assert all(map(os.path.exists, ("x.wav", "in/a.rtvq", "in/deep/b.wav")))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("encode in coded", "--output-dir"),
        ("encode in/a.wav empty", "--output-dir"),
        ("encode in - --output-dir coded", "goes alone"),
        ("encode in --output-dir in/a.wav", "must name a folder"),
        ("encode in --filter loud", "loud"),
        ("encode in --preset in/notes.txt", "not a usable preset"),
        ("decode in --format m4a", "--format must be"),
    ],
)
def test_a_wrong_command_line_is_one_error_and_writes_nothing(cli, archive, line, cause):
    os.mkdir("empty")
    before = tree(".")
    status, _, err = cli(*line.split())
    assert (status, err.count("\n"), tree(".")) == (1, 1, before) and cause in err


def test_a_rounded_rate_is_told_once(cli, archive):
    assert cli("encode", "in/a.wav", "--bitrate", 192).err == ""
    err = cli("encode", "in", "-f", "--bitrate", 200).err
    assert err.count("using 192 kbit/s, not 200") == 1


def test_ctrl_c_leaves_only_whole_files(start, music):
    os.mkdir("in")
    soundfile.write("in/0.wav", music(100), 48_000)
    soundfile.write("in/1.wav", np.tile(music(48_000), (200, 1)), 48_000)
    os.link("in/1.wav", "in/2.wav"), os.link("in/1.wav", "in/3.wav")
    process = start("encode in --output-dir coded --effort best")
    while not (os.path.exists("coded/0.rtvq") and len(os.listdir("coded")) > 1):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert (process.wait(20), os.listdir("coded")) == (130, ["0.rtvq"])


def test_another_take_of_the_same_name_and_length_is_not_taken_for_done(cli, music):
    for day, sound in (("one", music(9_000)), ("two", music(9_000)[::-1])):
        os.mkdir(day)
        soundfile.write(f"{day}/take.wav", np.r_[np.zeros((99_000, 2)), sound], 48_000)
        cli("encode", day)
    for command in ("encode", "decode"):
        results = [cli(command, day, "--output-dir", command) for day in ("one", "one", "two")]
        assert [each.status for each in results] == [0, 0, 1]
        assert "other audio" in results[2].err
