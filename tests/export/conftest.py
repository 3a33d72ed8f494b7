"""Both exports, with the preset of the frozen streams."""

import shutil

import pytest

from rtvq.cli import main
from tools.freeze_streams import FOLDER, PRESET


def exported(factory, kind, *tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"needs {' and '.join(missing)}")
    folder = factory.mktemp(kind) / "codec"
    assert main(["export", kind, str(folder), "--preset", str(FOLDER / PRESET)]) == 0
    return folder


@pytest.fixture(scope="session")
def c(tmp_path_factory):
    return exported(tmp_path_factory, "c", "cc", "ar", "nm")


@pytest.fixture(scope="session")
def wasm(tmp_path_factory):
    return exported(tmp_path_factory, "wasm", "wasm-ld", "node")
