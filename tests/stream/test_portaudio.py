"""The private names of sounddevice that rtvq relies on."""

import inspect
import re
from pathlib import Path

import pytest

import rtvq
from rtvq.stream.drivers import portaudio


def test_sounddevice_still_has_them():
    try:
        import sounddevice
    except OSError:
        pytest.skip("needs PortAudio (Debian: libportaudio2)")
    names = set(re.findall(r"sounddevice\.(_\w+)", inspect.getsource(portaudio)))
    assert "_StreamBase" in names
    assert names <= set(dir(sounddevice))
    assert hasattr(sounddevice._StreamBase, "_ptr")
    assert {"userdata", "wrap_callback"} <= set(
        inspect.signature(sounddevice._StreamBase).parameters
    )
    arguments = sounddevice._ffi.typeof("PaStreamCallback *").args
    kinds = ", ".join(kind.cname if kind.kind == "primitive" else "*" for kind in arguments)
    assert kinds == "*, *, unsigned long, *, unsigned long, *"


def test_no_other_module_uses_it():
    sources = Path(rtvq.__file__).parent.rglob("*.py")
    users = [path.name for path in sources if "import sounddevice" in path.read_text("utf-8")]
    assert users == ["portaudio.py"]
