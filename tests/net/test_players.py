"""Who hears whom: many players, restarts, formats, and those who should not be there."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import rtvq
from rtvq.net import keys, messages, wire
from rtvq.net.keys import Greeting, Step
from rtvq.stream.stages.guard import MONITORING
from tests.net.scenes import MONO, NOISE, STEREO, duo, figures, glitch, pitch, tone
from tools.network import KEY, World


def levels(pcm, pitches):
    return np.abs(np.fft.rfft(pcm[-4_800:], axis=0))[np.array(pitches) // 10] / 2_400


@pytest.mark.parametrize("is_relay", [False, True])
def test_sixteen_players_each_hear_all_the_others_and_no_more_get_in(is_relay):
    world, pitches = World(), 200 + 50 * np.arange(16)
    sounds = [tone(hertz, level=0.05) for hertz in pitches]
    host = world.add(None) if is_relay else world.add("0", None, sounds[0], MONO)
    for number in range(not is_relay, 16):
        world.add(f"{number}", host, sounds[number], MONO, effort="fast", phase=number / 16)
    world.run(1.5)
    for number, end in enumerate(world.ends[is_relay:]):
        heard = levels(end.heard[:, 0], pitches)
        np.testing.assert_allclose(heard, 0.05 * (np.arange(16) != number), atol=0.003)
    world.add("late", host)
    with pytest.raises(rtvq.RtvqError, match="full: it takes 16"):
        world.run(1)


def test_each_has_a_gain_a_pan_and_a_mute_and_may_only_send_or_listen():
    world = World()
    relay = world.add(None)
    ears = world.add("ears", relay)
    senders = []
    for name, hertz in (("bass", 100), ("sax", 400), ("sax", 900)):
        senders.append(world.add(name, relay, tone(hertz), MONO, listens=False))
        world.run(0.8)
    assert [end.member.name for end in senders] == list(ears.players) == ["bass", "sax", "sax 2"]
    ears.players["bass"].gain_db, ears.players["sax"].pan = -20, 1
    ears.players["sax 2"].muted = True
    world.run(1)
    expected = [[0.03, 0.03], [0, 0.3], [0, 0]]
    np.testing.assert_allclose(levels(ears.heard, [100, 400, 900]), expected, atol=0.003)
    assert max(end.port.state.down.packets for end in senders) < 50  # rosters, and no sound
    assert ears.port.state.up.packets < 50


@pytest.mark.parametrize(("channels", "size"), [(8, 24), (32, 11), (46, 24), (64, 11)])
def test_no_packet_passes_1200_bytes(channels, size):
    fmt = rtvq.Format.with_frame_bytes(48_000, channels, size * channels)
    world = World()
    relay = world.add(None)
    guest = world.add("guest", relay, tone(440, channels=channels), fmt, effort="fast", period=256)
    ears = world.add("ears", relay)
    world.run(0.5)
    guest.port.impair(np.where(np.arange(400) < 30, -1, 0), [0.0])
    world.run(3)
    assert guest.member.board.copies == 2
    assert max(end.port.state.up.largest for end in world.ends) + 48 <= 1_200
    assert pitch(ears.heard[-9_600:, 0]) == pytest.approx(440, rel=0.003)


def test_a_custom_preset_is_learnt_through_a_lossy_relay():
    default = rtvq.Preset.default()
    preset = rtvq.Preset({**default, "codebooks": -default["codebooks"]})
    world = World()
    relay = world.add(None)
    guest = world.add("guest", relay, tone(440), rtvq.Format(48_000, 1, preset=preset))
    ears = world.add("ears", relay)
    relay.port.impair(np.where(np.random.default_rng(0).random(9_999) < 0.05, -1, 0.005))
    world.run(6)
    relay.port.impair([0.005])
    world.run(1)
    assert ears.players["guest"].format == guest.device.loop.plan.sending.format
    assert glitch(ears.heard[-4_800:, 0], 440) < 0.04


@pytest.mark.parametrize("absence", [0, 0.6, 12])
@pytest.mark.parametrize("who", ["guest", "host", "address"])
def test_ends_are_back_within_two_seconds_with_no_burst(who, absence):
    world = World()
    host = world.add("host", None, tone(700, level=0.05), MONO)
    guest = world.add("guest", host, tone(500, level=0.05), MONO)
    world.run(2)
    host.players["guest"].pan = guest.players["host"].pan = 1
    if who == "address":
        guest.port.impair([-1.0])
    else:
        world.kill(guest if who == "guest" else host)
    world.run(absence + 0.05)
    other = rtvq.Format(48_000, 1, 72_000)  # frames in the old format would be noise
    if who == "guest":
        guest = world.add("guest", host, tone(500, level=0.05), other)
    elif who == "host":
        host = world.add("host", None, tone(700, level=0.05), other, port=host.port)
    else:
        world.move(guest)
    world.run(2)
    for end, hertz in ((host, 500), (guest, 700)):
        assert np.abs(end.heard).max() < 0.05 * 1.42
        assert glitch(end.heard[-4_800:, 1], hertz, level=0.05) < 0.1
        assert len(end.players) == 1
    stayer = guest if who == "host" else host
    assert not stayer.heard[-4_800:, 0].any()  # the pan is as it was set


def test_one_who_leaves_is_gone_at_once():
    world, host, guest = duo(tone(440))
    guest.member.leave()
    world.kill(guest)
    world.run(0.5)
    assert not host.players and not host.heard[-4_800:].any()


def test_a_stranger_changes_nothing_and_learns_nothing():
    def rehearse(attack):
        world, host, guest = duo(NOISE)
        stranger = world.port()
        handshake = [data for source, _, data in world.log() if source == 1 and data[:4] == b"rtvq"]
        random, requests = np.random.default_rng(0), []
        for _ in range(20 * attack):
            for source, target, data in world.log()[-6:]:
                if stranger.state.number in (source, target):
                    continue
                changed = bytearray(data)
                changed[random.integers(len(data))] ^= 1 << random.integers(8)
                forms = data, bytes(changed), data[: random.integers(len(data))], data + b"\0"
                junk = random.bytes(random.integers(1_500)), b"rtvq" + random.bytes(74)
                for form in (*forms, *junk, *handshake):
                    stranger.inject(form, bytes([target]))
                    requests.append(form)
            world.run(0.05)
        world.run(1 - attack + 0.05)
        world.run(0.5)
        return world, host, guest, stranger, len(handshake)

    world, host, guest, stranger, greetings = rehearse(attack=1)
    replies = [data for _, target, data in world.log() if target == stranger.state.number]
    assert greetings >= 2 and replies
    assert {(data[:4], data[5], len(data)) for data in replies} == {(b"rtvq", Step.WELCOME, 78)}
    assert list(host.players) == ["guest"]
    assert len(host.member._guests) == len(host.member._used) == 1
    assert (figures(host).lost, guest.member.is_connected) == (0, True)
    np.testing.assert_allclose(host.heard, rehearse(attack=0)[1].heard, atol=1e-4)


def test_the_wrong_key_gets_no_answer():
    world, host, _ = duo(tone(440))
    stranger = world.add("stranger", host, tone(900), MONO, key=bytes(16))
    world.run(2)
    assert (stranger.port.state.down.packets, stranger.heard.any()) == (0, False)
    assert list(host.players) == ["guest"] and glitch(host.heard[:, 0], 440) < 0.04


def test_a_recorded_handshake_is_worthless_even_from_the_same_address():
    world, host, guest = duo(tone(440))
    recorded = [data for source, _, data in world.log() if source == guest.port.state.number]
    guest.member.leave()
    world.kill(guest)
    world.run(0.5)
    for data in recorded[:400]:
        guest.port.inject(data, host.port.address)
    world.run(1)
    assert not host.member._guests and not host.heard.any()


def test_nothing_of_the_sound_or_the_names_is_on_the_wire():
    world, _, guest = duo(np.zeros(64))
    sent = b"".join(data for *_, data in world.log())
    assert bytes(MONO.frame_bytes * 2) not in sent and b"guest" not in sent
    heads = np.array([list(data[:12]) for source, _, data in world.log()[-99:] if source == 1])
    audio = heads[heads[:, 1] == 96].astype(np.uint8)  # RTP, as RFC 3550 lays it out
    assert set(audio[:, 0]) == {0x80}
    assert set(np.diff(audio[:, 2:4].copy().view(">u2")[:, 0])) == {1}
    assert set(np.diff(audio[:, 4:8].copy().view(">u4")[:, 0])) == {64}
    assert guest.member.is_connected


def test_another_version_is_refused_by_name(monkeypatch):
    world, host, _ = duo(tone(440))
    newer = world.port()
    newer.inject(
        Greeting(Step.HELLO, bytes(16), bytes(16), bytes(8), 2).seal(KEY), host.port.address
    )
    world.run(0.5)
    (reply,) = (data for _, target, data in world.log() if target == newer.state.number)
    assert keys.open_greeting(reply, KEY)[::4] == (Step.OTHER_VERSION, 1)
    assert host.member.refused_version == 2

    monkeypatch.setattr("rtvq.net.host.VERSION", 7)
    monkeypatch.setattr("rtvq.net.host.Greeting", lambda *fields: Greeting(*fields, 7))
    world.add("older", host)
    with pytest.raises(rtvq.RtvqError, match=r"host speaks version 7 .* speaks 1"):
        world.run(1)


@pytest.mark.parametrize(
    "lie",
    [
        {"channels": 200},
        {"sample_rate": 1},
        {"frame_bytes": 0},
        {"channels": 64, "frame_bytes": 1_536},
    ],
)
def test_an_absurd_format_is_refused(lie):
    world, host, _ = duo(tone(440))
    liar = world.add("liar", host, NOISE, MONO)
    liar.member.card = liar.member.card._replace(**lie)
    with pytest.raises(rtvq.RtvqError, match="refused this end's format"):
        world.run(1)
    world.kill(liar)
    world.run(0.5)
    assert list(host.players) == ["guest"] and glitch(host.heard[:, 0], 440) < 0.04


def test_random_frames_and_loud_players_are_limited_and_nobody_is_muted():
    world = World()
    host = world.add("host", None, np.zeros(64), MONO, protection=MONITORING)
    for number in range(4):
        world.add(f"{number}", host, tone(100 * (number + 1), level=3.9), MONO, effort="fast")
    liar = world.add("liar", host, NOISE[:, None] * [1, 1], STEREO)
    liar.member.card = liar.member.card._replace(channels=5)  # its frames then mean nothing
    world.run(3)
    assert len(host.players) == 5 and not host.device.loop.muted
    assert 0.8 < np.abs(host.heard[-4_800:]).max() <= np.abs(host.heard).max() <= 0.8913


@given(st.sampled_from([b"S", b"A", b"P", b"B", b""]), st.binary(max_size=200))
def test_a_control_message_is_read_or_passed_over(kind, data):
    if isinstance(message := messages.unpack(kind + data), messages.State):
        assert all(card.name.isprintable() for card in message.cards)
    elif message is not None:
        assert messages.unpack(messages.pack(message)) == message


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("example.org:9", ("example.org", 9)),
        ("10.0.0.1", ("10.0.0.1", 47_470)),
        ("[::1]:9", ("::1", 9)),
        ("[::1]", ("::1", 47_470)),
        ("fe80::1", ("fe80::1", 47_470)),
    ],
)
def test_addresses_are_split(text, parts):
    assert wire.split_address(text) == parts


def test_a_boost_never_passes_to_another_player(tmp_path):
    world = World()
    relay = world.add(None)
    ears = world.add("ears", relay, record=tmp_path)
    quiet = world.add("player", relay, tone(400, level=0.01), MONO)
    quiet.port.impair([0.06])
    world.run(2)
    loud = world.add("player", relay, tone(900), MONO)
    world.run(2)
    ears.players["player"].gain_db, ears.players["player 2"].gain_db = 20, -10
    world.run(0.1)
    world.kill(relay)
    relay = world.add(None, port=relay.port)
    world.run(4)
    np.testing.assert_allclose(levels(ears.heard[:, 0], [400, 900]), [0.1, 0.095], atol=0.005)
    assert np.abs(ears.heard).max() < 0.3
    ears.tracks.advance(is_last=True)
    ears.tracks.close()
    for name, expected in (("player", [0.01, 0]), ("player 2", [0, 0.3])):
        track = soundfile.read(tmp_path / f"{name}.flac")[0][:-4_800]
        np.testing.assert_allclose(levels(track, [400, 900]), expected, atol=0.003)

    ears.tracks = None
    for end in (quiet, loud):
        world.kill(end)
    world.add("player", relay, tone(900), MONO)
    world.run(3)
    assert levels(ears.heard[:, 0], [900]) == pytest.approx(0.3, abs=0.01)
