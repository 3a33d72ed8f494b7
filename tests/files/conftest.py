import io

import numpy as np
import pytest

import rtvq
from rtvq.files import chunks


@pytest.fixture(scope="session")
def coded(music):
    """Three seconds of stereo as a `.rtvq` file. The last frame is padded."""
    stream = io.BytesIO()
    rtvq.write(stream, music(144_005), 48_000)
    return stream.getvalue()


@pytest.fixture(scope="session")
def decoded(coded):
    return rtvq.read(io.BytesIO(coded))[0]


@pytest.fixture(scope="session")
def parts(coded):
    """The chunks of `coded`."""
    return list(chunks.Scanner(io.BytesIO(coded)))


@pytest.fixture(scope="session")
def own_preset():
    """A preset other than the shipped one."""
    default = rtvq.Preset.default()
    return rtvq.Preset({**default, "steps": default["steps"] * np.float32(0.9)})
