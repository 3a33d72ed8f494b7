import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import rtvq
from rtvq.analysis.measures import Analysis
from rtvq.analysis.trace import trace

PNG = b"\x89PNG"


def save(pcm, sample_rate=48_000):
    soundfile.write("in.wav", pcm, sample_rate, "FLOAT")


def rows(out, number):
    """The cells of a table, without its heads."""
    return [line.split() for line in out.split("\n\n")[number].splitlines()[1:]]


def test_it_reports_the_snr_that_the_options_give(cli, music, snr):
    save(pcm := music(24_000))
    status, out, _ = cli("analyze", "in.wav", "--bitrate", 192, "--effort", "fast")
    fmt = rtvq.Format(48_000, 2, 192_000)
    expected = snr(pcm, rtvq.Decoder(fmt).decode(rtvq.Encoder(fmt, "fast").encode(pcm)))
    assert status == 0
    assert out.startswith("0.500 s (24000 samples), 2 channel(s) at 48000 Hz, 192 kbit/s")
    assert [row[0] for row in rows(out, 1)] == ["all", "1", "2"]
    assert float(rows(out, 1)[0][3]) == pytest.approx(expected, abs=0.051)
    assert rows(out, 2)[-1][0].endswith("-0.500")
    assert rows(out, 3)[-1][0] == "16000-24000"
    assert out.count("(largest)") == 1


@pytest.mark.parametrize(
    ("samples", "channels", "rate"), [(1, 1, 8000), (33, 2, 192_000), (1500, 64, 44_100)]
)
def test_short_and_wide_files(cli, music, samples, channels, rate):
    save(music(samples, channels), rate)
    status, out, _ = cli("analyze", "in.wav", "--plot", "out.png")
    assert status == 0
    assert len(rows(out, 1)) == (channels + 1 if channels > 1 else 1)
    assert "nan" not in out and "inf" not in out
    assert Path("out.png").read_bytes().startswith(PNG)


@pytest.mark.parametrize(("samples", "word"), [(0, "empty"), (3000, "silent")])
def test_files_without_sound(cli, samples, word):
    save(np.zeros((samples, 2)))
    status, out, _ = cli("analyze", "in.wav", "--plot", "out.png")
    assert status == 0
    assert f"The audio is {word}" in out
    assert Path("out.png").read_bytes().startswith(PNG)


def test_silent_parts_get_dashes_and_bad_samples_a_note(cli, music):
    pcm = music(4096)
    pcm[:1024] = pcm[:, 1] = 0
    pcm[2000:2003, 0] = np.nan, np.inf, 1e30
    save(pcm)
    status, out, err = cli("analyze", "in.wav")
    assert status == 0
    assert rows(out, 1)[2][1:] == rows(out, 2)[0][1:] == ["-"] * 3
    assert np.isfinite([float(cell) for cell in rows(out, 1)[0][1:]]).all()
    assert "3 samples were NaN" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.wav"], "missing.wav"),
        (["old.png"], "as audio"),
        (["in.wav", "--bitrate", 5, "--plot", "out.png"], "bit rate"),
        (["in.wav", "--plot", "out.doc"], ".png"),
        (["in.wav", "--plot", "old.png"], "exists"),
        (["in.wav", "--plot", "old.png", "--preset", "old.png", "-f"], "also an input"),
    ],
)
def test_mistakes_are_named_and_leave_files_alone(cli, music, arguments, cause):
    save(music(100))
    Path("old.png").write_text("old")
    status, out, err = cli("analyze", *arguments)
    assert (status, out) == (1, "")
    assert cause in err
    assert {path.name for path in Path().iterdir()} == {"in.wav", "old.png"}
    assert Path("old.png").read_text() == "old"


def test_it_works_in_a_pipe(command, music):
    save(music(3000))
    done = subprocess.run(
        [*command, "analyze", "-", "--plot", "-"],
        input=Path("in.wav").read_bytes(),
        capture_output=True,
        check=True,
    )
    assert done.stdout.startswith(PNG) and b"Prediction gain" not in done.stdout
    assert b"Prediction gain" in done.stderr


def test_the_analysis_loads_no_device_code(command):
    code = "import sys, rtvq.analysis.report; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rtvq.analysis.trace" in loaded
    assert not {"sounddevice", "rtvq.stream", "matplotlib"} & set(loaded)


def test_json_has_the_tables_figures(cli, music):
    save(np.r_[music(24_000), np.zeros((24_000, 2))])
    out, facts = cli("analyze", "in.wav").out, json.loads(cli("analyze", "in.wav", "--json").out)
    for table, records in ((1, [facts, *facts["by_channel"]]), (3, facts["bands"])):
        assert [row[3] for row in rows(out, table)] == [f"{r['snr_db']:z.1f}" for r in records]
    assert (facts["over_time"][-1]["end"], facts["over_time"][-1]["level_db"]) == (1, None)


def test_the_spectrograms_put_a_tone_in_its_place_at_its_level():
    fmt, n = rtvq.Format(48_000, 1), np.arange(600 * 1_024)  # enough for spans to merge
    pcm = np.float32(0.5 * np.sin(2 * np.pi * n * np.where(n < 300_000, 1_500, 6_000) / 48_000))
    analysis = Analysis(fmt)
    for piece in trace([pcm[:, None]], rtvq.Encoder(fmt, "fast")):
        analysis.add(piece)
    sound, noise = np.nan_to_num(10 ** (analysis.spectrograms()[..., [140, 160]] / 10))
    assert analysis.frequencies[sound.argmax(axis=0)].tolist() == [1_500, 6_000]
    assert sound.sum(axis=0) == pytest.approx([0.125] * 2, rel=0.01)
    assert (noise.sum(axis=0) < 0.125 / 100).all()
