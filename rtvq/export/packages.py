"""The files of each kind of export, and the linkers that make them."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from llvmlite import binding

from rtvq.codec.preset import Preset
from rtvq.errors import RtvqError
from rtvq.export.objects import SYMBOLS, Machine, compile_object
from rtvq.native.processors import baselines

_ASSETS = Path(__file__).with_name("assets")
_ARCHITECTURES = ("x86_64", "aarch64", "arm64")
_WASM_FEATURES = "+simd128,+bulk-memory,+sign-ext,+nontrapping-fptoint"


class Package:
    """Making one finds its linkers, so that a missing one is reported before any compiling."""

    machine: Machine
    _assets: tuple[str, ...]
    _commands: dict[str, list[str]]  # for each file that is linked; its name and the object follow

    @property
    def files(self) -> list[str]:
        return [*self._commands, *self._assets]

    def build(self, preset: Preset, folder: Path) -> None:
        (folder / "rtvq.o").write_bytes(compile_object(preset, self.machine))
        for name, command in self._commands.items():
            done = subprocess.run(
                [*command, name, "rtvq.o"], cwd=folder, capture_output=True, text=True
            )
            if done.returncode:
                reason = done.stderr.strip().partition("\n")[0] or f"status {done.returncode}"
                raise RtvqError(f"{command[0]} could not make {name}: {reason}")
        for name in self._assets:
            text = (_ASSETS / name).read_text(encoding="utf-8")
            text = text.replace("@PRESET@", preset.digest.hex())
            (folder / name).write_text(text.replace("@MACHINE@", str(self.machine)), "utf-8")


class C(Package):
    _assets = ("rtvq.h",)

    def __init__(self, target: str | None, cpu: str | None) -> None:
        own = binding.get_process_triple()
        triple = own if target is None else target if "-" in target else f"{target}-linux-gnu"
        architecture = triple.partition("-")[0]
        if architecture not in _ARCHITECTURES:
            raise RtvqError(f"a target must be for x86_64 or aarch64, not {target!r}")
        if cpu is not None and cpu not in baselines(architecture):
            raise RtvqError(f"--cpu {cpu} does not suit {triple}")
        if target is None and cpu is None:
            features = binding.get_host_cpu_features().flatten()
            self.machine = Machine(triple, binding.get_host_cpu_name(), features)
        else:
            self.machine = Machine(triple, cpu or next(iter(baselines(architecture))))
        prefix, suffix = ("", "") if target is None else (f"{triple}-", f"-{triple}")
        suffix = suffix.replace("_", "-")  # as Debian names its packages
        compiler = _tool("CC", f"{prefix}gcc" if prefix else "cc", f"gcc{suffix}")
        ending = (
            "dylib" if "apple" in triple else "dll" if re.search("windows|mingw", triple) else "so"
        )
        name = ["-Wl,-soname,librtvq.so"] if ending == "so" else []
        self._commands = {
            "librtvq.a": [*_tool("AR", f"{prefix}ar", f"binutils{suffix}"), "rcs"],
            f"librtvq.{ending}": [*compiler, "-shared", *name, "-o"],
        }


class Wasm(Package):
    machine = Machine("wasm32-unknown-unknown", "mvp", _WASM_FEATURES)
    _assets = ("rtvq.mjs", "rtvq.d.mts", "example.html", "example-worklet.mjs")

    def __init__(self) -> None:
        exports = [f"--export={name}" for name in (*SYMBOLS, "__heap_base")]
        options = ["--no-entry", "--strip-all", *exports, "-o"]
        self._commands = {"rtvq.wasm": [*_tool("WASM_LD", "wasm-ld", "lld"), *options]}


def _tool(variable: str, usual: str, package: str) -> list[str]:
    """The command that an environment variable names, or else the usual one."""
    name, *options = shlex.split(os.environ.get(variable, "")) or [usual]
    if (path := shutil.which(name)) is None:
        raise RtvqError(
            f"cannot find {name}; install it (on Debian: apt install {package}), or set {variable}"
        )
    return [os.path.abspath(path), *options]
