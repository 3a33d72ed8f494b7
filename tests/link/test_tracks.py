"""The recorder, on a simulated network."""

import numpy as np
import pytest
import soundfile
from scipy import signal

import rtvq
from tests.net.scenes import MONO, NOISE, STEREO, stall, tone
from tools.benchmark.rig.profiles import trace
from tools.network import World


def finish(end):
    end.tracks.advance(is_last=True)
    end.tracks.close()
    assert end.tracks.fault is None


def lag(track, seconds, ppm=0, began=0):
    """Samples by which NOISE, looped on a clock of that speed, is late in a track at that time."""
    at = round(48_000 * seconds)
    found = np.argmax(signal.correlate(np.tile(NOISE, 2), track[at : at + 2_400], "valid")[:96_000])
    return ((at - 48_000 * began) * (1 + 1e-6 * ppm) - found + 48_000) % 96_000 - 48_000


def test_tracks_stay_aligned_through_losses_drift_and_restarts(tmp_path, snr):
    world = World()
    host = world.add(
        "drums", None, NOISE[:, None] * [1, -1], STEREO, effort="fast", record=tmp_path
    )
    bass = world.add("bass", host, NOISE, MONO, effort="fast", ppm=200, listens=False)
    bass.port.impair(trace("wifi", [3], 60))
    world.run(10, keep=False)
    keys = world.add("../keys", host, NOISE, MONO, effort="fast", ppm=-200, listens=False)
    world.run(10, keep=False)
    world.kill(keys)
    world.run(5, keep=False)
    keys = world.add("../keys", host, NOISE, MONO, effort="fast", ppm=-200, listens=False)
    world.run(10, keep=False)
    keys.device.origin += 0.5
    world.run(10, keep=False)
    finish(host)

    tracks = {path.stem: soundfile.read(path) for path in tmp_path.iterdir()}
    assert {name: (len(pcm), rate) for name, (pcm, rate) in tracks.items()} == dict.fromkeys(
        ["drums", "bass", "___keys"], (host.device.loop.samples, 48_000)
    )
    assert snr(NOISE, tracks["drums"][0][96_000:192_000, 0]) > 15
    bass, keys = tracks["bass"][0], tracks["___keys"][0]
    for seconds in (3, 20, 44):
        assert 0 <= lag(bass, seconds, 200) < 48
    for seconds, began in ((12, 10), (19.9, 10), (27, 25), (34.9, 25), (35.7, 25.5), (44, 25.5)):
        assert abs(lag(keys, seconds, -200, began)) < 16
    assert not keys[:480_000].any() and not keys[970_000:1_200_000].any()


@pytest.mark.parametrize("seconds", [0.05, 0.8, 3])
def test_packets_that_were_too_late_to_hear_are_in_their_places(tmp_path, seconds):
    world = World()
    host = world.add("host", record=tmp_path)
    guest = world.add("guest", host, tone(440), MONO)
    world.run(2)
    guest.port.impair(stall(seconds))
    world.run(5)
    finish(host)
    envelopes = [
        np.abs(x).reshape(-1, 480).max(axis=1)
        for x in (host.heard[:, 0], soundfile.read(tmp_path / "guest.flac")[0][48_000:288_000])
    ]
    assert envelopes[0].min() < 0.25
    np.testing.assert_allclose(envelopes[1], 0.3, atol=0.01)


def test_the_files_are_whole_at_any_moment_and_replace_none(tmp_path):
    (tmp_path / "guest 1-8.flac").write_bytes(b"yesterday")
    world = World()
    host = world.add("host", None, tone(440), MONO, record=tmp_path)
    world.add("guest", host, tone(300, 44_100, 10), rtvq.Format(44_100, 10), effort="fast")
    world.run(3, keep=False)
    for name, channels in (("host", 1), ("guest 1-8 (2)", 8), ("guest 9-10", 2)):
        pcm, _ = soundfile.read(tmp_path / f"{name}.flac", always_2d=True)
        assert pcm.shape[1] == channels and len(pcm) > 2.2 * 48_000
        assert np.abs(pcm[-4_800:]).max(axis=0) == pytest.approx(0.3, abs=0.01)
    assert (tmp_path / "guest 1-8.flac").read_bytes() == b"yesterday"
    finish(host)


def test_a_stop_is_a_gap_in_every_track_and_more_channels_get_a_new_one(tmp_path):
    world = World()
    host = world.add("host", None, tone(440), MONO, record=tmp_path)
    guest = world.add("guest", host, tone(300), MONO)
    world.run(2)
    host.device.origin += 3
    world.run(5)
    world.kill(guest)
    world.add("guest", host, tone(300, channels=2), STEREO)
    world.run(3)
    host.tracks.advance(is_last=True)
    host.tracks.close()
    assert "3.0 s are a gap" in host.tracks.fault
    own, first, second = (
        soundfile.read(tmp_path / f"{name}.flac")[0] for name in ("host", "guest", "guest (2)")
    )
    assert len(own) == len(first) == len(second) == pytest.approx(480_000, abs=64)
    for track in (own, first):
        assert not track[96_100:239_900].any()
        assert np.abs(track[300_000:305_000]).max() == pytest.approx(0.3, abs=0.02)
    assert second[-9_600:-4_800].max(axis=0) == pytest.approx([0.3, 0.3], abs=0.02)
