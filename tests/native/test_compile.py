"""The disk cache and the compile options, which rest on Numba's private names."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import rtvq
from rtvq.native.cache import source_digest
from rtvq.native.compile import entry, kernel

CALLEE = """
from rtvq.native.compile import kernel

@kernel
def inner(x):
    return x + {}
"""
CALLER = """
from rtvq.callee import inner
from rtvq.native.compile import entry

@entry
def outer(x):
    return inner(x)
"""
OVERRUN = """
import numpy as np
from rtvq.native.compile import entry
from rtvq.native.vector import load

@entry
def last(array):
    return load(array, 4, 8)[7]
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the native layer, with a kernel and its caller in two files."""
    source, copy = Path(rtvq.__file__).parent, tmp_path / "rtvq"
    shutil.copytree(source / "native", copy / "native", ignore=lambda *_: ["__pycache__"])
    shutil.copy(source / "errors.py", copy)
    (copy / "__init__.py").touch()
    (copy / "callee.py").write_text(CALLEE.format(1))
    (copy / "caller.py").write_text(CALLER)
    return copy


def start(package, code="from rtvq.caller import outer; print(outer(1))", **settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", code],
        cwd=package.parent,
        env=inherited | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def outcome(process):
    """(what it printed, whether it said that it was compiling)"""
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out.strip(), "compiling" in err


def test_the_cache_survives_a_race_and_notices_an_edit_to_a_callee(package):
    first_runs = [start(package), start(package)]
    assert [outcome(run)[0] for run in first_runs] == ["2", "2"]
    assert outcome(start(package)) == ("2", False)
    (package / "callee.py").write_text(CALLEE.format(10))
    assert outcome(start(package)) == ("11", True)


@pytest.mark.parametrize(
    "line",
    [
        "from rtvq.a.b.callee import inner",
        "from rtvq.a.b import (\n    callee,\n)\ninner = callee.inner",
        "from rtvq.a import inner",
        "from .a.b.callee import inner",
        "import rtvq.a.b.callee\ninner = rtvq.a.b.callee.inner",
    ],
    ids=range(5),
)
def test_the_stamp_follows_imports_to_any_depth(package, monkeypatch, line):
    (deep := package / "a" / "b").mkdir(parents=True)
    (package / "a" / "__init__.py").write_text("from .b.callee import inner")
    (package / "caller.py").write_text(line)
    monkeypatch.setattr("rtvq.native.cache._PACKAGE", package)
    stamps = set()
    for number, edited in enumerate([deep, deep, package]):
        (edited / "callee.py").write_text(CALLEE.format(number))
        stamps.add(source_digest.__wrapped__(package / "caller.py"))
    assert len(stamps) == 2  # the last edit is to a module that it does not import


def test_a_damaged_cache_is_compiled_again(package):
    outcome(start(package))
    (file,) = (package / "__pycache__").iterdir()
    whole, middle = file.read_bytes(), file.stat().st_size // 2
    for damaged in (b"", whole[:middle], whole[:middle] + bytes(64) + whole[middle + 64 :]):
        file.write_bytes(damaged)
        assert outcome(start(package)) == ("2", True)
    assert outcome(start(package)) == ("2", False)


@pytest.mark.parametrize("line", ["demo", "latency", "decode take.rtvq"])
def test_disabling_the_compiler_gives_one_line(command, line):
    rtvq.write("take.rtvq", np.zeros(64), 48_000)
    settings = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([*command, *line.split()], env=settings, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "NUMBA_DISABLE_JIT" in done.stderr
    assert os.listdir() == ["take.rtvq"]


@pytest.mark.parametrize("home_is_writable", [True, False])
def test_a_read_only_install_works(package, home_is_writable):
    (package / "__pycache__").touch()  # a file in the folder's place stops even root
    home = str(package.parent / "home" if home_is_writable else package / "__pycache__")
    settings = {"HOME": home, "XDG_CACHE_HOME": home}
    assert outcome(start(package, **settings)) == ("2", True)
    assert outcome(start(package, **settings)) == ("2", not home_is_writable)


def test_bounds_checks_cover_vectors(package):
    (package / "overrun.py").write_text(OVERRUN)
    code = "from rtvq.overrun import *; print(last(np.arange(12))); last(np.arange(11))"
    out, err = start(package, code, NUMBA_BOUNDSCHECK="1").communicate()
    assert out == "11\n"
    assert "IndexError" in err


def test_compiled_code_cannot_allocate():
    def allocates(size):
        return np.zeros(size)[0]

    assert numba.njit(allocates)(3) == 0
    with pytest.raises(numba.NumbaError, match="zeros"):
        entry(allocates)(3)


def test_python_cannot_call_a_kernel():
    with pytest.raises(TypeError, match="from a kernel"):
        kernel(lambda: 0)()
