"""The bound of docs/python.md, exactly as it stands there, whatever is lost."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

WINDOW = 58  # frames
THREE_DB = 10 ** (3 / 20)
FAINTEST = 10 ** (-127 / 20)
FRAMES = 600
N = np.arange(32 * FRAMES)


def frame_peaks(pcm):
    return np.abs(pcm).reshape(-1, 32, pcm.shape[1]).max(axis=1)


def assert_bounded(pcm, out, start=0):
    peaks = np.pad(frame_peaks(pcm), ((WINDOW - 1, 0), (0, 0)))
    recent = np.lib.stride_tricks.sliding_window_view(peaks, WINDOW, axis=0).max(axis=-1)
    bound = np.where(recent > 0, np.maximum(recent * THREE_DB, FAINTEST), 0)[start:]
    assert np.argwhere(frame_peaks(out) > bound).tolist() == []


def sound(kind, random):
    if kind == "noise":
        return random.normal(0, 0.25, len(N))
    if kind == "claps":
        return random.normal(0, 0.3, len(N)) * np.exp(-(N % random.integers(700, 3_000)) / 150)
    return 0.9 * np.sin(2 * np.pi * kind * N / 48_000 + random.uniform(0, 6))


def stopping(loud, frame):
    """`loud` up to that frame, and then a faint hiss."""
    hiss = np.random.default_rng(1).normal(0, 3e-4, len(N))
    return np.where(32 * frame > N, loud, hiss)


@st.composite
def channels(draw):
    """A sound whose level steps up and down, by a little or to digital silence."""
    random = np.random.default_rng(draw(st.integers(0, 99)))
    kind = draw(st.sampled_from(["noise", "claps", 25, 220, 3_000]))
    edges = np.sort(random.integers(0, len(N), draw(st.integers(1, 16))))
    levels = random.choice([1, 1, 1, 0.7, 0.3, 0.03, 1e-3, 1e-5, 0], len(edges) + 1)
    return sound(kind, random) * levels[np.searchsorted(edges, N)]


@st.composite
def losses(draw):
    frame = np.arange(FRAMES)
    random = np.random.default_rng(draw(st.integers(0, 99)))
    size = draw(st.integers(1, 60))
    match draw(st.sampled_from(["gap", "bursts", "periodic"])):
        case "gap":
            return (frame - draw(st.integers(0, FRAMES))) // size == 0
        case "bursts":
            return (random.random(FRAMES) < draw(st.sampled_from([0.02, 0.2, 0.6])))[frame // size]
        case "periodic":
            return (frame + draw(st.integers(0, 60))) % (size + draw(st.integers(1, 30))) < size


@settings(max_examples=400)
@given(
    st.lists(channels(), min_size=1, max_size=3),
    st.sampled_from([0, 1, -0.5]),
    losses(),
    st.sampled_from([48, 96, 144, 288]),
    st.sampled_from([0, 0, 37, 200]),
)
def test_no_loss_or_join_passes_the_bound(send, columns, bleed, lost, kbps, start):
    pcm = np.stack(columns, axis=1)
    pcm[:, 1:] = (pcm[:, 1:] + bleed * pcm[:, :1]) / 2
    sent = send(pcm, kbps)
    assert_bounded(pcm, sent.decode(lost, start), start)


@pytest.mark.parametrize("kbps", [48, 96, 288])
def test_music_keeps_to_the_bound(send, band, kbps):
    level = np.where(np.arange(len(band)) % 24_000 < 12_000, 1, 0.01)
    pcm = np.stack([band, 0.6 * band + 0.1 * band[::-1]], axis=1) * level[:, None]
    sent, random = send(pcm, kbps), np.random.default_rng(kbps)
    for share in (0, 0.01, 0.1, 0.3):
        assert_bounded(pcm, sent.decode(np.repeat(random.random(1_500) < share, 2)))


@pytest.mark.parametrize("stereo", [False, True])
@pytest.mark.parametrize("kind", ["noise", "claps", 220])
@pytest.mark.parametrize("stop", range(120, 148, 3))
def test_a_sound_that_stopped_in_a_long_gap_does_not_come_back(send, kind, stop, stereo):
    pcm = stopping(sound(kind, np.random.default_rng(stop)), stop)[:, None]
    sent = send(np.hstack([pcm, 0.5 * pcm]) if stereo else pcm)
    quiet = np.abs(sent.pcm[32 * stop :]).max(axis=0)
    for gap in (17, 24, 31, 40, 46, 48, 70):
        peaks = frame_peaks(sent.decode((np.arange(FRAMES) - stop) // gap == 0))
        end = peaks[stop + gap - 4 : stop + gap].max(axis=0)
        assert (peaks[stop + gap :] <= THREE_DB * np.maximum(end, quiet)).all(), gap


@pytest.mark.parametrize("phase", range(7))
def test_losing_every_anchor_does_not_keep_a_tone_that_has_stopped(send, phase):
    sent = send(stopping(sound(220, np.random.default_rng(0)), 112))
    assert_bounded(sent.pcm, sent.decode(np.arange(FRAMES) // 4 % 7 == phase))


def assert_undented(sent):
    """By the loss of any of the last anchors, which it returns."""
    anchors = np.flatnonzero(sent.frames[:, 0] & 7 == 0)[-8:]
    for anchor in anchors:
        out = sent.decode(np.arange(FRAMES) // 2 == anchor // 2)
        assert frame_peaks(out)[anchor:].min() > 0.7
    return anchors


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("hertz", [1_700, 3_000, 5_000])
def test_one_lost_anchor_does_not_dent_a_steady_sound(send, hertz, seed):
    assert_undented(send(sound(hertz, np.random.default_rng(seed))))


def test_one_lost_anchor_makes_no_dent_when_anchors_are_furthest_apart(send):
    random = np.random.default_rng(0)
    anchors = assert_undented(send(sound(3_000, random) + sound("noise", random) / 100))
    assert np.diff(anchors).max() == 29
