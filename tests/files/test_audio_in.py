"""Audio files in: whole, or with what is missing named."""

import io
import os
import socket
import struct
import threading

import av
import numpy as np
import pytest
import soundfile

from rtvq import RtvqError
from rtvq.files.audio_in import read_audio
from rtvq.files.depth import Depth

SAMPLES = np.arange(-3000, 3000, dtype="<i2").reshape(-1, 2)
FIELDS = struct.pack("<HIIHH", 2, 48_000, 192_000, 4, 16)
PCM_GUID = bytes.fromhex("0100000000001000800000aa00389b71")
PLAIN = b"\1\0" + FIELDS
EXTENSIBLE = b"\xfe\xff" + FIELDS + struct.pack("<HHI", 22, 16, 3) + PCM_GUID
LIST = b"LIST" + struct.pack("<I", 15) + b"INFOISFT\3\0\0\0ab\0\0"
ID3V1 = b"TAG" + bytes(125)
LENGTH = 144_000

FORMS = {  # container, codec, and whether it goes to a pipe, which leaves lengths unwritten
    "wav": ("wav", "pcm_s16le", False),
    "aiff": ("aiff", "pcm_s16be", False),
    "au": ("au", "pcm_s16be", False),
    "caf": ("caf", "pcm_s16be", False),
    "w64": ("w64", "pcm_s16le", False),
    "rf64": ("wav", "pcm_s16le", False, {"rf64": "always"}),
    "flac": ("flac", "flac", False),
    "piped flac": ("flac", "flac", True),
    "ogg flac": ("ogg", "flac", False),
    "opus": ("ogg", "libopus", False),
    "mp3": ("mp3", "libmp3lame", False),
    "piped mp3": ("mp3", "libmp3lame", True),
    "m4a": ("mp4", "aac", False),
    "alac": ("ipod", "alac", False),
    "webm": ("webm", "libopus", False),
    "piped webm": ("webm", "libopus", True),
    "vorbis": None,
}


def wav(fmt=PLAIN, before=b"", after=b"", data=SAMPLES.tobytes(), size=None):  # noqa: B008
    body = b"WAVEfmt " + struct.pack("<I", len(fmt)) + fmt + before
    body += b"data" + struct.pack("<I", len(data) if size is None else size)
    total = len(body + data + after) if size is None else min(len(body) + size, 2**32 - 1)
    return b"RIFF" + struct.pack("<I", total) + body + data + after


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def muxed(pcm, kind, codec, piped, options=None, rate=48_000, layout="stereo", tracks=1):
    with av.open(file := Pipe() if piped else io.BytesIO(), "w", kind, options) as container:
        for stream in [container.add_stream(codec, rate, layout=layout) for _ in range(tracks)]:
            frame = av.AudioFrame.from_ndarray(pcm.reshape(1, -1), "flt", layout)
            frame.sample_rate, frame.pts = rate, 0
            container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


@pytest.fixture(scope="module")
def made(music):
    """LENGTH samples of music in each form."""
    pcm, file = music(LENGTH), io.BytesIO()
    soundfile.write(file, pcm, 48_000, format="OGG")
    return {name: muxed(pcm, *form) if form else file.getvalue() for name, form in FORMS.items()}


@pytest.fixture(params=["file", "pipe"])
def load(request, tmp_path):
    """Reads an audio file from its bytes. Gives its samples, and the closed `AudioInput`."""

    def fill(sink, data):
        with open(sink, "wb") as stream:
            stream.write(data)

    def read(data):
        if request.param == "file":
            (name := tmp_path / "input").write_bytes(data)
        else:
            source, sink = os.pipe()
            request.addfinalizer(lambda: os.close(source))
            threading.Thread(target=fill, args=(sink, data)).start()
            name = f"/dev/fd/{source}"
        with read_audio(name) as audio:
            blocks = [np.empty((0, audio.channels), np.float32), *audio.blocks(1000)]
        assert {len(block) for block in blocks[1:-1]} <= {1000}
        return np.concatenate(blocks), audio

    return read


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fmt": PLAIN + bytes(2)},
        {"fmt": EXTENSIBLE},
        {"before": LIST},
        {"after": LIST},
        {"after": LIST[:-1]},
        {"after": LIST + ID3V1},
        {"after": LIST + bytes(999)},
        {"after": bytes(999)},
        {"after": b"ID3\3\0\0\0\0\1\0" + bytes(128)},
        {"before": LIST, "size": 2**32 - 1},  # as ffmpeg writes to a pipe
        {"size": 0x7FFFF000},  # as sox does
        {"size": 0},
    ],
    ids=range(13),
)
def test_any_wav_header_reads_like_a_plain_one(load, options):
    pcm, audio = load(wav(**options))
    assert np.array_equal(pcm * 32768, SAMPLES)
    assert not audio.damage


def test_a_tag_may_come_before_the_header(load):
    assert np.array_equal(load(b"ID3\3\0\0\0\0\0\7" + bytes(7) + wav())[0] * 32768, SAMPLES)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_big_endian_wav(load, subtype):
    soundfile.write(file := io.BytesIO(), SAMPLES / 32768, 48_000, subtype, "BIG", "WAV")
    assert np.array_equal(load(file.getvalue())[0] * 32768, SAMPLES)


@pytest.mark.parametrize("trailer", [bytes(3_000), b"LYRICSBEGIN" + b"la" * 50 + ID3V1], ids=len)
def test_what_taggers_add_to_an_mp3_is_no_damage(load, made, trailer):
    pcm, audio = load(made["mp3"] + trailer)
    assert (len(pcm) // 1152, str(audio.damage)) == (LENGTH // 1152, "")


@pytest.mark.parametrize("place", [0.06, 0.2, 0.97])
@pytest.mark.parametrize("name", ["piped flac", "webm", "piped webm", "opus", "vorbis"])
def test_audio_that_is_lost_near_either_end_is_named(load, made, name, place):
    data = bytearray(made[name])
    at = max(int(place * len(data)), 9_000 if "flac" in name else 4_500)  # past the headers
    data[at : at + 400] = bytes(len(data[at : at + 400]))
    assert load(data)[1].damage


def test_tags_after_no_samples_are_not_samples(load):
    assert load(wav(data=b"", after=LIST))[0].shape == (0, 2)


@pytest.mark.parametrize("size", [4, 4000, 4001])
def test_a_stale_size_is_read_past_and_named(load, size):
    pcm, audio = load(wav(size=size))
    assert np.array_equal(pcm * 32768, SAMPLES)
    assert "its header gives" in str(audio.damage)


def test_a_size_that_wrapped_at_four_gigabytes_is_followed_to_the_tags(tmp_path):
    with open(path := tmp_path / "long.wav", "wb") as file:
        file.write(wav())
        file.seek(2**32 - 4, os.SEEK_CUR)
        file.write(b"\1\0\2\0" + LIST)
    with read_audio(path) as audio:
        lengths = [(len(run), run[-1].tolist()) for run in audio.runs()]
    path.unlink()
    assert (sum(size for size, _ in lengths), lengths[-1][1]) == (2**30 + len(SAMPLES), [1, 2])
    assert not audio.damage


@pytest.mark.parametrize("name", ["wav", "aiff", "au", "caf", "w64", "rf64"])
def test_uncompressed_audio_written_to_a_pipe_is_read_to_the_end(load, made, music, name):
    kind, codec, _, *options = FORMS[name]
    pcm, audio = load(muxed(music(LENGTH), kind, codec, True, *options))
    assert np.array_equal(pcm, load(made[name])[0])
    assert not audio.damage


def test_24_bits_in_4_bytes(load):
    fields = struct.pack("<HIIHH", 2, 48_000, 384_000, 8, 24)
    with pytest.raises(RtvqError, match="24 bits in 4 bytes"):
        load(wav(b"\1\0" + fields, data=(SAMPLES.astype("<i4") << 8).tobytes()))
    stated = b"\xfe\xff" + fields[:-2] + struct.pack("<HHHI", 32, 22, 24, 3) + PCM_GUID
    pcm, _ = load(wav(stated, data=(SAMPLES.astype("<i4") << 16).tobytes()))
    assert np.array_equal(pcm * 32768, SAMPLES)


@pytest.mark.parametrize("length", [1, 3501])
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
        ("W64", "PCM_24", Depth.INT24),
        ("AU", "FLOAT", Depth.FLOAT32),
        ("CAF", "PCM_24", Depth.INT24),
        ("CAF", "ALAC_16", Depth.INT16),
        ("FLAC", "PCM_S8", Depth.INT8),
        ("FLAC", "PCM_24", Depth.INT24),
        ("AIFF", "PCM_S8", Depth.INT8),
        ("AIFF", "FLOAT", Depth.FLOAT32),
        ("OGG", "VORBIS", Depth.INT16),
        ("MP3", "MPEG_LAYER_III", Depth.INT16),
    ],
)
def test_the_samples_are_those_that_libsndfile_reads(load, music, kind, subtype, depth, length):
    soundfile.write(stream := io.BytesIO(), music(length, 3)[:, :2], 48_000, subtype, format=kind)
    pcm, audio = load(stream.getvalue())
    expected, _ = soundfile.read(io.BytesIO(stream.getvalue()), dtype="float32", always_2d=True)
    np.testing.assert_allclose(pcm, expected, atol=2e-6)
    assert (audio.depth, str(audio.damage)) == (depth, "")


@pytest.mark.parametrize("name", FORMS)
def test_every_form_is_read_whole(load, made, music, snr, name):
    pcm, audio = load(made[name])
    delay = 1105 if name == "piped mp3" else 0  # the encoder's, which only a header could tell
    assert len(pcm) == (LENGTH + 1152 if delay else LENGTH)
    assert snr(music(LENGTH), pcm[delay : delay + LENGTH]) > 15
    assert not audio.damage


@pytest.mark.parametrize("share", [0.5, 0.9])
@pytest.mark.parametrize("name", sorted(FORMS.keys() - {"m4a", "alac"}))
def test_a_file_that_is_cut_gives_its_start_and_says_so(load, made, name, share):
    whole, _ = load(made[name])
    pcm, audio = load(made[name][: int(share * len(made[name])) | 1])
    assert len(pcm) > share * LENGTH - 48_000  # an Ogg page or a WebM cluster holds a second
    np.testing.assert_allclose(pcm[:-2000], whole[: len(pcm) - 2000], atol=1e-6)
    assert "cut short" in str(audio.damage)


def test_an_m4a_that_was_never_finished_names_the_cause(load, made):
    with pytest.raises(RtvqError, match="moov atom not found"):
        load(made["m4a"][:20_000])


@pytest.mark.parametrize("name", ["flac", "piped flac", "ogg flac", "opus", "m4a", "alac", "mp3"])
def test_reading_goes_on_after_a_hole(load, made, snr, name):
    data, (whole, _) = bytearray(made[name]), load(made[name])
    data[len(data) // 2 : len(data) // 2 + 700] = bytes(700)
    pcm, audio = load(data)
    assert "audio is lost" in str(audio.damage)
    early = range(0, 5 * 1152, 1152) if name == "mp3" else [0]  # its frames do not know their time
    assert max(snr(whole[125_000:140_000], pcm[125_000 - n : 140_000 - n]) for n in early) > 20
    assert len(pcm) == LENGTH or name == "mp3"


@pytest.mark.parametrize("name", ["vorbis", "opus", "ogg flac"])
def test_an_ogg_without_one_of_its_pages_says_so(load, made, name):
    pages = [b"OggS" + page for page in made[name].split(b"OggS")[1:]]
    assert not load(b"".join(pages))[1].damage
    for lost in (-2, -1):
        assert load(b"".join(pages[:lost] + pages[lost:][1:]))[1].damage


@pytest.mark.parametrize(
    "names",
    [
        ("mp3", "mp3"),
        ("piped mp3", "mp3", "piped mp3"),
        ("vorbis", "vorbis"),
        ("opus", "vorbis", "ogg flac"),
        ("flac", "flac"),
        ("wav", "wav", "aiff"),
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("tag", [b"", ID3V1], ids=["", "tagged"])
def test_files_joined_with_cat_are_read_whole(load, made, snr, names, tag):
    parts = [load(made[name])[0] for name in names]
    pcm, audio = load(b"".join(made[name] + tag for name in names))
    assert 0 <= len(pcm) - sum(map(len, parts)) <= 1152 * ("mp3" in names)
    assert snr(parts[-1], pcm[-len(parts[-1]) :]) > 90
    assert not audio.damage


@pytest.mark.parametrize("name", ["mp3", "opus", "wav"])
def test_a_joined_file_of_another_shape_is_named(load, made, music, name):
    other = muxed(music(24_000, 1), *FORMS[name], rate=24_000, layout="mono")
    pcm, audio = load(made[name] + other)
    assert LENGTH <= len(pcm) < LENGTH + 1152
    assert "left out" in str(audio.damage)


def test_a_second_track_is_named(load, music):
    assert "2 audio tracks" in str(load(muxed(music(9000), *FORMS["m4a"], tracks=2))[1].damage)


@pytest.mark.parametrize("name", ["wav", "flac", "opus", "m4a", "alac", "caf"])
def test_each_channel_of_5_1_is_in_its_place(load, name):
    pitches = 40 + 10 * np.arange(6)
    pcm = 0.3 * np.sin(2 * np.pi * np.outer(np.arange(48_000) / 48_000, pitches))
    read, _ = load(muxed(pcm.astype(np.float32), *FORMS[name], layout="5.1"))
    assert list(np.abs(np.fft.rfft(read, axis=0)).argmax(axis=0)) == list(pitches)


def test_channels_that_a_file_stores_in_another_order_are_put_in_place(load):
    description = struct.pack(">d4sIIIII", 48_000, b"lpcm", 0, 12, 1, 6, 16)
    film_order = struct.pack(">III", 123 << 16 | 6, 0, 0)  # Apple's tag for L C R Ls Rs LFE
    chunks = {
        b"desc": description,
        b"chan": film_order,
        b"data": bytes(4) + struct.pack(">6h", *range(6)),
    }
    data = b"".join(name + struct.pack(">q", len(body)) + body for name, body in chunks.items())
    assert (load(b"caff\0\1\0\0" + data)[0] * 32768).tolist() == [[0, 2, 1, 5, 3, 4]]


def test_20_bit_flac(load, made):
    """A verbatim frame by the FLAC specification: FFmpeg and libsndfile write only 16 and 24."""

    def crc(data, bits, polynomial):
        value = 0
        for byte in data:
            value ^= byte << bits - 8
            for _ in range(8):
                value = (value << 1 ^ (polynomial if value >> bits - 1 else 0)) & (2**bits - 1)
        return value.to_bytes(bits // 8)

    samples = np.arange(-96, 96) * 5_001
    shape = (48_000 << 44 | 19 << 36 | 192).to_bytes(8)
    info = b"fLaC\x80\0\0\x22" + struct.pack(">HH6x", 192, 192) + shape + bytes(16)
    head = b"\xff\xf8\x1a\x0a\0"
    body = int("".join(f"{sample & 0xFFFFF:020b}" for sample in samples), 2).to_bytes(480)
    frame = head + crc(head, 8, 0x07) + b"\2" + body
    pcm, audio = load(info + frame + crc(frame, 16, 0x8005))
    assert np.array_equal(pcm[:, 0] * 2**19, samples)
    assert audio.depth == Depth.INT24


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"some text" * 20,
        wav()[:30],
        wav(fmt=bytes(16)),
        np.random.default_rng(0).bytes(50_000),
    ],
    ids=len,
)
def test_what_is_not_audio_is_refused(load, data):
    with pytest.raises(RtvqError, match=r"cannot read .* as audio"):
        load(data)


@pytest.mark.parametrize("ending", [".m3u8", ".ffconcat", ".wav"])
def test_a_playlist_opens_nothing(tmp_path, monkeypatch, made, ending):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp3").write_bytes(made["mp3"])
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/other.mp3"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
        for text in (
            "ffconcat version 1.0\nfile other.mp3\n",
            *map(hls.format, ("other.mp3", address)),
        ):
            (path := tmp_path / f"list{ending}").write_text(text)
            with pytest.raises(RtvqError, match="format is not known"), read_audio(path):
                pass
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
