"""Format, Encoder and Decoder as a program sees them."""

import copy
import signal
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rtvq

STEREO = rtvq.Format(sample_rate=48_000, channels=2, bitrate=192_000)


def encoded(pcm, fmt=STEREO):
    encoder = rtvq.Encoder(fmt)
    return encoder.encode(pcm) + encoder.flush()


def test_the_bit_rate_is_rounded_down_to_whole_bytes():
    assert (STEREO.frame_samples, STEREO.frame_bytes, STEREO.bitrate) == (32, 16, 192_000)
    assert rtvq.Format(48_000, 2, 203_999) == STEREO
    assert rtvq.Format(44_100, 1, 100_000).bitrate == 9 * 8 * 44_100 / 32
    assert rtvq.Format(96_000, 3).bitrate == 3 * 3 * 96_000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((7_999,), "7999"),
        ((48_000.5,), "48000.5"),
        ((48_000, 0), "channels"),
        ((48_000, 65), "65"),
        ((48_000, 2, 95_999), "96 to 576 kbit/s"),
        ((48_000, 1, 300_000), "300 kbit/s"),
        ((48_000, 1, float("nan")), "nan"),
        ((48_000, 1, "96000"), "must be a number"),
    ],
)
def test_a_bad_format_names_the_cause(arguments, cause):
    with pytest.raises(rtvq.RtvqError, match=cause):
        rtvq.Format(*arguments)


def test_a_format_goes_to_bytes_and_back():
    fmt = rtvq.Format(22_050, 3, 111_111)
    data = fmt.to_bytes()
    assert rtvq.Format.from_bytes(data) == fmt
    with pytest.raises(rtvq.RtvqError, match="version 2"):
        rtvq.Format.from_bytes(data[:4] + b"\2" + data[5:])
    with pytest.raises(rtvq.RtvqError, match="damaged"):
        rtvq.Format.from_bytes(data[:-9] + data[-8:])


@pytest.mark.parametrize(("channels", "kbps"), [(1, 48), (2, 96), (2, 288), (3, 148)])
def test_both_ends_have_the_same_state_after_every_frame(band, channels, kbps):
    pcm = np.stack([band, 0.7 * band + 0.02 * band[::-1], band[::-1]], axis=1)[:19_200, :channels]
    pcm[9_000:10_000, 0] = 0
    fmt = rtvq.Format(48_000, channels, 1000 * kbps * channels)
    encoder, decoder = rtvq.Encoder(fmt), rtvq.Decoder(fmt)
    for frame in pcm.reshape(-1, 32, channels):
        decoder.decode(encoder.encode(frame))
        ours, theirs = encoder._state.sources["shared"], decoder._state.outputs["shared"]
        assert (ours[:channels] == theirs[:channels]).all()
    assert ours[0]["predictor"]["cepstrum"].any()


@settings(max_examples=25)
@given(st.lists(st.integers(0, 3_000), max_size=12))
def test_the_bytes_do_not_depend_on_how_the_input_is_cut(music, cuts):
    pcm, encoder = music(3_001), rtvq.Encoder(STEREO)
    payload = b"".join(map(encoder.encode, np.split(pcm, sorted(cuts))))
    assert len(payload) == 93 * 16
    assert payload + encoder.flush() == encoded(pcm)
    assert encoder.flush() == b""


def test_the_samples_do_not_depend_on_how_the_payload_is_cut(music):
    payload, decoder = encoded(music(3_200)), rtvq.Decoder(STEREO)
    parts = [decoder.decode(payload[a:b]) for a, b in ((0, 16), (16, 16), (16, 160), (160, 1600))]
    whole = rtvq.Decoder(STEREO).decode(payload)
    assert (whole.dtype, whole.shape) == (np.float32, (3_200, 2))
    assert np.array_equal(np.concatenate(parts), whole)


def test_there_is_no_look_ahead(music):
    pcm = music(3_200)
    changed = np.concatenate([pcm[:1_600], -pcm[1_600:]])
    assert encoded(pcm)[:800] == encoded(changed)[:800]
    assert encoded(pcm)[800:816] != encoded(changed)[800:816]


def test_any_type_and_layout_of_the_same_samples_gives_the_same_bytes(music):
    whole = np.round(music(70_000) * 32_768).astype(np.int16)
    floats = whole / np.float32(32_768)
    unaligned = np.frombuffer(b"\0" + floats.tobytes(), np.float32, offset=1).reshape(-1, 2)
    forms = [whole, whole.astype(">i2"), floats.astype(np.float64), floats.astype(">f4")]
    forms += [np.asfortranarray(floats), np.repeat(floats, 2, axis=0)[::2], unaligned]
    assert {encoded(form) for form in forms} == {encoded(floats)}
    mono = rtvq.Format()
    assert encoded(floats[:, 0], mono) == encoded(floats[:, :1].tolist(), mono)


@pytest.mark.parametrize(
    ("pcm", "cause"),
    [
        (np.zeros(64), r"\(samples, 2\), not \(64,\)"),
        (np.zeros((2, 64)), "transpose"),
        (np.zeros((64, 2, 1)), "shape"),
        (np.zeros((64, 2), np.int64), "int64"),
        (np.zeros((64, 2), complex), "complex"),
        (b"\0" * 64, "sample format"),
        (0.5, "shape"),
    ],
)
def test_bad_samples_are_refused_with_the_cause(pcm, cause):
    with pytest.raises(rtvq.RtvqError, match=cause):
        rtvq.Encoder(STEREO).encode(pcm)


def test_a_bad_last_sample_is_counted_once():
    encoder = rtvq.Encoder(rtvq.Format())
    assert len(encoder.encode([0, np.nan, np.inf]) + encoder.flush()) == 12
    assert encoder.cleaned_samples == 2


def test_other_mistakes_are_refused_with_the_cause():
    with pytest.raises(rtvq.RtvqError, match="fast, default, best"):
        rtvq.Encoder(STEREO, "slow")
    with pytest.raises(rtvq.RtvqError, match="-1"):
        rtvq.Decoder(STEREO).conceal(-1)
    with pytest.raises(rtvq.RtvqError, match=r"not 1\.5"):
        rtvq.Decoder(STEREO).conceal(1.5)
    assert len(rtvq.Decoder(STEREO).conceal(np.array(2))) == 64
    for payload in ("text", np.zeros(16, np.float32), 16):
        with pytest.raises(rtvq.RtvqError, match="must be bytes"):
            rtvq.Decoder(STEREO).decode(payload)


def test_a_ragged_payload_leaves_the_state_untouched(music):
    payload, decoder = encoded(music(640)), rtvq.Decoder(STEREO)
    first = decoder.decode(payload[:160])
    with pytest.raises(rtvq.RtvqError, match="whole frames of 16 bytes, not 17"):
        decoder.decode(payload[160:177])
    rest = decoder.decode(bytearray(payload[160:]))
    assert np.array_equal(np.concatenate([first, rest]), rtvq.Decoder(STEREO).decode(payload))


def test_threads_that_share_an_encoder_take_turns(music):
    block, encoder, sizes = music(1_000), rtvq.Encoder(STEREO), []

    def work():
        sizes.extend([len(encoder.encode(block)) for _ in range(40)])

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    serial = rtvq.Encoder(STEREO)
    assert sum(sizes) == len(serial.encode(np.tile(block, (160, 1))))
    assert encoder.encode(block) == serial.encode(block)


def test_whole_frames_of_any_layout_give_the_same_bytes_and_wait_their_turn(music):
    """Plain float32 takes a shorter way than float64."""
    pcm = music(320)
    unaligned = np.frombuffer(b"\0" + pcm.tobytes(), np.float32, offset=1).reshape(-1, 2)
    forms = [pcm, pcm.astype(">f4"), np.asfortranarray(pcm), np.repeat(pcm, 2, axis=0)[::2]]
    expected = encoded(pcm.astype(np.float64))
    assert {encoded(form) for form in (*forms, unaligned)} == {expected}
    assert encoded(pcm[:, 0].copy(), rtvq.Format()) == encoded(pcm[:, 0].tolist(), rtvq.Format())
    encoder = rtvq.Encoder(STEREO)
    start = encoder.encode(pcm[:5])
    for end in (copy.copy(encoder), encoder):
        assert start + b"".join(map(end.encode, np.split(pcm[5:], [64, 91]))) == expected
    for wrong in (pcm.ravel(), pcm[:, :1].copy(), pcm[:, :, None], np.array(0, np.float32)):
        with pytest.raises(rtvq.RtvqError, match="shape"):
            encoder.encode(wrong)


def test_short_calls_keep_nothing(music):
    pcm, encoder, decoder = music(32), rtvq.Encoder(STEREO), rtvq.Decoder(STEREO)
    shared = pcm, pcm.dtype, None, True

    def work():
        for _ in range(5_000):
            decoder.decode(encoder.encode(pcm))
            encoder.encode(pcm.astype(np.float64))
        return [sys.getrefcount(thing) for thing in shared], tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    (counts, size), (later_counts, later_size) = work(), work()
    tracemalloc.stop()
    assert later_counts == pytest.approx(counts, abs=500)
    assert later_size < size + 20_000


def test_ctrl_c_ends_a_wait_for_another_threads_call(music):
    encoder, main = rtvq.Encoder(STEREO), threading.main_thread().ident
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with encoder._lock, pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGINT)).start()
        encoder.encode(music(32))
    signal.signal(signal.SIGINT, before)
    assert encoder.encode(music(32)) == encoded(music(32))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_carries_on_by_itself(music, duplicate):
    pcm, encoder, decoder = music(6_400), rtvq.Encoder(STEREO), rtvq.Decoder(STEREO)
    start = encoder.encode(pcm[:1_001])
    heard = decoder.decode(start)
    encoders, decoders = [encoder, duplicate(encoder)], [decoder, duplicate(decoder)]
    del encoder, decoder
    while encoders:  # the original goes first, and is freed
        rest = encoders.pop(0).encode(pcm[1_001:])
        assert start + rest == encoded(pcm)
        whole = np.concatenate([heard, decoders.pop(0).decode(rest)])
        assert np.array_equal(whole, rtvq.Decoder(STEREO).decode(start + rest))


@pytest.mark.parametrize(("old", "new"), [("default", "fast"), ("fast", "best")])
def test_the_effort_can_be_set(band, snr, old, new):
    fmt = rtvq.Format(bitrate=96_000)
    encoder = rtvq.Encoder(fmt, old)
    encoder.effort = new
    expected = rtvq.Encoder(fmt, new).encode(band)
    assert (encoder.effort, encoder.encode(band)) == (new, expected)

    encoder = rtvq.Encoder(fmt, old)
    payload = encoder.encode(band[:9_632])
    encoder.effort = new
    with pytest.raises(rtvq.RtvqError, match="slow"):
        encoder.effort = "slow"
    payload += encoder.encode(band[9_632:])
    changed, steady = (rtvq.Decoder(fmt).decode(p)[9_632:, 0] for p in (payload, expected))
    assert snr(band[9_632:], changed) == pytest.approx(snr(band[9_632:], steady), abs=0.4)
