"""`rtvq compile`, and what then starts with no compiling."""

import ctypes
import importlib
import os
import pkgutil
import shutil
import signal
import subprocess
from pathlib import Path

import rtvq
from rtvq.cli.commands.compile import GROUPS
from rtvq.cli.exits import run_guarded
from rtvq.native.compile import UNITS
from rtvq.native.processors import baselines, runnable_baselines

PROGRAM = """
import numpy as np, rtvq, rtvq.vq
from rtvq.analysis.sign_lms import SignLMS
from rtvq.cli import main

for line in ("demo", "encode rtvq-demo-original.wav x.rtvq", "decode x.rtvq x.wav",
             "stream x.wav y.wav --filter highpass:80", "analyze x.wav --json"):
    assert main(line.split()) == 0
vectors = np.random.default_rng(0).normal(size=(200, 4))
rtvq.vq.SRMVQ.fit(vectors, (2, 2), weights=np.ones(4))
SignLMS(4).process(vectors[:, 0])
with rtvq.Relay(port=0, bind="127.0.0.1"):
    print(rtvq.__file__)
"""


def test_the_groups_hold_all_the_code():
    for module in pkgutil.walk_packages(rtvq.__path__, "rtvq."):
        if not module.name.startswith(("rtvq.__main__", "rtvq.freezing")):
            source = Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8")
            assert "\n@entry" not in source  # only one with fixed types can be made in advance
            importlib.import_module(module.name)
    listed = sorted(f"rtvq.{name}" for group in GROUPS for name in group)
    assert listed == sorted(name for name in UNITS if name.startswith("rtvq."))


def test_a_read_only_install_for_a_baseline_starts_warm(command, tmp_path):
    source, site = Path(rtvq.__file__).parent, tmp_path / "site"
    shutil.copytree(source, site / "rtvq", ignore=lambda *_: ["__pycache__"])
    shutil.copytree(source.parent / "presets", site / "rtvq" / "presets")
    settings = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    settings |= {"PYTHONPATH": str(site), "HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    least = next(iter(baselines()))
    subprocess.run([*command, "compile", "--cpu", least], env=settings, check=True)

    # Root can write anywhere, so the files are compared too.
    cache = site / "rtvq" / "__pycache__"
    before = {path: path.stat().st_mtime_ns for path in cache.glob("*.nbc")}
    for path in (*before, cache):
        path.chmod(0o555)
    done = subprocess.run([command[0], "-c", PROGRAM], env=settings, capture_output=True, text=True)
    cache.chmod(0o755)
    assert done.returncode == 0, done.stderr
    assert str(site) in done.stdout
    assert "compiling" not in done.stderr
    assert {path: path.stat().st_mtime_ns for path in cache.glob("*.nbc")} == before


def test_a_baseline_is_used_only_if_the_processor_has_all_of_it(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    nehalem = "+sse2,+cx16,+sahf,+popcnt,+sse3,+sse4.1,+sse4.2,+ssse3"
    haswell = f"{nehalem},+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave,-avx512f"
    assert runnable_baselines(haswell) == ["x86-64-v3", "x86-64-v2", "x86-64"]
    assert runnable_baselines(haswell.replace("+fma", "-fma")) == ["x86-64-v2", "x86-64"]
    assert runnable_baselines("") == []


def test_an_interrupt_inside_a_callback_still_stops_a_command(capfd):
    def command():
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
        return (lambda: 0)()

    assert run_guarded(command) == 130
    assert capfd.readouterr().err == "rtvq: interrupted\n"


def test_nowhere_to_write_gives_one_line(cli, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", os.devnull)
    status, _, err = cli("compile")
    assert (status, err.count("\n")) == (1, 1)
    assert "NUMBA_CACHE_DIR" in err
