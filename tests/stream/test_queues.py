"""Packets out of the loop and into it, and the recorder."""

import contextlib
import errno
import io
import threading

import numpy as np
import pytest

import rtvq
from rtvq.stream import loop as loop_module
from rtvq.stream import recorder as recorder_module
from rtvq.stream.batch import ARRIVED, LOST
from rtvq.stream.drivers.files import drive
from rtvq.stream.loop import Loop
from rtvq.stream.recorder import Recorder

FMT = rtvq.Format(48_000, 1)
SIZE = FMT.frame_bytes
RESERVE = 30  # frames in 20 ms


@pytest.fixture(scope="module")
def packets(music):
    payload = rtvq.Encoder(FMT, "fast").encode(music(6000 * 32, 1))
    return np.frombuffer(payload, np.uint8).reshape(-1, SIZE)


def receiver():
    loop = Loop(FMT, None)
    return loop, loop.add_inbox(0.02)


def play(loop, frames, block=64):
    return drive(loop, np.zeros(32 * frames), block)


def test_the_outbox_has_every_packet_even_those_that_the_link_drops(music):
    pcm, loop = music(6400, 1), Loop(FMT, loss=50)
    outbox = loop.add_outbox()
    drive(loop, pcm, 100)
    assert outbox.take() == rtvq.Encoder(FMT).encode(pcm)
    assert outbox.take() == b""


def test_a_stalled_reader_changes_no_sound_and_later_packets_keep_their_place(
    music, through_codec, monkeypatch
):
    monkeypatch.setattr(loop_module, "QUEUE", 256 / 1500)
    pcm, loop = music(500 * 32, 1), Loop(FMT)
    outbox = loop.add_outbox()
    played, taken = [], b""
    for part in np.split(pcm, [400 * 32]):
        played.append(drive(loop, part, 64))
        taken += outbox.take()
    silent, expected = loop.statistics().overflowed_frames, rtvq.Encoder(FMT).encode(pcm)
    assert np.array_equal(np.concatenate(played), through_codec(FMT, pcm))
    assert 144 <= silent < 160
    assert (
        taken == expected[: 256 * SIZE] + bytes(silent * SIZE) + expected[(256 + silent) * SIZE :]
    )


def test_fed_packets_are_decoded_and_lost_ones_concealed(packets):
    (loop, inbox), decoder = receiver(), rtvq.Decoder(FMT)
    assert not play(loop, 10).any()
    for first, end, fate in ((0, 50, ARRIVED), (50, 53, LOST), (53, 100, ARRIVED)):
        inbox.put(packets[first:end], fate)
    inbox.end()
    expected = decoder.decode(packets[:50]), decoder.conceal(3), decoder.decode(packets[53:100])
    assert np.array_equal(play(loop, 100), np.concatenate(expected))
    assert not play(loop, 10).any()
    assert (loop.statistics().lost_frames, loop.statistics().underruns) == (3, 0)


def test_running_dry_fades_out_and_waits_for_a_full_reserve(packets):
    loop, inbox = receiver()
    inbox.put(packets[:100], ARRIVED)
    assert not play(loop, 200)[-64:].any()
    inbox.put(packets[100:110], ARRIVED)
    play(loop, 20)
    assert (loop.statistics().underruns, loop.statistics().buffered_frames) == (1, 10)


@pytest.mark.parametrize("block", [64, 2048])
def test_a_steady_sender_is_played_whole(packets, block):
    loop, inbox = receiver()
    for at in range(0, 4096, block // 32):
        inbox.put(packets[at : at + block // 32], ARRIVED)
        play(loop, block // 32, block)
    figures = loop.statistics()
    assert (figures.underruns, figures.skipped_frames, figures.lost_frames) == (0, 0, 0)
    assert figures.buffered_frames <= RESERVE + block // 32


@pytest.mark.parametrize(("backlog", "sent"), [(1500, 50), (0, 51)], ids=["stall", "fast clock"])
def test_a_live_sender_leaves_no_lasting_delay(packets, backlog, sent):
    loop, inbox = receiver()
    inbox.put(packets[:backlog], ARRIVED)
    for _ in range(300):
        inbox.put(packets[:sent], ARRIVED)
        play(loop, 50)
    assert loop.statistics().skipped_frames > 0
    assert loop.statistics().buffered_frames < 4 * RESERVE


@pytest.mark.parametrize("sent", [100, 6000], ids=["a download", "a file"])
def test_a_source_that_is_faster_than_the_sound_loses_nothing(packets, monkeypatch, sent):
    monkeypatch.setattr(loop_module, "QUEUE", 1.0)
    (loop, inbox), done, played = receiver(), 0, []
    for _ in range(120):
        done += inbox.put(packets[done : done + sent], ARRIVED)
        if done == len(packets):
            inbox.end()
        played.append(play(loop, 50))
    assert np.array_equal(np.concatenate(played), rtvq.Decoder(FMT).decode(packets))


def test_the_recorder_stops_at_its_limit(packets, tmp_path):
    waiting = [packets[:100].tobytes()]
    with open(tmp_path / "take.rtvq", "wb") as stream:
        recorder = Recorder(stream, FMT, lambda: waiting.pop() if waiting else b"", limit=1000)
        assert recorder.finish()
    pcm, _ = rtvq.read(tmp_path / "take.rtvq")
    assert np.array_equal(pcm, rtvq.Decoder(FMT).decode(packets[:100])[:1000])


def test_the_recorder_reports_a_full_disk():
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    recorder = Recorder(Full(), FMT, bytes)
    assert recorder.finish()
    assert recorder.error.errno == errno.ENOSPC


def test_the_recorder_reports_a_stalled_disk_and_does_not_wait_for_ever(monkeypatch):
    class Stalled(io.BytesIO):
        def write(self, _):
            released.wait()

    monkeypatch.setattr(recorder_module, "STALL", 0.02)
    released = threading.Event()
    recorder = Recorder(contextlib.nullcontext(Stalled()), FMT, bytes)
    assert not recorder.finish()
    assert recorder.stalled
    released.set()
