"""Audio files out, with no codec between them."""

import io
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


@pytest.mark.parametrize("channels", range(3, 9))
def test_ogg_gets_each_channel_in_its_loudspeaker(tmp_path, channels):
    """The orders are those of the Vorbis I specification, 4.3.9, and of WAV's channel mask."""
    vorbis, wav = {
        3: ("L C R", "L R C"),
        4: ("L R BL BR", "L R BL BR"),
        5: ("L C R BL BR", "L R C BL BR"),
        6: ("L C R BL BR LFE", "L R C LFE BL BR"),
        7: ("L C R SL SR BC LFE", "L R C LFE BC SL SR"),
        8: ("L C R SL SR BL BR LFE", "L R C LFE BL BR SL SR"),
    }[channels]
    pitches = 40 + 10 * np.arange(channels)  # low enough for the LFE
    pcm = 0.3 * np.sin(2 * np.pi * np.outer(np.arange(48_000) / 48_000, pitches))
    with write_audio(path := tmp_path / "out.ogg", 48_000, channels, Depth.INT16) as write:
        write(pcm.astype(np.float32))
    with read_audio(path) as audio:
        again = np.concatenate(list(audio.blocks()))
    stored, read = (
        np.abs(np.fft.rfft(x, axis=0)).argmax(0) for x in (soundfile.read(path)[0], again)
    )
    assert list(stored) == [pitches[wav.split().index(name)] for name in vorbis.split()]
    assert list(read) == list(pitches)


def test_aiff_stops_at_its_limit(tmp_path, monkeypatch, music):
    monkeypatch.setitem(audio_out._MAX_BYTES, "AIFF", 1000)
    with (
        pytest.raises(RtvqError, match="4 GB"),
        write_audio(tmp_path / "long.aiff", 48_000, 2, Depth.INT16) as write,
    ):
        write(music(1000))
