"""Clocks, buffers and losses, on simulated clocks and a simulated network."""

import numpy as np
import pytest

import rtvq
from rtvq.stream.stages.peer import BEND
from tests.net.scenes import (
    MONO,
    NOISE,
    STEREO,
    delay,
    duo,
    figures,
    glitch,
    likeness,
    pitch,
    stall,
    tone,
)
from tools.benchmark.rig.profiles import SLOT, trace
from tools.network import World


def test_a_clean_link_gives_the_librarys_sound_and_shows_its_delay(through_codec):
    world, host, guest = duo(NOISE, phase=0)
    world.run(2)
    measured = delay(host, guest)
    assert 76 <= measured <= 144
    assert 48 * figures(host).delay_ms == pytest.approx(measured, abs=4)
    assert (figures(host).lost, figures(host).concealed_ms, guest.member.board.copies) == (0, 0, 0)
    expected = through_codec(MONO, np.tile(NOISE, 2))[96_000:, 0]
    assert likeness(expected, host.heard[-9_600:, 0]) > 40
    assert host.heard[4_800:, 0].std() == pytest.approx(expected.std(), rel=0.01)


@pytest.mark.parametrize(
    ("rate", "channels", "period"),
    [(44_100, 2, 441), (96_000, 1, 32), (8_000, 6, 17), (48_000, 2, 1024)],
)
def test_ends_of_any_shape_hear_each_other_at_the_right_pitch(rate, channels, period):
    world = World()
    host = world.add("host", None, tone(700), MONO, period=128)
    fmt = rtvq.Format(rate, channels)
    guest = world.add("guest", host, tone(500, rate, channels), fmt, period=period, phase=0.4)
    world.run(8, keep=False)
    world.run(1)
    for end, hertz, own_rate in ((host, 500, 48_000), (guest, 700, rate)):
        assert pitch(end.heard[:, 1], own_rate) == pytest.approx(hertz, rel=3e-4)
        assert glitch(end.heard[:, 1], hertz, own_rate) < 0.06


@pytest.mark.parametrize("ppm", [200, -200])
def test_clocks_that_differ_for_an_hour_neither_glitch_nor_creep(ppm):
    """At 8 kHz, an hour takes seconds. A period is 8 ms, so the slip is as coarse as it gets."""
    fmt = rtvq.Format(8_000, 1, 16_000)
    world, host, _ = duo(tone(300, 8_000), fmt, effort="fast", ppm=ppm)
    world.run(60, tick=0.25, keep=False)
    before = figures(host)
    world.run(3_500, tick=0.25, keep=False)
    world.run(45, tick=0.25)
    after = figures(host)
    assert after.concealed_ms == 0
    assert glitch(host.heard[:, 0], 300, 8_000) < 0.06
    assert after.buffer_ms == pytest.approx(before.buffer_ms, abs=0.2)
    assert after.drift_ppm == pytest.approx(ppm, abs=2)


@pytest.mark.parametrize("hertz", [500, 1_000])
@pytest.mark.parametrize("ppm", [200, -200])
def test_drift_is_followed_from_the_start_at_48_khz(ppm, hertz):
    """The first wait is shortened meanwhile, by a bend of pitch, which is no glitch."""
    world, host, _ = duo(tone(hertz), ppm=ppm)
    world.run(15)
    heard, true = host.heard[:, 0], hertz * (1 + ppm * 1e-6)
    assert figures(host).concealed_ms == 0
    assert glitch(heard, true * (1 + BEND * np.linspace(-1, 1, 9))) < 0.015
    assert pitch(heard[-48_000:]) == pytest.approx(true, rel=2e-5)


@pytest.mark.parametrize("seconds", [0.1, 2, 30])
@pytest.mark.parametrize("what", ["network", "sender", "listener"])
def test_after_a_stall_the_delay_is_back_within_two_seconds(what, seconds):
    world, host, guest = duo(NOISE, effort="fast")
    usual = delay(host, guest)
    if what == "network":
        guest.port.impair(stall(seconds))
    else:
        (guest if what == "sender" else host).device.origin += seconds
    world.run(seconds + 0.05, keep=False)
    world.run(1.95)
    assert np.abs(host.heard).max() < np.abs(NOISE).max() * 1.42
    assert delay(host, guest) == pytest.approx(usual, abs=48)
    assert host.heard[-4_800:, 0].std() == pytest.approx(NOISE.std(), rel=0.2)


def test_a_backlog_is_never_played():
    """The sender's first two seconds are a tone, and all the rest is silence."""
    world, host, guest = duo(np.pad(tone(440)[:, 0], (110_000, 400_000)))
    guest.port.impair(stall(2))
    world.run(5)
    assert not host.heard.any()


def test_the_buffer_grows_for_a_bad_minute_and_shrinks_again():
    world, host, guest = duo(NOISE, effort="fast")
    usual = delay(host, guest)
    guest.port.impair(np.random.default_rng(0).gamma(2, 0.006, 40_000), reorders=True)
    world.run(10, keep=False)
    before = figures(host).concealed_ms
    for _ in range(25):
        world.run(2)
        assert delay(host, guest) > 1_000
    assert figures(host).concealed_ms - before < 0.02 * 50_000
    guest.port.impair()
    world.run(15)
    assert delay(host, guest) == pytest.approx(usual, abs=32)
    world.run(5, keep=False)
    assert guest.member.board.copies == 0


def test_a_small_change_of_delay_bends_the_pitch_by_under_three_cents():
    world, host, guest = duo(tone(1_000))
    guest.port.impair([0.004])
    world.run(4)
    before = figures(host).concealed_ms
    guest.port.impair()
    world.run(4)
    pitches = [pitch(part) for part in np.split(host.heard[:, 0], 16)]
    assert 1_000 * (1 + BEND / 2) < max(pitches) < 1_000 * 2 ** (3 / 1_200)
    assert figures(host).concealed_ms == before


@pytest.mark.parametrize("wait", [0.002, 0.03, 0.5])
def test_a_fixed_buffer_is_obeyed(wait):
    world, host, guest = duo(NOISE, listener={"wait": wait}, phase=0)
    guest.port.impair(trace("wifi", [1], 10))
    world.run(6)
    assert delay(host, guest) == pytest.approx(48_000 * wait + 100, abs=30)


def test_duplicates_reordering_and_counters_that_wrap_make_no_glitch():
    world = World()
    host = world.add("host", wait=0.006)
    guest = world.add("guest", host, tone(440), MONO, effort="fast")
    sending = guest.member.board._state.sending
    sending.made = sending.sent = sending.first = (1 << 27) - 6_000  # timestamps wrap at 4 s
    guest.port.impair(np.random.default_rng(0).uniform(0, 0.005, 999), reorders=True, doubles=True)
    world.run(2, keep=False)
    world.run(90, tick=0.25)  # sequence numbers wrap at 87 s
    assert glitch(host.heard[:, 0], 440) < 0.04
    assert (figures(host).concealed_ms, figures(host).late) == (0, 0)
    assert figures(host).lost <= 3  # those that are on their way


@pytest.mark.parametrize(
    ("profile", "copies", "most_delay", "most_kbps"),
    [("clean", 0, 144, 640), ("wired", 1, 224, 900), ("wifi", 2, 480, 1_200)],
)
def test_copies_and_delay_follow_the_network(profile, copies, most_delay, most_kbps):
    world, host, guest = duo(NOISE[:, None] * [1, 1], STEREO, effort="fast", phase=0)
    guest.port.impair(*(trace(profile, [7, way], 30) for way in (0, 1)))
    world.run(18, keep=False)
    path, before = guest.port.state.up, figures(host)
    sent = path.bytes + 28 * path.packets
    world.run(4)
    assert (path.bytes + 28 * path.packets - sent) * 8e-3 / 4 <= most_kbps
    assert guest.member.board.copies == copies
    assert delay(host, guest) <= most_delay
    assert np.median([likeness(NOISE, part) for part in np.split(host.heard[:, 0], 40)]) > 15
    lost, repaired = figures(host).lost - before.lost, figures(host).repaired - before.repaired
    assert repaired >= lost / 2 and bool(lost) == bool(copies)


def test_packets_go_in_pairs_only_if_no_listener_is_delayed_by_it():
    def packets_a_second():
        world.run(20, keep=False)
        before = guest.port.state.up.packets
        world.run(1)
        return guest.port.state.up.packets - before

    world, host, guest = duo(NOISE, effort="fast", listens=False)
    near = world.add("near", host)
    far = world.add("far", host)
    world.run(12)
    usual = delay(near, guest)
    far.port.impair([0.0], trace("wifi", [1], 30))
    assert packets_a_second() == pytest.approx(750, abs=10)
    assert (guest.member.board.copies, delay(near, guest)) == (2, pytest.approx(usual, abs=8))
    far.port.impair()
    guest.port.impair(trace("wifi", [1], 30), [0.0])
    assert packets_a_second() == pytest.approx(375, abs=10)
    assert delay(host, guest) <= 480
    assert 48 * figures(host).delay_ms == pytest.approx(delay(host, guest), abs=32)


@pytest.mark.parametrize("phase", [0, 0.2, 0.4, 0.6, 0.8])
def test_one_who_joins_while_packets_go_in_pairs_hears_no_gap(phase):
    world = World()
    relay = world.add(None)
    guest = world.add("guest", relay, NOISE, MONO, effort="fast", listens=False, phase=0.3)
    world.add("far", relay).port.impair([0.0], trace("wifi", [1], 30))
    world.run(11 + phase, keep=False)
    before = guest.port.state.up.packets
    world.run(0.1)
    assert guest.port.state.up.packets - before < 45
    near = world.add("near", relay, phase=phase)
    world.run(3)
    assert (figures(near).late, figures(near).concealed_ms) == (0, 0)


def test_a_copy_that_only_overtakes_its_packet_has_repaired_nothing():
    world, host, guest = duo(NOISE, listener={"wait": 0.025}, effort="fast")
    guest.port.impair(np.random.default_rng(0).uniform(0, 0.01, 4_000), [0.0], reorders=True)
    world.run(5, keep=False)
    assert (guest.member.board.copies, figures(host).late, figures(host).repaired) == (2, 0, 0)


def test_the_counts_are_those_of_the_network():
    world, host, guest = duo(NOISE, listener={"wait": 0.002}, phase=0.1)
    network = np.zeros(round(0.3 / SLOT))
    network[np.r_[160:176, 320:324]] = -1  # three packets, and one
    network[480:484] = 0.01
    guest.port.impair(network, [0.0], reorders=True)
    world.run(0.25)
    assert (figures(host).lost, figures(host).late, figures(host).repaired) == (4, 1, 0)
    assert figures(host).concealed_ms == pytest.approx(5 * 64 / 48)


@pytest.mark.parametrize("frames", [4, 30, 100])
def test_frames_that_come_too_late_still_repair_the_decoder(through_codec, frames):
    def after(network):
        world, host, guest = duo(NOISE, listener={"wait": 0.001}, effort="fast")
        guest.port.impair(network, [0.0])
        world.run(0.2)
        return likeness(whole, host.heard[32 * frames + 500 :][:1_000, 0], gliding=True)

    late = stall(frames / 1_500 + 0.002)
    whole = through_codec(MONO, np.tile(NOISE, 2), "fast")[96_000:, 0]
    repaired = after(late)
    assert repaired > 90
    assert after(np.where(late > 0.002, -1, late)) < repaired - 50


@pytest.mark.parametrize("seed", range(6))
def test_a_sound_that_stops_never_comes_back_whatever_the_network(seed):
    random = np.random.default_rng(seed)
    pcm = np.where(np.arange(96_000) % 24_000 < 9_000, NOISE * 3, NOISE / 1_000)
    world, host, guest = duo(pcm, listener={"wait": 0.004}, effort="fast", phase=0)
    network = trace("wifi", [seed], 8)
    for at in random.integers(0, len(network), 30):
        network[at : at + random.integers(20, 400)] = -1
    guest.port.impair(network, reorders=bool(seed % 2))
    world.run(8)
    place = (np.arange(len(host.heard)) + host.device.loop.samples - len(host.heard)) % 24_000
    quiet = (place > 9_000 + 58 * 32 + 500) & (place < 23_900)
    assert np.abs(host.heard[quiet]).max() < np.abs(NOISE).max() / 1_000 * 1.42 * 1.3
