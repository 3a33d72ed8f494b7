from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from scipy import signal

import rtvq
from rtvq.training import corpus, custom, hearing, predictor
from rtvq.training.fit import Excerpt


def whistle(seconds, sample_rate, channels):
    """Noise with its weight high up, unlike anything that the shipped preset expects."""
    noise = np.random.default_rng(1).normal(0, 0.002, (seconds * sample_rate, channels))
    return signal.lfilter([1], np.poly([-0.9, -0.9, -0.6]), noise, axis=0) / 4


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(custom, "ROUNDS", 6)
    monkeypatch.setattr(predictor, "STEPS", 5)


def test_a_trained_preset_does_better_and_travels_in_the_file(cli, tmp_path, quick, snr):
    (tmp_path / "mine" / "deep").mkdir(parents=True)
    soundfile.write("mine/a.wav", whistle(5, 48_000, 2), 48_000, "FLOAT")
    soundfile.write("mine/deep/b.flac", whistle(3, 44_100, 1), 44_100, "PCM_24")
    (tmp_path / "mine" / "notes.txt").write_text("not audio")
    command = ("train", "mine", "--bitrate-per-channel", 96, "--output")
    status, out, _ = cli(*command, "one.npz")
    assert status == 0
    assert "at 96 kbit/s a channel: +" in out
    assert cli(*command, "two.npz").status == 0
    assert rtvq.Preset.load("one.npz") == rtvq.Preset.load("two.npz") != rtvq.Preset.default()

    results = []
    for name, extra in (("shipped", ()), ("trained", ("--preset", "one.npz"))):
        assert cli("encode", "mine/a.wav", f"{name}.rtvq", "--bitrate", 192, *extra).status == 0
    (tmp_path / "one.npz").unlink()
    for name in ("shipped", "trained"):
        results.append(snr(soundfile.read("mine/a.wav")[0], rtvq.read(f"{name}.rtvq")[0]))
    assert results[1] > results[0] + 0.3


def test_a_preset_that_is_worse_is_never_saved(cli, monkeypatch):
    soundfile.write("a.wav", whistle(7, 48_000, 1), 48_000)
    shipped = rtvq.Preset.default()
    deaf = rtvq.Preset({**shipped, "steps": 0 * shipped["steps"]})
    monkeypatch.setattr(custom, "train", lambda *_: deaf)
    status, out, _ = cli("train", "a.wav", "-o", "mine.npz")
    assert (status, rtvq.Preset.load("mine.npz")) == (0, shipped)
    assert "default rate: -" in out and "no gain" in out


def test_the_predictor_is_fitted_to_the_sound(monkeypatch):
    monkeypatch.setattr(predictor, "STEPS", 12)
    rows = whistle(2, 48_000, 1).reshape(8, -1).astype(np.float32)
    excerpts, shipped = [Excerpt(row, 48_000, 8) for row in rows], rtvq.Preset.default()
    with ThreadPoolExecutor(1) as pool:
        random = np.random.default_rng(0)
        fitted = predictor.fit_predictor(shipped, lambda: excerpts[:2], random, pool, print)
    before, after = (hearing.noise_levels(each, excerpts[2:]) for each in (shipped, fitted))
    assert after[:, 0].mean() < before[:, 0].mean() - 0.1


@pytest.mark.parametrize(
    ("pcm", "extra", "cause"),
    [
        (np.zeros((480_000, 2)), (), "silent"),
        (whistle(1, 48_000, 2), (), "too little audio"),
        (whistle(7, 48_000, 1), ("--bitrate-per-channel", 20), "48 to 288 kbit/s"),
    ],
)
def test_unusable_audio_gets_a_clear_error(cli, tmp_path, pcm, extra, cause):
    soundfile.write("a.wav", pcm, 48_000)
    status, _, err = cli("train", "a.wav", "-o", "mine.npz", *extra)
    assert status != 0
    assert cause in err
    assert not (tmp_path / "mine.npz").exists()


def test_memory_is_bounded_and_held_back_audio_is_not_trained_on(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "MOST", 20)
    soundfile.write(tmp_path / "a.wav", whistle(30, 48_000, 2), 48_000, "FLOAT")
    parts = corpus.sample([str(tmp_path / "a.wav")], np.random.default_rng(0), lambda _: None)[:2]
    training, held_back = ({samples.tobytes() for samples, _ in part} for part in parts)
    assert (len(training), len(held_back)) == (20, 5)
    assert not training & held_back
