"""The callback, called as a device would call it."""

import math
import tracemalloc

import numpy as np
import pytest

import rtvq
from rtvq.stream.drivers.files import drive, stream
from rtvq.stream.statistics import read_statistics
from tests.stream.loops import make_loop, player

MONO, STEREO = rtvq.Format(48_000, 1), rtvq.Format(48_000, 2)


def streamed(loop, pcm, block=64, pieces=3):
    return np.concatenate([pcm[:0], *stream(loop, np.array_split(pcm, pieces), block)])


@pytest.mark.parametrize("block", [1, 7, 31, 32, 33, 48, 64, 441, 512, 513, 4096, 100_000])
@pytest.mark.parametrize("length", [0, 1, 31, 32, 5003])
def test_any_block_gives_the_samples_of_the_library(music, through_codec, block, length):
    pcm = music(length)
    assert np.array_equal(streamed(make_loop(STEREO), pcm, block), through_codec(STEREO, pcm))


@pytest.mark.parametrize(
    ("rate", "channels", "size"), [(8000, 1, 4), (44100, 3, 25), (192000, 64, 1536)]
)
def test_any_format_gives_the_samples_of_the_library(music, through_codec, rate, channels, size):
    fmt, pcm = rtvq.Format.with_frame_bytes(rate, channels, size), music(1500, channels)
    assert np.array_equal(streamed(make_loop(fmt), pcm, 1001), through_codec(fmt, pcm))


@pytest.mark.parametrize("block", [1, 16, 24, 32, 48, 64, 441, 480, 2048])
def test_the_delay_is_the_least_that_the_block_allows(music, through_codec, block):
    pcm, loop = music(8192 // block * block), make_loop(STEREO)
    played, delay = drive(loop, pcm, block), 32 - math.gcd(block, 32)
    assert read_statistics(loop).delay == delay
    assert not played[:delay].any()
    assert np.array_equal(played[delay:], through_codec(STEREO, pcm)[: len(pcm) - delay])


def test_the_delay_stays_under_a_frame_whatever_the_blocks(music, through_codec):
    sizes = [64, 64, 16, 8, 64, 3, *np.random.default_rng(0).integers(1, 700, 200)]
    pcm, loop = music(sum(sizes)), make_loop(STEREO)
    blocks = np.split(pcm, np.cumsum(sizes)[:-1])
    played = np.concatenate([drive(loop, block, len(block)) for block in blocks])
    settled = sum(sizes[:6]) + 32
    assert read_statistics(loop).delay == 31
    assert np.array_equal(played[settled:], through_codec(STEREO, pcm)[settled - 31 : -31])


def test_each_choice_of_what_to_hear(music, through_codec):
    pcm = music(9600, 1)
    heard = {
        choice: streamed(make_loop(MONO, listen=choice), pcm)
        for choice in ("original", "error", "residual")
    }
    assert np.array_equal(heard["original"], pcm)
    assert np.array_equal(heard["error"], pcm - through_codec(MONO, pcm))
    assert 0 < heard["residual"][4800:].std() < pcm.std() / 3
    assert np.array_equal(
        streamed(make_loop(MONO, listen="residual"), pcm, 1000), heard["residual"]
    )


def test_the_residual_lines_up_with_the_input():
    pcm = np.zeros((2048, 2), np.float32)
    pcm[1000:1024, 0] = 0.3
    sounding = (
        np.abs(streamed(make_loop(STEREO, listen="residual"), pcm, 512)).max(axis=1).nonzero()[0]
    )
    assert (sounding[0] // 32, sounding[-1] // 32) == (31, 31)


def test_switching_makes_no_click():
    tone, loop = np.full((4800, 1), 0.5, np.float32), make_loop(MONO)
    drive(loop, tone, 64)
    played = [drive(loop, tone, 64)]
    for choice in ("error", "original", "residual", "decoded"):
        loop.listen = choice
        played.append(drive(loop, tone, 64))
    assert abs(played[1][-1]) < 0.05 < 0.45 < played[2][-1]
    assert np.abs(np.diff(np.concatenate(played), axis=0)).max() < 0.05


def test_loss_drops_that_share_of_packets_at_any_block_size(music, through_codec):
    pcm, loop = music(64_000, 1), make_loop(MONO, loss=10)
    played = streamed(loop, pcm, 512)
    assert 160 < read_statistics(loop).lost_frames < 240
    assert not np.array_equal(played, through_codec(MONO, pcm))
    assert np.array_equal(played, streamed(make_loop(MONO, loss=10), pcm, 7))
    assert not streamed(make_loop(MONO, loss=100), pcm).any()


@pytest.mark.parametrize("listen", ["decoded", "original", "residual", "error"])
def test_bad_samples_are_cleaned_and_counted(music, listen):
    pcm, loop = music(3200, 1), make_loop(MONO, listen=listen)
    pcm[100:103, 0] = np.nan, -np.inf, 1e30
    assert np.abs(streamed(loop, pcm)).max() < 16
    assert read_statistics(loop).cleaned_samples == 3
    assert math.isfinite(read_statistics(loop).snr_db)


def test_the_meters_follow_the_signal(music, snr):
    pcm, loop = music(48_000), make_loop(STEREO)
    drive(loop, np.zeros((64, 2)), 64)
    assert (read_statistics(loop).heard_input, read_statistics(loop).snr_db) == (False, None)
    played = drive(loop, pcm, 64)
    figures = read_statistics(loop)
    assert figures.heard_input
    assert figures.snr_db == pytest.approx(snr(pcm[24_000:], played[24_000:]), abs=2)
    assert figures.input_db == pytest.approx(20 * np.log10(np.abs(pcm[-4800:]).max()), abs=2)
    drive(loop, np.zeros((96_000, 2)), 64)
    assert read_statistics(loop).input_db < -50


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: make_loop(MONO, listen="wet"), "listen must be"),
        (lambda: make_loop(MONO, loss=101), "0 to 100"),
        (lambda: make_loop(MONO, loss=math.nan), "0 to 100"),
        (lambda: player(MONO, buffer=0), "buffer"),
        (lambda: drive(make_loop(MONO), np.zeros(8), 0), "block"),
        (lambda: drive(make_loop(STEREO), np.zeros(8), 8), "shape"),
    ],
)
def test_mistakes_are_named(mistake, cause):
    with pytest.raises(rtvq.RtvqError, match=cause):
        mistake()


def test_memory_does_not_grow_with_the_length():
    loop, piece = make_loop(MONO, "fast"), np.zeros((10_000, 1), np.float32)
    streamed(make_loop(MONO), piece)
    tracemalloc.start()
    length = sum(map(len, stream(loop, [piece] * 300, 441)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert length == 3_000_000
    assert peak < 30 * piece.nbytes
