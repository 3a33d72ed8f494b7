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
from rtvq.stream.drivers.files import drive
from rtvq.stream.drivers.simulated import Simulation
from rtvq.stream.recorder import Recorder
from rtvq.stream.stages import inbox as inbox_module
from rtvq.stream.stages.inbox import ARRIVED, LOST
from rtvq.stream.stages.outbox import Run
from rtvq.stream.statistics import read_statistics
from tests.stream.loops import make_loop, player

FMT = rtvq.Format(48_000, 1)
SIZE = FMT.frame_bytes
RESERVE = 30  # frames in 20 ms


@pytest.fixture(scope="module")
def packets(music):
    payload = rtvq.Encoder(FMT, "fast").encode(music(6000 * 32, 1))
    return np.frombuffer(payload, np.uint8).reshape(-1, SIZE)


def receiver():
    loop = player(FMT)
    return loop, loop.feeds[0].inbox


def play(loop, frames, block=64):
    return drive(loop, np.zeros(32 * frames), block)


def test_the_outbox_has_every_packet_even_those_that_the_link_drops(music):
    pcm, loop = music(6400, 1), make_loop(FMT, loss=50, outbox=True)
    outbox = loop.outbox
    drive(loop, pcm, 100)
    assert outbox.take() == rtvq.Encoder(FMT).encode(pcm)
    assert outbox.take() == b""


def test_a_stalled_reader_changes_no_sound_and_later_packets_keep_their_place(
    music, through_codec, monkeypatch
):
    monkeypatch.setattr(loop_module, "QUEUE", 256 / 1500)
    pcm, loop = music(500 * 32, 1), make_loop(FMT, outbox=True)
    outbox = loop.outbox
    played, taken = [], b""
    for part in np.split(pcm, [400 * 32]):
        played.append(drive(loop, part, 64))
        taken += outbox.take()
    silent, expected = read_statistics(loop).overflowed_frames, rtvq.Encoder(FMT).encode(pcm)
    assert np.array_equal(np.concatenate(played), through_codec(FMT, pcm))
    assert silent == 144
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
    assert (read_statistics(loop).lost_frames, read_statistics(loop).underruns) == (3, 0)


def test_running_dry_fades_out_and_waits_for_a_full_reserve(packets):
    loop, inbox = receiver()
    inbox.put(packets[:100], ARRIVED)
    assert not play(loop, 200)[-64:].any()
    inbox.put(packets[100:110], ARRIVED)
    play(loop, 20)
    assert (read_statistics(loop).underruns, read_statistics(loop).buffered_frames) == (1, 10)


@pytest.mark.parametrize("block", [64, 2048])
def test_a_steady_sender_is_played_whole(packets, block):
    loop, inbox = receiver()
    for at in range(0, 4096, block // 32):
        inbox.put(packets[at : at + block // 32], ARRIVED)
        play(loop, block // 32, block)
    figures = read_statistics(loop)
    assert (figures.underruns, figures.skipped_frames, figures.lost_frames) == (0, 0, 0)
    assert figures.buffered_frames <= RESERVE + block // 32


@pytest.mark.parametrize(
    ("backlog", "sent"), [(1500, 50), (45_000, 50), (0, 51)], ids=["stall", "30 s", "fast clock"]
)
def test_a_live_sender_leaves_no_lasting_delay(packets, backlog, sent):
    loop, inbox = receiver()
    inbox.put(np.resize(packets, (backlog, SIZE)), ARRIVED)
    for _ in range(300):
        inbox.put(packets[:sent], ARRIVED)
        play(loop, 50)
    assert read_statistics(loop).skipped_frames > 0
    assert read_statistics(loop).buffered_frames < 4 * RESERVE


def test_a_backlog_that_overfills_the_queue_is_dropped_too(packets, monkeypatch):
    monkeypatch.setattr(inbox_module, "CAPACITY", 1.0)
    (loop, inbox), waiting = receiver(), 0
    for step in range(400):
        waiting += 50 + 9_000 * (step == 60)
        waiting -= inbox.put(packets[:waiting], ARRIVED)
        play(loop, 50)
    assert (waiting, len(inbox) < 4 * RESERVE) == (0, True)


@pytest.mark.parametrize("sent", [100, 6000], ids=["a download", "a file"])
def test_a_source_that_is_faster_than_the_sound_loses_nothing(packets, monkeypatch, sent):
    monkeypatch.setattr(inbox_module, "CAPACITY", 1.0)
    (loop, inbox), done, played = receiver(), 0, []
    for _ in range(120):
        done += inbox.put(packets[done : done + sent], ARRIVED)
        if done == len(packets):
            inbox.end()
        played.append(play(loop, 50))
    assert np.array_equal(np.concatenate(played), rtvq.Decoder(FMT).decode(packets))


def test_the_recorder_stops_at_its_limit(packets, tmp_path):
    waiting = [[Run(0, 0, packets[:100].tobytes())]]
    with open(tmp_path / "take.rtvq", "wb") as stream:
        recorder = Recorder(stream, FMT, lambda: waiting.pop() if waiting else [], limit=1000)
        assert recorder.finish()
    pcm, _ = rtvq.read(tmp_path / "take.rtvq")
    assert np.array_equal(pcm, rtvq.Decoder(FMT).decode(packets[:100])[:1000])


def recorded(loop, path, runs):
    """The samples and the gaps of a recording that gets `runs`, and then what is left."""
    waiting = [runs]
    with open(path, "wb") as stream:
        recorder = Recorder(stream, FMT, lambda: waiting.pop() if waiting else loop.outbox.runs())
        assert recorder.finish(loop.samples // 32 + read_statistics(loop).missed_frames)
    with pytest.raises(rtvq.DamagedFileError, match="audio is lost") as caught:
        rtvq.read(path)
    assert recorder.lost == sum(map(len, caught.value.damage.gaps))
    return caught.value.pcm, caught.value.damage.gaps


def test_frames_that_a_recorder_drops_are_gaps_in_their_place(music, snr, tmp_path, monkeypatch):
    monkeypatch.setattr(loop_module, "QUEUE", 512 / 1500)
    pcm, loop = music(1_200 * 32, 1), make_loop(FMT, outbox=True)
    drive(loop, pcm[: 600 * 32], 64)
    first = loop.outbox.runs()
    drive(loop, pcm[600 * 32 :], 64)
    heard, gaps = recorded(loop, tmp_path / "take.rtvq", first + loop.outbox.runs())
    assert gaps == [range(512 * 32, 600 * 32), range(1_112 * 32, 1_200 * 32)]
    assert snr(pcm[1_000 * 32 : 1_100 * 32], heard[1_000 * 32 : 1_100 * 32]) > 20


def test_the_time_for_which_a_sender_was_stopped_is_a_gap(music, tmp_path):
    world = Simulation()
    loop = make_loop(FMT, outbox=True, clock=world.clock)
    device = world.add(loop, music(48_000, 1), phase=0.5)
    world.run(1)
    device.origin += 4
    world.run(5)
    heard, (gap,) = recorded(loop, tmp_path / "take.rtvq", loop.outbox.runs())
    assert (gap.start, len(gap), len(heard)) == pytest.approx((48_000, 192_000, 288_000), abs=32)


def test_the_recorder_reports_a_full_disk():
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    recorder = Recorder(Full(), FMT, list)
    assert recorder.finish()
    assert recorder.error.errno == errno.ENOSPC


def test_the_recorder_reports_a_stalled_disk_and_does_not_wait_for_ever(monkeypatch):
    class Stalled(io.BytesIO):
        def write(self, _):
            released.wait()

    monkeypatch.setattr(recorder_module, "STALL", 0.02)
    released = threading.Event()
    recorder = Recorder(contextlib.nullcontext(Stalled()), FMT, list)
    assert not recorder.finish()
    assert recorder.stalled
    released.set()
