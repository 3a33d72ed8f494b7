from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from scipy import signal

import rtvq
from rtvq.training import corpus, custom, hearing, trials
from rtvq.training.fit import Excerpt


def whistle(seconds, sample_rate, channels):
    """Noise with its weight high up, unlike anything that the shipped preset expects."""
    noise = np.random.default_rng(1).normal(0, 0.002, (seconds * sample_rate, channels))
    return signal.lfilter([1], np.poly([-0.9, -0.9, -0.6]), noise, axis=0) / 4


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(custom, "ROUNDS", 3)
    monkeypatch.setattr(custom, "REFITS", 3)
    monkeypatch.setattr(trials, "STEPS", 5)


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


def test_trials_fit_the_tables_to_the_sound(monkeypatch):
    monkeypatch.setattr(trials, "STEPS", 12)
    rows = whistle(2, 48_000, 1).reshape(8, -1).astype(np.float32)
    excerpts, shipped = [Excerpt(row, 48_000, 8) for row in rows], rtvq.Preset.default()

    def measure(preset):
        return hearing.errors(preset, excerpts[:2])[:, 0]

    with ThreadPoolExecutor(1) as pool:
        random = np.random.default_rng(0)
        fitted = trials.fit_by_trial(shipped, lambda: measure, random, pool, print)
    before, after = (hearing.errors(each, excerpts[2:]) for each in (shipped, fitted))
    assert after[:, 0].mean() < before[:, 0].mean() - 0.1


@pytest.mark.parametrize("way", [-1, 1])
def test_at_the_limits_of_training_a_late_join_still_settles(music, snr, way):
    preset = trials.nudged(rtvq.Preset.default(), np.full(trials.OFFSETS, 4.0 * way))
    assert preset["gains"][[1, -1]] == pytest.approx(rtvq.Preset.default()["gains"][[1, -1]])
    fmt, pcm = rtvq.Format(48_000, 2, preset=preset), music(48_000)
    payload = rtvq.Encoder(fmt).encode(pcm)
    whole, late = (rtvq.Decoder(fmt).decode(payload[at * fmt.frame_bytes :]) for at in (0, 333))
    assert snr(whole[32 * 333 :][24_000:26_400], late[24_000:26_400]) > 40


@pytest.mark.parametrize("way", [-1, 1])
def test_no_run_of_trials_can_leave_the_formats_limits(way):
    furthest = np.full(trials.OFFSETS, way * trials.RATE * trials.STEPS * trials.TRIALS**0.5)
    assert trials.nudged(rtvq.Preset.default(), furthest) != rtvq.Preset.default()


def test_the_measure_sees_levels_and_losses(monkeypatch):
    rows = np.random.default_rng(0).normal(0, 0.1, (2, 12_000)).astype(np.float32)
    excerpts, shipped = [Excerpt(row, 48_000, 16) for row in rows], rtvq.Preset.default()
    lossy, whole = (hearing.errors(shipped, excerpts, loss)[:, 0] for loss in (0.02, 0))
    assert (lossy > whole + 10).all()
    monkeypatch.setattr(hearing, "_decoded", lambda _, pcm, loss: pcm / 2)
    expected = 10 * np.log10([np.log(4) ** 2, 1 / 4])
    assert hearing.errors(shipped, excerpts)[0] == pytest.approx(expected, abs=0.01)


def test_with_loss_a_preset_is_trained_and_judged_under_it(cli, monkeypatch, quick):
    soundfile.write("a.wav", whistle(7, 48_000, 1), 48_000)
    losses = []

    def favour_ours_under_loss(preset, excerpts, loss):
        losses.append(loss)
        ours = preset != rtvq.Preset.default()
        return np.full((len(excerpts), 2), -1.0 if ours == bool(loss) else 0.0)

    monkeypatch.setattr(custom, "errors", favour_ours_under_loss)
    out = cli("train", "a.wav", "-o", "mine.npz", "--loss", 2).out
    assert set(losses[: 2 * trials.STEPS * trials.TRIALS]) == {0.02}
    assert "rate: -1.00" in out and "with 2% of packets lost: +1.00" in out
    assert rtvq.Preset.load("mine.npz") != rtvq.Preset.default()


@pytest.mark.parametrize(
    ("pcm", "extra", "cause"),
    [
        (np.zeros((480_000, 2)), (), "silent"),
        (whistle(1, 48_000, 2), (), "too little audio"),
        (whistle(7, 48_000, 1), ("--bitrate-per-channel", 20), "48 to 288 kbit/s"),
        (whistle(7, 48_000, 1), ("--loss", 6), "0.1 to 5"),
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
