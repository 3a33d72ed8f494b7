import numpy as np
import pytest
import soundfile

from rtvq import RtvqError
from tools import gradients


def test_it_draws_both_pictures_and_ranks_the_predictors(tmp_path, music, capsys):
    sound = str(tmp_path / "sound.wav")
    soundfile.write(sound, music(100_000), 44_100)
    assert gradients.main([sound, sound, "--output", str(tmp_path)]) == 0
    for name in ("gradients.png", "convergence.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    on_the_tone = {row[0][2:]: float(row[1].split("/")[1]) for row in rows}
    assert on_the_tone["normalised"] < on_the_tone["codec"] < on_the_tone["Newton, Laplacian"]


def test_an_excerpt_starts_with_the_sound(tmp_path):
    soundfile.write(tmp_path / "late.wav", np.pad(gradients.tone(), 5000), 48_000)
    assert np.abs(gradients.excerpt(tmp_path / "late.wav")[:10]).min() > 0.05


@pytest.mark.parametrize("pcm", [np.zeros(0), np.zeros(100_000), np.full(1000, 0.5)])
def test_too_little_sound_is_refused(tmp_path, pcm):
    soundfile.write(tmp_path / "little.wav", pcm, 48_000)
    with pytest.raises(RtvqError, match="must hold 2 s"):
        gradients.excerpt(tmp_path / "little.wav")
