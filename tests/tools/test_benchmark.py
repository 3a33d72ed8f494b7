"""The benchmark's peers and arithmetic, against figures worked out another way."""

import ctypes.util
import math
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

for module in ("pedalboard", "visqol", "zimtohrli"):
    pytest.importorskip(module, reason="needs rtvq[benchmark]")
lc3 = pytest.importorskip("lc3", reason="needs rtvq[benchmark]")
if not all(map(ctypes.util.find_library, ("opus", "freeaptx", "sbc"))):
    pytest.skip("needs Debian's libopus0, libfreeaptx0 and libsbc1", allow_module_level=True)

from tools.benchmark import measures
from tools.benchmark.cli import main
from tools.benchmark.clips import Clip, load_clips, round_to_16_bits
from tools.benchmark.codec import Codec
from tools.benchmark.entries import Entry, choose_entries
from tools.benchmark.interfaces.process import run
from tools.benchmark.peers import Aptx, AptxHd, Lc3plus, Opus, OpusCustom, Sbc
from tools.benchmark.quality import Transmission
from tools.benchmark.results import Results, Score
from tools.benchmark.subject import Rtvq, RtvqFast
from tools.benchmark.targets import quality_targets, speed_targets

PACKET_PEERS = [Entry(Opus, 96), Entry(OpusCustom, 96), Entry(Lc3plus, 96)]
APTX_PEERS = [Entry(Aptx, 192), Entry(AptxHd, 288)]


def noise(channels: int, samples: int = 24_001) -> Clip:
    """Coloured noise, which matches itself at one lag only, unrelated between channels."""
    white = np.random.default_rng(0).normal(0, 0.03, (samples, channels))
    coloured = signal.lfilter([1], [1, -0.95], white, axis=0)
    return Clip("noise", round_to_16_bits(np.ascontiguousarray(coloured, np.float32)))


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("entry", [*PACKET_PEERS, *APTX_PEERS, Entry(Sbc, 144)], ids=str)
def test_peer_is_aligned_to_the_sample(entry: Entry, channels: int) -> None:
    clip = noise(channels)
    decoded = Transmission(entry, clip).receive()
    assert decoded.shape == clip.pcm.shape
    for original, result in zip(clip.pcm.T, decoded.T, strict=True):
        assert np.argmax(signal.correlate(result, original)) == len(original) - 1
    assert measures.snr(clip.pcm, decoded) > 12
    assert measures.snr(clip.pcm[-60:], decoded[-60:]) > 6


@pytest.mark.parametrize(
    ("entry", "channels", "size"),
    [
        (Entry(Opus, 96), 2, 60),
        (Entry(Opus, 72), 1, 23),  # 22.5 bytes, and a peer never gets less than rtvq
        (Entry(Opus, 288), 2, 180),
        (Entry(OpusCustom, 72), 1, 12),
        (Entry(Lc3plus, 144), 2, 90),
        (Entry(Sbc, 96), 2, 32),
        (Entry(Aptx, 192), 2, 4),
        (Entry(AptxHd, 288), 2, 6),
    ],
    ids=str,
)
def test_packet_size(entry: Entry, channels: int, size: int) -> None:
    assert Transmission(entry, noise(channels)).packets.shape[1] == size


def test_compiled_lc3plus_loop_matches_lc3py() -> None:
    clip = noise(2, samples=1200)
    encoder = lc3.Encoder(2500, 48_000, 2)
    expected = [encoder.encode(frame.ravel().tolist(), 60) for frame in np.split(clip.pcm, 10)]
    packets = Transmission(Entry(Lc3plus, 96), clip).packets
    assert [packet.tobytes() for packet in packets[:10]] == expected


@pytest.mark.parametrize("entry", PACKET_PEERS, ids=str)
def test_a_lost_packet_is_concealed_and_never_read(entry: Entry) -> None:
    sent = Transmission(entry, noise(2))
    lost = np.arange(len(sent.packets)) == 50
    whole, concealed = sent.receive(), sent.receive(lost)
    sent.packets[50] = 0x55
    np.testing.assert_array_equal(sent.receive(lost), concealed)
    start = 50 * entry.codec.packet_samples - entry.codec.delay
    np.testing.assert_array_equal(concealed[:start], whole[:start])
    gap = slice(start, start + entry.codec.packet_samples)
    assert concealed[gap].any()
    assert (concealed[gap] != whole[gap]).any()


@pytest.mark.parametrize("codec", [Opus, OpusCustom])
def test_opus_is_told_to_expect_loss(codec: type[Codec]) -> None:
    """Its energies are then not predicted, so the error of a lost packet ends sooner."""
    errors = []
    for lossy in (False, True):
        sent = Transmission(Entry(codec, 96), noise(1), lossy)
        lost = np.arange(len(sent.packets)) % 20 == 19
        later = np.arange(24_001) // codec.packet_samples % 20 == 3
        errors.append(np.std((sent.receive(lost) - sent.receive())[later]))
    assert errors[1] < errors[0] / 2


def test_random_loss_is_one_percent_and_repeats() -> None:
    sent = Transmission(Entry(Aptx, 192), noise(1, samples=200_000))
    assert sent.random_loss().mean() == pytest.approx(0.01, rel=0.15)
    np.testing.assert_array_equal(sent.random_loss(), sent.random_loss())


def test_a_late_decoder_is_compared_at_the_right_place() -> None:
    sent = Transmission(Entry(Opus, 96), noise(1, samples=48_000))
    whole = sent.receive()
    assert sent.join_agreement(whole, 0) == math.inf
    assert sent.join_agreement(whole * np.float32(1 / 0.9), 0.2) == pytest.approx(20, abs=1)


def test_clips_are_resampled_cut_and_rounded(tmp_path: Path) -> None:
    tone = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(44_100) / 44_100)
    soundfile.write(tmp_path / "tone.wav", tone, 44_100, "FLOAT")
    (tmp_path / "notes.md").touch()
    (clip,) = load_clips(tmp_path, seconds=0.5)
    expected = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(24_000) / 48_000)
    np.testing.assert_allclose(clip.pcm[500:, 0], expected[500:], atol=1e-4)
    assert not (clip.pcm * 32_768 % 1).any()


def test_a_codec_runs_only_at_rates_that_it_has() -> None:
    entries = choose_entries(["rtvq", "lc3plus", "aptx"], ["fast"], [48, 96])
    assert entries == [(RtvqFast, 48), (RtvqFast, 96), (Lc3plus, 96), (Aptx, 192)]


def test_targets_from_known_figures() -> None:
    figures: dict[type[Codec], dict[str, tuple[int, int]]] = {
        Rtvq: {"distance": (1, 7), "loss": (9, 9), "decode": (100, 400), "join": (35, 60)},
        Opus: {"distance": (31, 1), "loss": (99, 99), "decode": (50, 50)},
        Lc3plus: {"loss": (39, 39), "decode": (100, 100)},
    }
    results = Results([Entry(c, 96) for c in figures], [Clip(n, noise(1).pcm) for n in "ab"])
    results.add(
        Score(Entry(codec, 96), clip, {measure: pair[i] for measure, pair in values.items()})
        for codec, values in figures.items()
        for i, clip in enumerate("ab")
    )
    targets = [*quality_targets(results), *speed_targets(results)]
    assert [target.value for target in targets] == pytest.approx([4 / 8, 8 / 2, 10 / 40, 35, 1.6])
    assert [target.met for target in targets] == [False, False, True, False, False]


def test_process_cost_is_that_of_the_child_alone() -> None:
    small = run(sys.executable, "-c", "import time; time.sleep(0.3)")
    large = run(sys.executable, "-c", "b'x' * (100 << 20)")
    assert small.processor_seconds < 0.3 <= small.wall_seconds
    assert (large.peak_kib - small.peak_kib) / 1024 == pytest.approx(100, abs=10)


def test_command_prints_tables_and_draws(
    tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    soundfile.write(tmp_path / "noise.flac", noise(2).pcm, 48_000)
    plot = tmp_path / "plot.png"
    options = "--codecs opus --rates 72 144 --measures distance snr speed --jobs 1 --per-clip"
    main([str(tmp_path), *options.split(), "--plot", str(plot)])
    summary, *by_clip = capsys.readouterr().out.strip().split("\n\n")
    low, high = (
        [float(cell.replace(",", "")) for cell in line.split("|")[2:-1]]
        for line in summary.splitlines()[2:]
    )
    assert (low[0], high[0]) == (72, 144)
    assert low[1] > high[1]
    assert low[2] < high[2]
    assert len(by_clip) == 4
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_an_empty_folder_is_refused(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(SystemExit):
        main([str(tmp_path)])
    assert "no audio files" in capsys.readouterr().err
