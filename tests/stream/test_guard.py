"""What stands between the codec and a listener's ears."""

import numpy as np
import pytest

import rtvq
from rtvq.stream.drivers.files import drive
from rtvq.stream.stages.guard import MONITORING, PLAYING
from rtvq.stream.statistics import read_statistics
from tests.stream.loops import make_loop, play, player

RATE = 48_000
MONO = rtvq.Format(RATE, 1)


def monitor(listen="original"):
    return make_loop(MONO, listen=listen, protection=MONITORING, outputs=(0, 1))


def steady(level, seconds):
    return np.full((round(seconds * RATE) // 64 * 64, 1), level, np.float32)


def test_it_fades_in_and_then_changes_nothing_in_either_ear(music, through_codec):
    pcm = music(RATE, 1)
    played, decoded = drive(monitor("decoded"), pcm, 64), through_codec(MONO, pcm)
    assert np.abs(played[:2400]).max() < 0.01
    assert np.array_equal(played[RATE * 6 // 10 :], decoded[RATE * 6 // 10 :].repeat(2, axis=1))


@pytest.mark.parametrize("listen", ["decoded", "original", "residual", "error"])
def test_nothing_passes_the_ceiling(listen):
    loop = monitor(listen)
    loop.loss = 5
    drive(loop, steady(0, 0.6), 64)
    pcm = 30 * np.random.default_rng(0).standard_normal((4800, 1))
    pcm[::97], pcm[::101] = np.nan, np.inf
    assert 0.1 < np.abs(drive(loop, pcm, 64)).max() <= np.float32(MONITORING.ceiling)


def test_the_limiter_turns_a_loud_tone_down_and_recovers():
    loop, tone = monitor(), np.sin(np.arange(4800) * 2 * np.pi / 48)[:, None]
    drive(loop, steady(0, 0.6), 64)
    limited = drive(loop, 3 * tone, 64)[480:, :1]
    assert np.allclose(limited, MONITORING.ceiling * tone[480:], atol=0.02)
    assert drive(loop, steady(0.5, 0.3), 64)[-1, 0] == 0.5
    assert not loop.muted


@pytest.mark.parametrize("distance", [64, 4800])
def test_feedback_is_muted_until_the_user_says_otherwise(distance):
    loop, noise = monitor("decoded"), np.random.default_rng(0)
    played = [np.zeros((distance, 1))]
    for _ in range(3 * RATE // distance):
        heard = np.clip(4 * played[-1] + noise.normal(0, 1e-3, (distance, 1)), -1, 1)
        played.append(drive(loop, heard, 64)[:, :1])
    loud = np.nonzero(np.abs(np.concatenate(played)) > 0.8)[0]
    assert loop.muted and read_statistics(loop).howling
    assert loud[-1] - loud[0] < 0.6 * RATE
    assert not drive(loop, steady(0.1, 1), 64).any()

    loop.muted = False
    again = drive(loop, steady(0.1, 1), 64)
    assert again[:480].max() < 0.001 and again[-1, 0] == pytest.approx(0.1, abs=0.02)


def test_drum_hits_that_clip_do_not_mute():
    loop = monitor()
    drive(loop, np.tile(np.concatenate([steady(1, 0.03), steady(0.1, 0.2)]), (20, 1)), 64)
    assert not loop.muted


def test_muting_fades_out():
    loop = monitor()
    drive(loop, steady(0.5, 0.6), 64)
    loop.muted = True
    played = drive(loop, steady(0.5, 0.1), 64)[:, 0]
    assert played[0] > 0.49 and played[-1] == 0
    assert np.abs(np.diff(played)).max() < 0.005


def test_packets_of_noise_stay_within_full_scale():
    loop = player(MONO, protection=PLAYING)
    packets = np.random.default_rng(0).integers(0, 256, (1500, MONO.frame_bytes), np.uint8)
    loop.feeds[0].feed(packets)
    assert 0 < np.abs(drive(loop, steady(0, 1), 64)).max() <= 1


def test_a_loud_stream_beside_a_silent_microphone_is_no_howl():
    loop = make_loop(MONO, feeds=(MONO,), protection=MONITORING)
    loop.feeds[0].feed(rtvq.Encoder(MONO).encode(0.95 * np.sin(0.06 * np.arange(2 * RATE))))
    assert np.abs(play(loop, 2 * RATE)[-4800:]).max() == pytest.approx(MONITORING.ceiling)
    assert not loop.muted


@pytest.mark.parametrize(("volume_db", "level"), [(-12, 1), (12, 0.3)])
def test_feedback_is_found_at_any_volume(volume_db, level):
    loop = monitor()
    loop.volume_db = volume_db
    drive(loop, steady(level, 0.5), 64)
    assert loop.howling
