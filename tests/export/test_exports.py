"""A C program and a Node program, against the frozen streams and the package."""

import ctypes
import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import rtvq
from tests.format import reference_decoder as reference
from tools.freeze_streams import FOLDER, HASHES, PRESET, ROOT, digest

pytestmark = pytest.mark.xdist_group("exports")  # so that each is built once

HERE = Path(__file__).parent
FROZEN = json.loads((FOLDER / HASHES).read_text())
PAGE = (ROOT / "docs" / "export.md").read_text(encoding="utf-8")
EFFORTS = ("fast", "default", "best")


def output(*command, **options):
    return subprocess.check_output([*map(str, command)], timeout=60, **options)


@pytest.fixture(scope="session", params=["c", "wasm"])
def pipe(request):
    folder = request.getfixturevalue(request.param)
    if request.param == "c":
        command = [folder / "pipe"]
        output("cc", "-I", folder, HERE / "pipe.c", folder / "librtvq.a", "-o", *command)
    else:
        command = ["node", shutil.copy(HERE / "pipe.mjs", folder)]

    def run(way, data, fmt, *sizes, effort="default"):
        shape = fmt.sample_rate, fmt.channels, EFFORTS.index(effort)
        result = output(*command, way, *shape, *(sizes or [fmt.frame_bytes]), input=bytes(data))
        return np.frombuffer(result, "<f4").reshape(-1, fmt.channels) if way == "decode" else result

    run.is_native = request.param == "c"
    return run


def frozen_format(sample_rate, channels, size):
    preset = rtvq.Preset.load(FOLDER / PRESET)
    return rtvq.Format.with_frame_bytes(sample_rate, channels, size, preset)


@pytest.mark.parametrize("name", FROZEN)
def test_the_frozen_streams_give_the_frozen_hashes(pipe, name):
    fmt, frames, length = reference.parse_file((FOLDER / name).read_bytes())
    assert digest(pipe("decode", frames, fmt)[:length]) == FROZEN[name]


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize(
    "shape", [(48_000, 2, 16), (44_100, 1, 12), (8_000, 3, 72), (22_050, 2, 17), (96_000, 64, 256)]
)
def test_python_decodes_what_they_encode(pipe, music, snr, through_codec, shape, effort):
    fmt = frozen_format(*shape)
    pcm = music(19_200 if fmt.channels < 8 else 3_200, fmt.channels, fmt.sample_rate)
    payload = pipe("encode", pcm.data, fmt, effort=effort)
    expected = snr(pcm, through_codec(fmt, pcm, effort))
    assert snr(pcm, rtvq.Decoder(fmt).decode(payload)) == pytest.approx(expected, abs=1)
    if pipe.is_native and fmt.sample_rate != 22_050:  # that rate borrows another's settings
        assert payload == rtvq.Encoder(fmt, effort).encode(pcm)


def test_changes_of_rate_and_gaps_give_pythons_samples(pipe, music, snr):
    fmt, sizes = frozen_format(48_000, 2, 8), [8] * 40 + [48] * 30 + [25] * 30
    pcm = music(32 * 600)
    payload = pipe("encode", pcm.data, fmt, *sizes)
    for pattern in (sizes, [*sizes[:50], 0, 0, *sizes[50:], *[0] * 60]):
        decoder, blocks, at = rtvq.Decoder(fmt), [], 0
        for size in itertools.cycle(pattern):
            if size and at == len(payload):
                break
            decoder.frame_bytes = size or 8
            blocks.append(decoder.decode(payload[at : at + size]) if size else decoder.conceal())
            at += size
        assert digest(pipe("decode", payload, fmt, *pattern)) == digest(np.concatenate(blocks))
        assert 0 in pattern or snr(pcm, np.concatenate(blocks)) > 20


def test_the_c_library_checks_its_arguments(c):
    (path,) = set(c.glob("librtvq.*")) - {c / "librtvq.a"}
    library, memory = ctypes.CDLL(str(path)), ctypes.create_string_buffer(400_000)
    pcm, payload = ctypes.create_string_buffer(256), ctypes.create_string_buffer(48)
    library.rtvq_setup_encoder.restype = library.rtvq_setup_decoder.restype = ctypes.c_void_p
    for size in (library.rtvq_encoder_size, library.rtvq_decoder_size):
        assert [size(channels) for channels in (-1, 0, 65)] == [0, 0, 0]
        assert size(1) < 90_000 and size(64) - size(1) == 63 * (size(2) - size(1))
    room, short = ctypes.c_size_t(200_000), ctypes.c_size_t(library.rtvq_encoder_size(2) - 1)
    good = [48_000, 2, 1, memory, room]
    wrong = [(0, 7_999), (0, 192_001), (1, 0), (1, 65), (2, -1), (2, 3), (3, None), (4, short)]
    for place, value in wrong:
        assert library.rtvq_setup_encoder(*good[:place], value, *good[place + 1 :]) is None
    assert not any(memory.raw)

    encoder = ctypes.c_void_p(library.rtvq_setup_encoder(*good))
    decoder = ctypes.c_void_p(library.rtvq_setup_decoder(2, ctypes.byref(memory, 200_000), room))
    before = memory.raw
    for call, good, other in (
        (library.rtvq_encode, [encoder, pcm, 1, 24, payload], decoder),
        (library.rtvq_decode, [decoder, payload, 1, 24, pcm], encoder),
    ):
        wrong = [(0, None), (0, other), (1, None), (4, None), (2, -1), (2, 65_537), (3, 7), (3, 49)]
        statuses = [call(*good[:place], value, *good[place + 1 :]) for place, value in wrong]
        assert statuses == [-1, -1, -2, -2, -3, -3, -4, -4]
    assert library.rtvq_conceal(encoder, 1, pcm) == -1
    assert library.rtvq_conceal(decoder, 1, None) == -2
    assert memory.raw == before
    assert library.rtvq_conceal(decoder, 1, pcm) == 0


def test_the_c_library_shows_its_header_and_needs_only_to_copy_memory(c):
    symbols = re.findall(r" ([A-Z]) _?(\w+)", output("nm", "-g", c / "librtvq.a", text=True))
    header = (c / "rtvq.h").read_text()
    assert {name for kind, name in symbols if kind == "U"} <= {"memcpy", "memset", "bzero"}
    assert {name for kind, name in symbols if kind != "U"} == {*re.findall(r"(rtvq_\w+)\(", header)}
    assert rtvq.Preset.load(FOLDER / PRESET).digest.hex() in header


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("console.log(WebAssembly.Module.imports(module).length, 'imports')", "0 imports"),
        ("new Encoder(module, {sample_rate: 8000})", "no option sample_rate"),
        ("new Encoder(module).effort = 'fast'", "not extensible"),
        ("new Encoder({})", "WebAssembly.Module"),
        ("new Encoder(module, {channels: 1.5})", "channels must be"),
        ("new Encoder(module, {effort: 'good'})", "effort must be"),
        ("new Decoder(module, {bitrate: NaN})", "48000 to 288000"),
        ("new Encoder(module).encode(new Float32Array(33))", "whole frames of 32"),
        ("new Encoder(module).encode(new Int16Array(32))", "Float32Array"),
        ("new Decoder(module).conceal(2, new Float32Array(32))", "64 long"),
    ],
)
def test_the_module_needs_nothing_and_names_mistakes(wasm, code, message):
    program = f"""
        import {{ Decoder, Encoder }} from "./rtvq.mjs";
        const module = new WebAssembly.Module((await import("node:fs")).readFileSync("rtvq.wasm"));
        try {{ {code} }} catch (error) {{ console.log(error.message) }}
    """
    assert message in output("node", "--input-type=module", "-e", program, cwd=wasm, text=True)


@pytest.mark.parametrize(
    ("kind", "language", "name"), [("c", "c", "tone.c"), ("wasm", "js", "tone.mjs")]
)
def test_the_manuals_examples_run(request, kind, language, name):
    place = request.getfixturevalue(kind).parent
    code, command = re.search(f"```{language}\n(.*?)```\n\n```sh\n(.*?)```", PAGE, re.S).groups()
    (place / name).write_text(code)
    sent, heard = map(float, output("sh", "-ec", command, cwd=place, text=True).split())
    assert heard == pytest.approx(sent, abs=0.01) and abs(sent) > 0.1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("wasm out", "apt install lld"),
        ("c out", "apt install gcc)"),
        ("c out --target aarch64", "apt install gcc-aarch64-linux-gnu"),
        ("c out --target mips", "x86_64 or aarch64"),
        ("c out --target aarch64 --cpu x86-64-v3", "does not suit"),
        ("wasm out --cpu x86-64", "are for c"),
    ],
)
def test_a_missing_linker_or_a_wrong_target_gives_one_line(cli, monkeypatch, line, message):
    monkeypatch.setenv("PATH", "")
    for name in ("CC", "AR", "WASM_LD"):
        monkeypatch.delenv(name, raising=False)
    status, _, err = cli("export", *line.split())
    assert (status, err.count("\n")) == (1, 1)
    assert message in err
    assert not Path("out").exists()


def test_files_that_exist_are_kept(cli, c):
    Path("rtvq.h").write_text("mine")
    assert "--force" in cli("export", "c", ".").err
    assert Path("rtvq.h").read_text() == "mine"
