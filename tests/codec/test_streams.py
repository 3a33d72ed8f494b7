"""Changing the rate, kinds of samples, and starting again, copying and pickling in mid-stream."""

import copy
import pickle
import zlib

import numpy as np
import pytest

import rtvq
from rtvq.codec import snapshot

STEREO = rtvq.Format(48_000, 2)


def at_rates(pcm, sizes, frames):
    """Each stretch of so many frames at the next of these sizes, set at both ends."""
    fmt = rtvq.Format(48_000, pcm.shape[1])
    encoder, decoder, parts = rtvq.Encoder(fmt), rtvq.Decoder(fmt), []
    for number, block in enumerate(pcm.reshape(-1, 32 * frames, fmt.channels)):
        size = sizes[number % len(sizes)] * fmt.channels
        encoder.bitrate = 12_000 * size
        packet = encoder.encode(block)
        assert len(packet) == size * frames
        decoder.frame_bytes = len(packet) // frames
        parts.append(decoder.decode(packet))
    assert decoder.format == encoder.format != fmt
    return np.concatenate(parts)


@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize("frames", [1, 7, 150])
@pytest.mark.parametrize("sizes", [(4, 24), (24, 8), (9, 11, 22, 16)])
def test_a_change_of_rate_is_no_noisier_than_the_lowest_rate(music, snr, sizes, frames, channels):
    pcm = music(32 * 1_050, channels)
    steady, changing = (at_rates(pcm, each, frames)[3_200:] for each in ([min(sizes)], sizes))
    pcm = pcm[3_200:]
    assert snr(pcm, changing) > snr(pcm, steady)
    assert np.abs(changing - pcm).max() < 2 * np.abs(steady - pcm).max()


@pytest.mark.parametrize("hertz", [5_000, 10_000])
@pytest.mark.parametrize(("effort", "kbps"), [("fast", 96), ("fast", 144), ("default", 240)])
def test_a_treble_tone_is_not_upset_when_its_balance_begins(hertz, effort, kbps):
    tone = 0.9 * np.cos(2 * np.pi * hertz / 48_000 * np.arange(19_200))
    fmt = rtvq.Format(bitrate=1000 * kbps)
    encoder, decoder = rtvq.Encoder(fmt, effort), rtvq.Decoder(fmt)
    decoder.decode(encoder.encode(tone[:9_600]))
    encoder.effort = "default"
    encoder.bitrate = decoder.bitrate = 1000 * min(kbps, 144)
    heard = decoder.decode(encoder.encode(tone[9_600:]))[:, 0]
    assert np.abs(heard - tone[9_600:]).max() < 0.03


@pytest.mark.parametrize("coder", [rtvq.Encoder, rtvq.Decoder])
@pytest.mark.parametrize(
    ("name", "value"),
    [("bitrate", 1_000), ("bitrate", None), ("frame_bytes", 49), ("frame_bytes", 20.5)],
)
def test_a_wrong_rate_changes_nothing(coder, name, value):
    end = coder(STEREO)
    with pytest.raises(rtvq.RtvqError, match=r"bit rate|size of a frame"):
        setattr(end, name, value)
    assert end.format == STEREO


def test_integers_and_raw_bytes_encode_as_their_floats_do(music):
    whole = np.rint(music(1_000) * 2**15).astype(np.int16)
    wide = whole.astype("<i4") << 16
    floats = (whole / 2**15).astype(np.float32)
    packed = wide.view(np.uint8).reshape(-1, 4)[:, 1:].tobytes()
    ways = [(wide,), (wide.astype(">i4"),), (whole.tobytes(), "int16"), (packed, "int24")]
    ways += [(bytearray(wide), np.int32), (memoryview(b"." + floats.tobytes())[1:], "float32")]
    expected = rtvq.Encoder(STEREO).encode(floats)
    assert [rtvq.Encoder(STEREO).encode(*way) for way in ways] == [expected] * len(ways)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((bytes(128),), "need their sample format"),
        ((bytes(130), "int16"), "not whole samples"),
        ((bytes(128), "uint8"), "must be one of int16"),
        ((np.zeros((32, 2)), "float32"), "must be bytes"),
    ],
)
def test_raw_bytes_are_never_guessed_at(arguments, cause):
    with pytest.raises(rtvq.RtvqError, match=cause):
        rtvq.Encoder(STEREO).encode(*arguments)


@pytest.mark.parametrize(("dtype", "scale"), [("f4", None), ("i2", 2**15), ("i4", 2**31)])
def test_output_is_rounded_saturated_and_put_where_it_is_wanted(music, dtype, scale):
    payload, plain = rtvq.Encoder(STEREO).encode(3 * music(2_000)[-640:]), rtvq.Decoder(STEREO)
    expected = np.concatenate([plain.decode(payload), plain.conceal(2)]).astype(np.float64)
    assert expected.max() > 1
    if scale:
        expected = np.rint(expected * scale).clip(-scale, scale - 1)
    decoder = rtvq.Decoder(STEREO)
    made = np.concatenate([decoder.decode(payload, dtype=dtype), decoder.conceal(2, dtype=dtype)])
    assert made.dtype == dtype and np.array_equal(made, expected)
    for out in (np.zeros((704, 2), dtype), np.zeros((2, 704), dtype).T):
        decoder.reset()
        assert decoder.decode(payload, out=(part := out[:640])) is part
        decoder.conceal(2, out=out[640:])
        assert np.array_equal(out, expected)


@pytest.mark.parametrize(
    "wrong",
    [
        {"out": np.zeros((31, 2), "f4")},
        {"out": np.zeros(64, "f4")},
        {"out": np.zeros((32, 2))},
        {"out": np.broadcast_to(np.float32(0), (32, 2))},
        {"out": bytearray(256)},
        {"out": np.zeros((32, 2), "f4"), "dtype": "i2"},
        {"dtype": "nothing"},
    ],
)
def test_a_wrong_output_loses_no_frame(music, wrong):
    frame, decoder = rtvq.Encoder(STEREO).encode(music(32)), rtvq.Decoder(STEREO)
    with pytest.raises(rtvq.RtvqError):
        decoder.decode(frame, **wrong)
    assert np.array_equal(decoder.decode(frame), rtvq.Decoder(STEREO).decode(frame))


def test_reset_forgets_the_stream_and_keeps_the_settings(music):
    encoder = rtvq.Encoder(STEREO, "fast")
    encoder.bitrate = 192_000
    encoder.encode(np.full((1_001, 2), np.nan))
    encoder.reset()
    fresh = rtvq.Encoder(rtvq.Format(48_000, 2, 192_000), "fast")
    assert (encoder.encode(music(999)), encoder.cleaned_samples) == (fresh.encode(music(999)), 0)


@pytest.mark.parametrize("twin_of", [copy.copy, lambda end: pickle.loads(pickle.dumps(end))])
@pytest.mark.parametrize(("channels", "effort"), [(1, "fast"), (2, "default"), (5, "best")])
@pytest.mark.parametrize(("cut", "lost"), [(0, 0), (1_001, 0), (2_048, 2), (3_000, 60)])
def test_a_twin_carries_on_exactly(music, twin_of, channels, effort, cut, lost):
    pcm, fmt = music(6_000, channels), rtvq.Format(44_100, channels)
    pcm[990:999], pcm[1_500:2_040] = np.inf, 0
    encoder, decoder = rtvq.Encoder(fmt, effort), rtvq.Decoder(fmt)
    encoder.frame_bytes = decoder.frame_bytes = 7 * channels
    decoder.decode(encoder.encode(pcm[:cut]))
    decoder.conceal(lost)
    results = []
    for sender, receiver in ((twin_of(encoder), twin_of(decoder)), (encoder, decoder)):
        payload = sender.encode(pcm[cut:]) + sender.flush()
        heard = receiver.conceal().tobytes() + receiver.decode(payload).tobytes()
        results.append((payload, heard, sender.cleaned_samples, sender.effort))
    assert results[0] == results[1]


@pytest.mark.parametrize("effort", ["fast", "default", "best"])
def test_an_encoder_can_be_pickled_at_every_rate(music, effort):
    pcm = music(640)
    for size in range(8, 49, 2):
        encoder = rtvq.Encoder(rtvq.Format.with_frame_bytes(48_000, 2, size), effort)
        encoder.encode(pcm)
        assert pickle.loads(pickle.dumps(encoder)).encode(pcm) == encoder.encode(pcm)


class Counting(rtvq.Encoder):
    def encode(self, pcm):
        self.calls += 1
        return super().encode(pcm)


def test_a_subclass_keeps_its_public_attributes(music):
    encoder = Counting(STEREO)
    encoder.calls = 0
    encoder.encode(music(40))
    twin = pickle.loads(pickle.dumps(encoder))
    assert (twin.encode(music(64)), twin.calls) == (encoder.encode(music(64)), 2)


def restored(kind, saved):
    end = kind.__new__(kind)
    end.__setstate__(saved)
    return end


@pytest.mark.parametrize("kind", [rtvq.Encoder, rtvq.Decoder])
def test_every_field_of_a_saved_state_is_checked(kind):
    end = kind(STEREO)
    for name, values in snapshot._fields(end._state):
        if name in ("predictor.signs", "shaper.looks"):  # any bits will do
            continue
        before = values.copy()
        if values.dtype == bool:
            values.view(np.uint8)[...] = 2
        else:
            values[...] = np.nan if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        with pytest.raises(rtvq.RtvqError, match=name):
            pickle.loads(pickle.dumps(end))
        values[...] = before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda saved: {"state": saved["state"][:-9]}, "size"),
        (lambda saved: {"state": saved["state"][:-1] + b"?"}, "cannot be used"),
        (lambda saved: {"state": bytes(8) + saved["state"][8:]}, "another release"),
        (lambda saved: {"state": saved["state"][:8] + zlib.compress(bytes(10**7))}, "size"),
        (lambda saved: {"format": rtvq.Format().to_bytes()}, "size"),
        (lambda saved: {"waiting": bytes(256)}, "whole frame"),
        (lambda saved: {"effort": None}, "effort"),
    ],
)
def test_a_damaged_pickle_is_refused(change, cause):
    saved = rtvq.Encoder(STEREO).__getstate__()
    with pytest.raises(rtvq.RtvqError, match=cause):
        restored(rtvq.Encoder, saved | change(saved))


def test_the_short_format_needs_the_same_preset():
    shipped = rtvq.Preset.default()
    own = rtvq.Preset({**shipped, "prior": shipped["prior"] / 2})
    for fmt, preset in ((STEREO, None), (rtvq.Format(192_000, 64, 73_728_000, own), own)):
        short = fmt.to_bytes(short=True)
        assert len(short) == 11 and rtvq.Format.from_bytes(short, preset) == fmt
        for bit in range(88):
            with pytest.raises(rtvq.RtvqError, match="damaged"):
                rtvq.Format.from_bytes((int.from_bytes(short) ^ 1 << bit).to_bytes(11), preset)
    with pytest.raises(rtvq.RtvqError, match=f"preset is not {shipped.digest.hex()}"):
        rtvq.Format.from_bytes(short)
