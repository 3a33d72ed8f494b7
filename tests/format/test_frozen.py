"""Files that were once written must decode to the same samples in any release, on any processor."""

import json
import os
import platform
import subprocess
import sys

import llvmlite.binding
import numpy as np
import pytest

import rtvq
from tests.format import reference_decoder as reference
from tests.format.digests import digests
from tools import freeze_streams
from tools.freeze_streams import FOLDER, HASHES, PRESET, ROOT, digest

FROZEN = json.loads((FOLDER / HASHES).read_text())

PROCESSORS = [{"NUMBA_CPU_NAME": "generic"}]
if platform.machine() in ("x86_64", "AMD64") and llvmlite.binding.get_host_cpu_features()["avx2"]:
    PROCESSORS.append({"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"})


def test_the_package_gives_the_frozen_hashes():
    assert len(FROZEN) >= 6
    assert digests()["decoded"] == FROZEN


@pytest.mark.parametrize("name", FROZEN)
def test_the_reference_gives_the_frozen_hashes(name):
    pcm, sample_rate = reference.read((FOLDER / name).read_bytes())
    assert name.startswith(f"{sample_rate}hz-{pcm.shape[1]}ch")
    assert digest(pcm) == FROZEN[name]


@pytest.mark.parametrize("settings", PROCESSORS, ids=lambda settings: settings["NUMBA_CPU_NAME"])
def test_code_for_other_processors_decodes_and_conceals_alike(settings):
    output = subprocess.check_output(
        [sys.executable, "-m", "tests.format.digests"], cwd=ROOT, env=os.environ | settings
    )
    assert json.loads(output) == {"decoded": FROZEN, "concealed": digests()["concealed"]}


def test_the_frozen_preset_loads_and_codes(music, snr):
    fmt, pcm = rtvq.Format(48_000, 2, preset=FOLDER / PRESET), music(9600)
    assert snr(pcm, rtvq.Decoder(fmt).decode(rtvq.Encoder(fmt).encode(pcm))) > 20


def test_a_hash_sees_the_last_bit_but_not_the_sign_of_zero():
    pcm = np.float32([[0.0, 0.5]])
    assert digest(pcm) == digest(np.float32([[-0.0, 0.5]]))
    assert digest(pcm) != digest(np.float32([[0.0, 0.5 + 2**-24]]))


def test_the_tool_replaces_a_set_only_by_force(tmp_path):
    freeze_streams.main([str(tmp_path)])
    hashes = json.loads((tmp_path / HASHES).read_text())
    assert hashes == {path.name: digest(rtvq.read(path)[0]) for path in tmp_path.glob("*.rtvq")}

    (tmp_path / PRESET).write_bytes(b"older")
    with pytest.raises(SystemExit, match="--force"):
        freeze_streams.main([str(tmp_path)])
    assert (tmp_path / PRESET).read_bytes() == b"older"
    freeze_streams.main([str(tmp_path), "--force"])
    assert rtvq.Preset.load(tmp_path / PRESET).digest == rtvq.Preset.default().digest
