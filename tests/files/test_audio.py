"""Audio files in and out, with no codec between them."""

import io
import os
import struct
import wave

import numpy as np
import pytest
import soundfile

from rtvq import RtvqError
from rtvq.files import audio_out
from rtvq.files.audio_in import read_audio
from rtvq.files.audio_out import write_audio
from rtvq.files.depth import Depth
from rtvq.files.wav import WavWriter

SAMPLES = np.arange(-3000, 3000, dtype="<i2").reshape(-1, 2)
FIELDS = struct.pack("<HIIHH", 2, 48_000, 192_000, 4, 16)
PCM_GUID = bytes.fromhex("0100000000001000800000aa00389b71")
PLAIN = b"\1\0" + FIELDS
EXTENSIBLE = b"\xfe\xff" + FIELDS + struct.pack("<HHI", 22, 16, 3) + PCM_GUID
LIST = b"LIST" + struct.pack("<I", 15) + b"INFOISFT\3\0\0\0ab\0\0"


def wav(fmt=PLAIN, before=b"", after=b"", data=SAMPLES.tobytes(), size=None):  # noqa: B008
    body = b"WAVEfmt " + struct.pack("<I", len(fmt)) + fmt + before
    body += b"data" + struct.pack("<I", len(data) if size is None else size)
    total = len(body + data + after) if size is None else min(len(body) + size, 2**32 - 1)
    return b"RIFF" + struct.pack("<I", total) + body + data + after


@pytest.fixture(params=["file", "pipe"])
def load(request, tmp_path):
    """Reads a small audio file from its bytes, and gives its samples and its depth."""

    def read(data):
        if request.param == "file":
            (name := tmp_path / "input").write_bytes(data)
        else:
            source, sink = os.pipe()
            request.addfinalizer(lambda: os.close(source))
            os.write(sink, data)
            os.close(sink)
            name = f"/dev/fd/{source}"
        with read_audio(name) as audio:
            blocks = [np.empty((0, audio.channels), np.float32), *audio.blocks(1000)]
        return np.concatenate(blocks), audio.depth

    return read


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fmt": PLAIN + bytes(2)},
        {"fmt": EXTENSIBLE},
        {"before": LIST},
        {"after": LIST},
        {"before": LIST, "size": 2**32 - 1},  # as ffmpeg writes to a pipe
        {"size": 0x7FFFF000},  # as sox does
        {"size": 0},
    ],
    ids=str,
)
def test_any_wav_header_reads_like_a_plain_one(load, options):
    assert np.array_equal(load(wav(**options))[0] * 32768, SAMPLES)


def test_tags_after_no_samples_are_not_samples(load):
    assert load(wav(data=b"", after=LIST))[0].shape == (0, 2)


@pytest.mark.parametrize(
    ("kind", "subtype", "depth"),
    [
        ("WAV", "PCM_U8", Depth.INT8),
        ("WAVEX", "PCM_24", Depth.INT24),
        ("WAV", "PCM_32", Depth.INT32),
        ("WAV", "FLOAT", Depth.FLOAT32),
        ("WAV", "DOUBLE", Depth.FLOAT64),
        ("WAV", "ULAW", Depth.INT16),
        ("RF64", "PCM_16", Depth.INT16),
        ("FLAC", "PCM_24", Depth.INT24),
        ("AIFF", "PCM_S8", Depth.INT8),
        ("OGG", "VORBIS", Depth.INT16),
        ("MP3", "MPEG_LAYER_III", Depth.INT16),
    ],
)
def test_blocks_are_what_soundfile_reads_in_one_go(load, music, kind, subtype, depth):
    soundfile.write(stream := io.BytesIO(), music(3500), 48_000, subtype, format=kind)
    pcm, found = load(stream.getvalue())
    expected, _ = soundfile.read(io.BytesIO(stream.getvalue()), dtype="float32")
    np.testing.assert_allclose(pcm, expected, atol=1e-6)
    assert found == depth


@pytest.mark.parametrize("data", [b"", b"some text" * 20, wav()[:30], wav(fmt=bytes(16))], ids=len)
def test_what_is_not_audio_is_refused(load, data):
    with pytest.raises(RtvqError, match=r"cannot read .* as audio"):
        load(data)


@pytest.mark.parametrize("suffix", [".wav", ".aiff", ".flac"])
@pytest.mark.parametrize("depth", Depth)
def test_integers_round_and_saturate_and_floats_keep_overs(tmp_path, suffix, depth):
    pcm = np.float32([[-3.9], [-1], [-0.3], [0], [0.7], [1], [3.9]])
    with write_audio(path := tmp_path / f"out{suffix}", 48_000, 1, depth) as write:
        write(pcm[:3])
        write(pcm[3:])
    if suffix == ".flac" and depth.bits > 24:
        depth = Depth.INT24
    if (suffix, depth) == (".aiff", Depth.INT8):
        depth = Depth.INT16
    scale = 2.0 ** (depth.bits - 1)
    rounded = np.rint(pcm.astype(float) * scale).clip(-scale, scale - 1) / scale
    assert np.array_equal(
        soundfile.read(path, always_2d=True)[0], pcm if depth.is_float else rounded
    )
    with read_audio(path) as audio:
        assert audio.depth == depth


@pytest.mark.parametrize("suffix", [".caf", ".w64", ".rf64", ".au", ".ogg", ".mp3", ".WAV"])
def test_the_ending_picks_the_format(tmp_path, music, snr, suffix):
    with write_audio(path := tmp_path / f"out{suffix}", 48_000, 2, Depth.INT16) as write:
        write(music(9000))
    assert soundfile.info(path).format == suffix[1:].upper()
    assert snr(music(9000), soundfile.read(path)[0]) > 10


def test_the_standard_library_reads_our_wav(tmp_path):
    with write_audio(path := tmp_path / "out.wav", 8000, 2, Depth.INT16) as write:
        write(SAMPLES / np.float32(32768))
    with wave.open(str(path)) as file:
        assert file.readframes(10_000) == SAMPLES.tobytes()
    assert int.from_bytes(path.read_bytes()[4:8], "little") == path.stat().st_size - 8


@pytest.mark.parametrize(
    ("name", "channels", "samples", "cause"),
    [("a.xyz", 2, 9, "end it in"), ("a.flac", 9, 9, "9 channel"), ("a.flac", 2, 0, "0 samples")],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, name, channels, samples, cause):
    with (
        pytest.raises(RtvqError, match=cause),
        write_audio(tmp_path / name, 48_000, channels, Depth.INT16) as write,
    ):
        write(np.zeros((samples, channels), np.float32))
    assert not any(tmp_path.iterdir())


class Sparse(io.FileIO):
    """Leaves a hole in place of each large write, which must be of zeros."""

    def write(self, data):
        if (size := memoryview(data).nbytes) < 1000:
            return super().write(data)
        self.seek(size, io.SEEK_CUR)
        return size


def test_wav_past_four_gigabytes_becomes_rf64(tmp_path):
    with Sparse(path := tmp_path / "long.wav", "w") as stream:
        writer = WavWriter(stream, 48_000, 2, Depth.FLOAT32, rewind=True)
        for block in [np.zeros((1 << 20, 2), np.float32)] * 513:
            writer.write(block)
        writer.write(np.float32([[0.25, 0.5]]))
        writer.close()
    assert (soundfile.info(path).format, soundfile.info(path).frames) == ("RF64", (513 << 20) + 1)
    assert soundfile.read(path, start=-1)[0].tolist() == [[0.25, 0.5]]
    path.unlink()


def test_wav_whose_length_has_wrapped_is_refused(tmp_path):
    (path := tmp_path / "long.wav").write_bytes(wav())
    os.truncate(path, 2**32 + len(wav()))
    with pytest.raises(RtvqError, match="4 GB"), read_audio(path):
        pass
    path.unlink()


def test_aiff_stops_at_its_limit(tmp_path, monkeypatch, music):
    monkeypatch.setitem(audio_out._MAX_BYTES, "AIFF", 1000)
    with (
        pytest.raises(RtvqError, match="4 GB"),
        write_audio(tmp_path / "long.aiff", 48_000, 2, Depth.INT16) as write,
    ):
        write(music(1000))
