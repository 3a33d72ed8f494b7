"""The options of `rtvq host`. tests/link/test_processes.py runs whole links."""

import pytest

RELAY = ["host", "--relay", "--bind", "127.0.0.1", "--port", "0", "--seconds", "0"]


@pytest.mark.parametrize(
    "line",
    [
        *("--input 0", "--output-channels 3,4", "--period 64", "--exclusive", "--volume -6"),
        *("--rate 44100", "--channels 2", "--bitrate 96", "--effort best", "--preset a.npz"),
        *("--name anna", "--buffer 0", "--monitor", "--no-capture", "--filter gain:6"),
        "--no-playback --filter gate",
    ],
)
def test_a_relay_refuses_a_players_options_by_name(cli, line):
    status, out, err = cli(*RELAY, *line.split())
    flags = ", ".join(word for word in line.split() if word.startswith("--"))
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.endswith(f"takes no {flags}\n")


def test_a_relay_takes_its_own_options(cli):
    status, out, _ = cli(*RELAY, "--key", "5f" * 16, "--json")
    assert status == 0 and "5f" * 16 in out
