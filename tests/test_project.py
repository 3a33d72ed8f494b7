"""The docs' examples and links, and the direction of imports."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rtvq

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "presets" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Those that open a device run in tests/stream, on a JACK server.
EXAMPLE = re.compile(r"(?<!needs a sound device -->\n)```python\n(.*?)```", re.DOTALL)
EXAMPLES = {
    f"{page.name}:{number}": code
    for page in PAGES
    for number, code in enumerate(EXAMPLE.findall(page.read_text(encoding="utf-8")), 1)
}
# Each folder may import itself and those before it. None may be missing from this list.
LAYERS = [
    *("native", "vq"),
    *("codec/core", "codec/decode", "codec/encode/search", "codec/encode", "codec"),
    *("files", "filters", "analysis", "training"),
    *("stream/drivers", "stream/stages", "stream", "net", "link", "measure"),
    *("export", "freezing"),
    *("cli", "cli/commands"),
]
APART = {"net": {"stream/drivers"}}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example_runs(name, command):
    result = subprocess.run([sys.executable, "-c", EXAMPLES[name]], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def imported_folders(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in names:
            target = ROOT.joinpath(*name.split("."))
            folder = next(place for place in (target, *target.parents) if place.is_dir())
            if ROOT / "rtvq" in folder.parents:
                yield folder.relative_to(ROOT / "rtvq").as_posix()


def test_imports_run_one_way():
    for path in ROOT.glob("rtvq/*/**/*.py"):
        layer = path.parent.relative_to(ROOT / "rtvq").as_posix()
        allowed = set(LAYERS[: LAYERS.index(layer) + 1]) - APART.get(layer, set())
        assert set(imported_folders(path)) <= allowed, path


def test_the_changelog_has_this_version():
    assert f"## {rtvq.__version__}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
