import numpy as np
import pytest
import soundfile
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from tools import paper_tables


def coloured_noise(count):
    return lfilter([0.02], [1, -1.2, 0.7], np.random.default_rng(0).normal(size=count))


def test_line_spectral_frequencies_are_where_the_allpass_phase_is_a_multiple_of_pi():
    frames = coloured_noise(600).reshape(3, 200)
    for frame, found in zip(frames, paper_tables.line_spectral_frequencies(frames)[0], strict=True):
        lags = np.correlate(frame, frame, "full")[199:210]
        taps = [1, *solve_toeplitz([1.0001 * lags[0], *lags[1:10]], -lags[1:])]
        response = np.polyval(taps[::-1], np.exp(-1j * found))
        phases = 11 * found + 2 * np.angle(response)
        np.testing.assert_allclose(np.exp(1j * phases), (-1) ** np.arange(1, 11), atol=1e-6)


@pytest.mark.parametrize(("dimension", "method"), paper_tables.SLIDES_COSTS)
def test_the_slides_table_is_their_formula_with_weighted_distances(dimension, method):
    multiplications, additions, words = paper_tables.costs(method, dimension, 32, 32)
    overcounted = 32 * (dimension - 1) if method == "ATVQ" else 0
    assert paper_tables.SLIDES_COSTS[dimension, method] == (
        multiplications + 64 * dimension,
        additions + 64 * (dimension - 1) - overcounted,
        words,
    )


def test_the_script_prints_both_tables(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(paper_tables, "BITS", (5,))
    soundfile.write(tmp_path / "speech.wav", coloured_noise(16000), 16000)
    paper_tables.main([str(tmp_path), str(tmp_path), "--iterations", "1"])
    printed = capsys.readouterr().out
    assert "| 48 | 5+5 |" in printed
    assert "| 48 | SRMVQ |" in printed
    assert "nan" not in printed
