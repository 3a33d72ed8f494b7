"""Real processes and sockets, over the loopback address and on JACK."""

import json
import os
import re
import shlex
import signal
import socket

import numpy as np
import pytest
import soundfile

import rtvq
from rtvq.net import keys, wire

KEY = "00112233445566778899aabbccddeeff"


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("RTVQ_KEY", raising=False)


def wait_for(process, wanted):
    """The first line of JSON for which `wanted` holds."""
    for _, line in zip(range(60), process.stdout, strict=False):
        if wanted(figures := json.loads(line)):
            return figures
    raise AssertionError(process.stderr.read() if process.poll() is not None else "it never came")


def test_the_printed_command_joins_and_a_killed_recorder_leaves_its_tracks(jack, start):
    host = start("host --bind 127.0.0.1 --port 0 --name drums")
    program, *invitation = shlex.split(host.stdout.readline())
    guest = start(" ".join(invitation) + " --name bass --record tracks --json")
    wait_for(guest, lambda line: line["players"])
    rtvq.write("tone.rtvq", 0.25 * np.sin(2 * np.pi * np.arange(960_000) / 48), 48_000)
    start("play tone.rtvq --output drums")
    line = wait_for(guest, lambda line: (line["players"][0]["level_db"] or -99) > -13)
    wait_for(guest, lambda later: later["seconds"] > line["seconds"] + 1.5)
    guest.kill()
    assert (program, line["players"][0]["name"], line["connected"]) == ("rtvq", "drums", True)
    assert sorted(os.listdir("tracks")) == ["bass.flac", "drums.flac"]
    end = soundfile.read("tracks/drums.flac")[0][-24_000:]
    assert np.abs(np.fft.rfft(end)).argmax() == 500
    host.send_signal(signal.SIGTERM)
    out, err = host.communicate(timeout=30)
    assert host.returncode == 0 and "bass is here" in err
    assert re.search(r"bass: silent, [\d.]+ ms \(network .* repaired", out)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_relay_needs_no_sound_device_and_latency_goes_through_it(start, monkeypatch, address):
    monkeypatch.setenv("RTVQ_KEY", KEY)
    relay = start(f"host --relay --bind {address} --port 0 --json")
    (invitation,) = json.loads(relay.stdout.readline())["invitations"]
    place = shlex.split(invitation)[2]
    out, err = start(f"latency --host {place} --repeats 3 --period 256 --json").communicate()
    assert out, err
    report = json.loads(out)
    assert 256 <= report["round_trip_samples"] < 4_800 and report["network_ms"] > 0


def test_a_guest_with_the_wrong_key_says_so(jack, start):
    with rtvq.Relay(bind="127.0.0.1", port=0) as relay:
        guest = start(f"join 127.0.0.1:{relay.port} --key {KEY} --seconds 3.3")
        err = guest.communicate(timeout=60)[1]
        assert (guest.returncode, dict(relay.players)) == (1, {})
    assert "does not answer; check the address, the key" in err


def test_keys_set_a_players_gain_pan_and_mute(jack, start, on_terminal):
    with rtvq.Relay(bind="127.0.0.1", port=0, key=KEY) as relay:
        line = f"join 127.0.0.1:{relay.port} --key {KEY}"
        start(f"{line} --name sax --no-playback")
        with on_terminal(f"{line} --no-capture") as terminal:
            terminal.read_until(b"\x1b[7msax")
            terminal.type(b"[[,")
            terminal.read_until(b"-4 L25")
            terminal.type(b"x")
            terminal.read_until(b"muted")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("join 127.0.0.1:9", "needs the host's key"),
        ("join 127.0.0.1:9 --key secret", "32 hex digits"),
        (f"join 127.0.0.1:99999 --key {KEY}", "port from 1 to 65535"),
        ("host --bind 127.0.0.1 --port TAKEN", "cannot open port"),
        ("host --bind 127.0.0.1 --port 0 --no-capture --no-playback", "run a relay"),
        ("host --bind 127.0.0.1 --port 0 --name " + "x" * 33, "32 bytes"),
        ("host --relay --record tracks", "cannot record"),
    ],
)
def test_a_mistake_gives_one_line(jack, start, line, cause):
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        process = start(line.replace("TAKEN", str(taken.getsockname()[1])))
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out, err.count("\n")) == (1, "", 1)
    assert cause in err


@pytest.mark.parametrize("wrong", [{"port": "80"}, {"key": bytes(16)}, {"bind": ("::1", 0)}])
def test_an_argument_of_the_wrong_type_is_named(wrong):
    with pytest.raises(rtvq.RtvqError, match=f"{next(iter(wrong))} must be"):
        rtvq.Relay(**{"bind": "127.0.0.1", "port": 0} | wrong)


@pytest.mark.parametrize("waits_in_receive", [True, False])
def test_a_socket_is_served_and_stops_whichever_way_it_waits(monkeypatch, waits_in_receive):
    monkeypatch.setattr(wire, "_WAITS_IN_RECEIVE", waits_in_receive)
    hello = keys.Greeting(keys.Step.HELLO, bytes(range(16)), bytes(16), bytes(8))
    with (
        rtvq.Relay(bind="127.0.0.1", port=0, key=KEY) as relay,
        socket.socket(type=socket.SOCK_DGRAM) as guest,
    ):
        guest.settimeout(10)
        for data in (b"junk" * 20, b"", hello.seal(bytes.fromhex(KEY))):
            guest.sendto(data, ("127.0.0.1", relay.port))
        reply = keys.open_greeting(guest.recv(2_000), bytes.fromhex(KEY))
    assert (reply.step, reply.guest_nonce) == (keys.Step.WELCOME, hello.guest_nonce)
