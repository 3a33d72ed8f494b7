"""Lost, late and damaged packets."""

import numpy as np
import pytest

import rtvq

N = np.arange(72_000)
PACKET = np.arange(len(N) // 32) // 2
LOSSES = {
    "one": PACKET == 300,
    "every 20th": (PACKET % 20 == 19) & (PACKET > 100),
    "4 in 16": (PACKET % 16 > 11) & (PACKET > 100),
    "a second": (PACKET > 200) & (PACKET <= 950),
}
THREE_DB = 10 ** (3 / 20)
CLICK = 0.3  # of the level


def sine(hertz, level, channels):
    return level * np.sin(2 * np.pi * hertz * N[:, None] / 48_000 + np.arange(channels))


def worst_click(pcm, hertz):
    """What two samples of a sine do not foretell of the next. A cut gives about its level."""
    return np.abs(pcm[2:] - 2 * np.cos(2 * np.pi * hertz / 48_000) * pcm[1:-1] + pcm[:-2]).max()


@pytest.mark.parametrize("kbps", [48, 144, 288])
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("hertz", [40, 220, 550, 1_700, 5_000])
def test_sines_never_click_or_overshoot(send, kbps, channels, hertz):
    for level in (1.0, 0.1, 0.003):
        sent = send(sine(hertz, level, channels), kbps)
        outputs = [sent.decode(lost)[4_800:] for lost in LOSSES.values()]
        outputs += [sent.decode(start=start) for start in (611, 612, 1_000)]
        for out in outputs:
            assert np.abs(out).max() < level * THREE_DB
            assert worst_click(out, hertz) < level * CLICK
        cut = sent.pcm * np.repeat(~LOSSES["every 20th"], 32)[:, None]
        assert worst_click(cut, hertz) > 3 * level * CLICK


@pytest.mark.parametrize("hertz", [220, 550, 1_700, 5_000])
def test_a_lost_packet_continues_the_waveform(send, snr, hertz):
    sent = send(sine(hertz, 0.5, 1))
    out = sent.decode(PACKET % 100 == 99)
    gaps = [slice(64 * packet, 64 * packet + 64) for packet in range(99, PACKET[-1], 100)]
    results = [snr(sent.pcm[gap], out[gap]) for gap in gaps]
    assert np.median(results) > 15
    assert min(results) > 3


def test_a_lost_20_ms_carries_on(send, snr):
    """A note keeps its waveform. A close chord keeps its level, and most of its waveform."""
    note = sum(sine(220 * partial, 0.3 / partial, 2) for partial in range(1, 6))
    chord = sum(sine(hertz, 0.2, 2) for hertz in (196, 247, 294, 1_175))
    chord_results = []
    for gap in (20, 30, 40, 50, 60):
        lost, third_quarter = gap == PACKET // 15, slice(960 * gap + 480, 960 * gap + 720)
        assert snr(note[third_quarter], send(note).decode(lost)[third_quarter]) > 15
        guess = send(chord).decode(lost)[third_quarter]
        assert 1 / THREE_DB < guess.std() / chord[third_quarter].std() < THREE_DB
        chord_results.append(snr(chord[third_quarter], guess))
    assert np.median(chord_results) > 10


def test_a_long_gap_fades_to_silence_and_heals(send, snr):
    sent = send(sine(440, 0.5, 2))
    out = sent.decode(LOSSES["a second"])
    assert not out[201 * 64 + 48 * 32 : 951 * 64].any()
    assert snr(sent.decode()[-2_000:], out[-2_000:]) > 30


@pytest.mark.parametrize("kbps", [48, 144, 288])
def test_a_late_join_agrees_after_250_ms(send, band, snr, kbps):
    tone = 0.3 * np.sin(0.05 * np.arange(len(band)))
    for pcm in (np.stack([band, 0.5 * band + 0.2 * band[::-1]], axis=1), tone):
        sent = send(pcm, kbps)
        whole = sent.decode()
        for start in (333, 1_000, 1_717):
            window = slice(12_000, 14_400)
            assert snr(whole[32 * start :][window], sent.decode(start=start)[window]) > 40


def test_a_pairs_second_channel_waits_for_the_first(send):
    sent = send(sine(5_000, 0.5, 2), 288)
    anchors = np.flatnonzero(sent.frames[:, 0] & 7 == 0)
    for start in range(600, 660):
        wait = anchors[anchors >= start][0] - start
        out = rtvq.Decoder(sent.format).decode(sent.frames[start : start + 60])
        assert not out[: 32 * wait].any()
        assert out[-32:].any(axis=0).all()


def test_anchors_come_at_least_every_29_frames(send, band):
    anchors = np.flatnonzero(send(band).frames[:, 0] & 7 == 0)
    assert anchors[0] == 0
    assert np.diff(anchors).max() == 29


@pytest.mark.parametrize("channels", [1, 2, 5])
def test_zero_bytes_are_silence(send, music, channels):
    sent = send(music(3_200, channels))
    decoder = rtvq.Decoder(sent.format)
    assert decoder.decode(sent.frames).any()
    assert not decoder.decode(bytes(10 * sent.format.frame_bytes)).any()


@pytest.mark.parametrize("kbps", [48, 144, 288])
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("fill", ["ones", "random"])
def test_garbage_is_bounded_and_heals(send, music, snr, kbps, channels, fill):
    sent = send(music(48_000, channels), kbps)
    garbage = np.random.default_rng(0).integers(0, 256, sent.frames.shape, np.uint8)
    decoder = rtvq.Decoder(sent.format)
    out = decoder.decode(garbage | 255 if fill == "ones" else garbage)
    assert np.abs(np.concatenate([out, decoder.conceal(3)])).max() <= 4.25
    assert snr(sent.decode()[24_000:], decoder.decode(sent.frames)[24_000:]) > 40
