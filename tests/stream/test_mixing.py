"""Routing, many sources, their controls, and other sample rates."""

import numpy as np
import pytest
import soxr

import rtvq
from rtvq.stream.drivers.files import drive
from rtvq.stream.drivers.simulated import Simulation
from rtvq.stream.sources import Feed
from rtvq.stream.stages.routing import check_channels
from tests.stream.loops import make_loop, play, player

MONO, STEREO = rtvq.Format(48_000, 1), rtvq.Format(48_000, 2)


def fed(loop, *sounds):
    """Feed each source its sound, and give what the library's decoder makes of each."""
    decoded = []
    for source, pcm in zip(loop.feeds, sounds, strict=True):
        payload = rtvq.Encoder(source.format).encode(pcm)
        source.feed(payload)
        source.inbox.end()
        decoded.append(rtvq.Decoder(source.format).decode(payload))
    return decoded


def test_any_inputs_go_to_any_outputs(music, through_codec):
    pcm = music(3_200, 5)
    played = drive(make_loop(STEREO, inputs=(4, 1), outputs=(3, 0)), pcm, 64)
    assert np.array_equal(played[:, [3, 0]], through_codec(STEREO, pcm[:, [4, 1]]))
    assert not played[:, 1:3].any()


@pytest.mark.parametrize("numbers", [[], [0], [65], [1.5], [2, 2]])
def test_bad_channel_numbers_are_refused(numbers):
    with pytest.raises(rtvq.RtvqError, match="the inputs"):
        check_channels("the inputs", numbers)


def test_your_voice_and_others_are_summed_with_their_gains_and_pans(music, through_codec):
    formats = MONO, rtvq.Format(48_000, 2, 96_000), STEREO, MONO
    loop = make_loop(MONO, feeds=formats, outputs=(0, 1), volume_db=-6.0206)
    pcm = music(6_400, 7)
    first, second, third, _ = fed(loop, pcm[:, :1], pcm[:, 1:3], pcm[:, 3:5], pcm[:, 5:6])
    loop.voice.pan, loop.feeds[0].pan, loop.feeds[2].pan = 1, -0.5, -1
    loop.feeds[1].gain_db, loop.feeds[3].muted = -20, True
    expected = through_codec(MONO, pcm[:, 6]) * [0, 1] + first * [1, 0.5] + 0.1 * second
    expected += third.mean(axis=1, keepdims=True) * [1, 0]
    np.testing.assert_allclose(drive(loop, pcm[:, 6], 64), expected / 2, atol=1e-6)


@pytest.mark.parametrize(
    ("channels", "outputs", "weights"),
    [
        (2, 1, [[0.5], [0.5]]),
        (6, 2, np.array([[1, 0], [0, 1], [0.7071] * 2, [0, 0], [0.7071, 0], [0, 0.7071]]) / 2.4142),
        (10, 2, [[0.2, 0], [0, 0.2]] * 5),
        (6, 4, np.eye(4)[[0, 1, 2, 3, 0, 1]] / 2),
    ],
)
def test_more_channels_than_outputs_are_mixed_down(music, channels, outputs, weights):
    loop = player(rtvq.Format(48_000, channels), outputs=tuple(range(outputs)))
    (decoded,) = fed(loop, music(3_200, channels))
    np.testing.assert_allclose(play(loop, 3_200), decoded @ weights, atol=1e-4)


@pytest.mark.parametrize("block", [64, 441])
@pytest.mark.parametrize(
    ("rate", "device"), [(44_100, 48_000), (48_000, 44_100), (8_000, 192_000), (192_000, 8_000)]
)
def test_another_rate_is_converted_as_soxr_does_it(snr, rate, device, block):
    pitches = np.array([0.01, 0.41]) * min(rate, device)
    pcm = 0.4 * np.sin(2 * np.pi * np.outer(np.arange(rate // 4 // 32 * 32) / rate, pitches))
    loop = player(rtvq.Format(rate, 2, 12 * rate), rate=device, outputs=(0, 1))
    expected = soxr.resample(fed(loop, pcm)[0], rate, device, "VHQ")
    middle = slice(len(expected) // 3, -len(expected) // 3)
    assert snr(expected[middle], play(loop, len(expected), block)[middle]) > 55


def test_what_the_device_cannot_carry_does_not_alias():
    loop = player(rtvq.Format(96_000, 1, 576_000))
    fed(loop, 0.5 * np.sin(2 * np.pi * 25_000 * np.arange(48_000) / 96_000))
    alias = np.abs(np.fft.rfft(play(loop, 19_200)[9_600:, 0]))[23_000 // 5] / 4_800
    assert alias < 0.5 * 10 ** (-80 / 20)


@pytest.mark.parametrize("block", [7, 64])
@pytest.mark.parametrize(
    ("owner", "name", "value", "after"),
    [
        ("voice", "gain_db", 20, [1, 1]),
        ("voice", "pan", 1, [0, 0.1]),
        ("voice", "muted", True, [0, 0]),
        ("loop", "volume_db", -np.inf, [0, 0]),
        ("loop", "monitor", False, [0.1, 0.1]),  # `listen` still asks for the input
        ("loop", "input_muted", True, [0, 0]),
    ],
)
def test_every_control_glides(owner, name, value, after, block):
    loop, steady = make_loop(MONO, outputs=(0, 1), listen="original"), np.full(2_240, 0.1)
    before = drive(loop, steady, block)[-1:]
    setattr(loop.voice if owner == "voice" else loop, name, value)
    played = np.concatenate([before, drive(loop, steady, block)])
    assert played[-1] == pytest.approx(after)
    assert np.abs(np.diff(played, axis=0)).max() <= np.ptp(played, axis=0).max() / 200 + 1e-9


@pytest.mark.parametrize(
    ("name", "value"), [("gain_db", 25), ("gain_db", np.nan), ("gain_db", "1"), ("pan", -1.1)]
)
def test_a_wild_control_is_refused(name, value):
    with pytest.raises(rtvq.RtvqError, match="must be"):
        setattr(make_loop(MONO).voice, name, value)


def test_a_muted_microphone_sends_nothing_but_zeros(music):
    @rtvq.filters.custom
    def hum(frame, state):
        frame += 0.1

    loop = make_loop(STEREO, filters=hum, outbox=True, input_muted=True)
    drive(loop, music(640), 64)
    assert loop.outbox.take() == bytes(20 * 24)
    loop.input_muted = False
    drive(loop, music(640), 64)
    loop.input_muted = True
    drive(loop, music(640), 64)
    sent = loop.outbox.take()
    assert any(sent[: 20 * 24]) and sent[28 * 24 :] == bytes(12 * 24)


def test_filters_do_not_hear_a_muted_microphone():
    loop = make_loop(MONO, filters="peak:100,40,100", listen="original", input_muted=True)
    drive(loop, 0.5 * np.sin(2 * np.pi * np.arange(4_800) / 480), 64)
    loop.input_muted = False
    assert not play(loop, 4_800).any()


def test_sources_come_and_go_while_the_sound_runs(music):
    loop = player(vacancies=2)
    guest = Feed(MONO, 48_000, (0,), 0.001)
    guest.feed(payload := rtvq.Encoder(MONO).encode(music(3_200, 1)))
    assert not play(loop, 640).any()
    loop.seat(1, guest)
    guest.settle()
    assert np.array_equal(play(loop, 640), rtvq.Decoder(MONO).decode(payload)[:640])
    loop.seat(1, None)
    assert not play(loop, 640).any()


def test_simulated_clocks_run_several_loops_at_their_own_rates(music, through_codec):
    world, pcm = Simulation(), music(4_800)
    slow = rtvq.Format(44_100, 2)
    first = world.add(make_loop(STEREO, clock=world.clock), pcm, 64, ppm=5_000)
    second = world.add(make_loop(slow, clock=world.clock), pcm, 96, ppm=-5_000)
    world.run(0.25)
    start = first.output
    world.run(0.75)
    assert first.loop.samples == pytest.approx(48_240, abs=64)
    assert second.loop.samples == pytest.approx(43_880, abs=96)
    played = np.concatenate([start, first.output])
    assert np.array_equal(played, through_codec(STEREO, np.resize(pcm, played.shape)))
