"""Tags, layouts and time references, from files that FFmpeg wrote to files that it reads."""

import io
import json
import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

import rtvq
from rtvq.files import chunks

TAGS = {"title": "Étude 練習", "artist": "A", "album_artist": "B", "track": "3/9", "composer": "C"}
CODECS = {"wav": "pcm_s24le", "flac": "flac", "m4a": "aac", "opus": "libopus", "mp3": "mp3"}


def save(name, tags, layout="stereo", **options):
    with av.open(name, "w", container_options=options) as container:
        stream = container.add_stream(CODECS[name.rpartition(".")[2]], 48_000, layout=layout)
        container.metadata.update(tags)
        tones = np.sin(np.outer(np.arange(1, 1 + stream.channels), np.arange(9_600)) / 99) / 4
        frame = av.AudioFrame.from_ndarray(tones.astype(np.float32), "fltp", layout)
        frame.sample_rate = 48_000
        container.mux([*stream.encode(frame), *stream.encode(None)])


def described(name):
    with av.open(name) as container:
        stream = container.streams.audio[0]
        tags = {key.lower(): text for key, text in (stream.metadata | container.metadata).items()}
        return tags, [channel.name for channel in stream.layout.channels]


@pytest.mark.parametrize("source", ["flac", "m4a", "opus", "mp3"])
@pytest.mark.parametrize("target", ["wav", "rf64", "flac", "aiff", "caf", "ogg", "mp3"])
def test_tags_survive_and_change_no_sample(cli, source, target):
    save(f"a.{source}", TAGS)
    assert cli("encode", f"a.{source}", "a.rtvq") == (0, "", "")
    assert rtvq.read_metadata("a.rtvq") == rtvq.Metadata(TAGS)
    assert cli("decode", "a.rtvq", f"b.{target}") == (0, "", "")
    assert described(f"b.{target}")[0].items() >= TAGS.items()
    heard, pcm = soundfile.read(f"b.{target}")[0], rtvq.read("a.rtvq")[0]
    assert heard == pytest.approx(pcm, abs=0.1 if target in ("ogg", "mp3") else 2**-15)
    assert cli("encode", f"b.{target}", "b.rtvq").status == 0
    assert rtvq.read_metadata("b.rtvq") == rtvq.Metadata(TAGS)


@pytest.mark.parametrize("layout", ["5.1", "5.1(side)", "4.0", "FL+LFE"])
@pytest.mark.parametrize("target", ["wav", "rf64", "flac"])
def test_the_layout_survives(cli, layout, target):
    save("a.wav", {}, layout)
    speakers = described("a.wav")[1]
    cli("encode", "a.wav")
    assert f"Layout       {' '.join(speakers)}\n" in cli("info", "a.rtvq").out
    assert cli("decode", "a.rtvq", f"b.{target}").status == 0
    assert described(f"b.{target}")[1] == speakers
    assert soundfile.read(f"b.{target}")[0] == pytest.approx(rtvq.read("a.rtvq")[0], abs=1e-6)


def test_a_broadcast_wav_keeps_its_place_in_time(cli):
    start = 48_000 * (23 * 3_600 + 61) + 2**32
    fields = {"time_reference": str(start), "description": "take 4", "originator": "Zoom"}
    fields["origination_time"] = "10:11:12"
    save("a.wav", fields, write_bext="1")
    cli("encode", "a.wav")
    assert json.loads(cli("info", "a.rtvq", "--json").out)["time_reference"] == start
    assert cli("decode", "a.rtvq", "b.wav", "--start", 0.1).status == 0
    assert cli("encode", "b.wav").status == cli("decode", "b.rtvq", "c.wav").status == 0
    body = Path("c.wav").read_bytes().partition(b"bext")[2][4:]
    assert body[330:338] == b"10:11:12"
    description, originator, time = struct.unpack_from("<256s32s50xQ", body)
    assert (description[:7], originator[:5], time) == (b"take 4\0", b"Zoom\0", start + 4_800)


def test_tags_after_the_samples_are_found(cli):
    with soundfile.SoundFile("a.wav", "w", 48_000, 1) as file:
        file.write(np.zeros(999))
        file.title = "late"
    assert Path("a.wav").read_bytes().index(b"late") > 1_998
    assert cli("encode", "a.wav").status == 0
    assert rtvq.read_metadata("a.rtvq").tags["title"] == "late"
    assert len(rtvq.read("a.rtvq")[0]) == 999


def test_tags_never_act_on_a_terminal(cli):
    trap = "\x1b]0;x\x07\x9b2J\r\n\u202e\x7f"
    rtvq.write(f"{trap}.rtvq", np.zeros(9), 8_000, metadata=rtvq.Metadata({trap: trap}))
    Path(f"bad{trap}.rtvq").touch()
    for extra in ((), ("--json",)):
        _, out, err = cli("info", ".", *extra)
        assert (out + err).replace("\n", "").isprintable() and err.count("\n") == 2
    assert json.loads(out)["tags"] == {trap: trap}


def test_a_huge_tag_is_left_out_by_name_and_the_rest_are_kept(cli):
    save("a.flac", TAGS | {"lyrics": "la " * 30_000})
    status, _, err = cli("encode", "a.flac")
    assert (status, rtvq.read_metadata("a.rtvq").tags) == (0, TAGS) and "lyrics" in err


def test_a_format_with_no_place_for_tags_says_so(cli):
    rtvq.write("a.rtvq", np.zeros(9), 8_000, metadata=rtvq.Metadata(TAGS))
    assert "no place for tags" in cli("decode", "a.rtvq", "a.w64").err


@pytest.mark.parametrize("target", ["w64", "au", "wav"])
def test_stream_says_when_a_format_has_no_place_for_tags(cli, target):
    save("a.flac", TAGS)
    status, _, err = cli("stream", "a.flac", f"b.{target}")
    assert (status, "no place for tags" in err) == (0, target != "wav")


@pytest.mark.parametrize(
    "body",
    [
        *(b"\xff", b"[]", b"[" * 50_000, b'{"tags":{"a":1}}', b'{"tags":{"a":"\\ud800"}}'),
        *(b'{"layout":["FL","FR"]}', b'{"layout":7}', b'{"time_reference":-1}', b" " * 70_000),
    ],
    ids=range(9),
)
def test_bad_metadata_costs_no_audio(cli, body):
    rtvq.write(file := io.BytesIO(), np.zeros(999), 8_000)
    tables = next(chunks.Scanner(io.BytesIO(data := file.getvalue())))
    extra = chunks.pack(b"M", tables.description, 0, body)
    Path("a.rtvq").write_bytes(data[: tables.offset] + extra + data[tables.offset :])
    assert (cli("decode", "a.rtvq").status, soundfile.info("a.wav").frames) == (3, 999)
    with pytest.raises(rtvq.RtvqError, match="damaged"):
        rtvq.read_metadata("a.rtvq")


def test_damaged_tags_are_not_taken_for_none(tmp_path):
    rtvq.write(file := io.BytesIO(), np.zeros(999), 8_000, metadata=rtvq.Metadata(TAGS))
    with pytest.raises(rtvq.RtvqError, match="tags are lost"):
        rtvq.read_metadata(io.BytesIO(file.getvalue().replace(b"composer", b"comp0ser")))


@pytest.mark.parametrize("target", ["flac", "aiff", "caf", "ogg", "mp3"])
@pytest.mark.parametrize("samples", [300, 999, 9_600, 100_001])
def test_tags_change_no_length(cli, music, target, samples):
    for name, tags in (("plain", {}), ("tagged", TAGS)):
        rtvq.write(f"{name}.rtvq", music(samples), 44_100, metadata=rtvq.Metadata(tags))
        assert cli("decode", f"{name}.rtvq", "--format", target).status == 0
    plain, tagged = (soundfile.read(f"{name}.{target}")[0] for name in ("plain", "tagged"))
    assert np.array_equal(plain, tagged)


@pytest.mark.parametrize("target", ["wav", "flac", "aiff", "caf", "ogg"])
def test_no_channel_of_7_1_changes_its_place(cli, snr, target):
    save("a.wav", TAGS, "7.1")
    cli("encode", "a.wav")
    assert ("no place" in cli("decode", "a.rtvq", f"b.{target}").err) == (target in ("aiff", "caf"))
    cli("encode", f"b.{target}")
    assert snr(rtvq.read("a.rtvq")[0], rtvq.read("b.rtvq")[0]) > 12
