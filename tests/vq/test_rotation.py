import numpy as np
import pytest

from rtvq.vq.angles import aligned_turns
from rtvq.vq.cells import transform
from tests.vq.model import random_stages, rotation_matrix


@pytest.mark.parametrize(("dimension", "count"), [(2, 1), (3, 8), (4, 21), (64, 9)])
@pytest.mark.parametrize("back", [False, True])
def test_compiled_rotation_equals_the_matrix_product(dimension, count, back):
    rng = np.random.default_rng(0)
    (stage,) = random_stages(rng, [5], dimension)
    cells, vectors = rng.integers(5, size=count), rng.normal(size=(dimension, count))
    turned = transform(stage, cells, vectors, back=back)
    for cell, vector, found in zip(cells, vectors.T, turned.T, strict=True):
        matrix = stage.scales[cell] * rotation_matrix(stage.turns[cell])
        np.testing.assert_allclose(found, (matrix.T if back else matrix) @ vector, atol=1e-5)


def test_aligned_turns_point_axis_0_along_each_cells_long_tail():
    rng = np.random.default_rng(1)
    directions, cells = rng.normal(size=(6, 5)), rng.integers(6, size=3000)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    errors = directions[cells].T * (rng.exponential(size=3000) - 1)
    found = [rotation_matrix(turns)[:, 0] for turns in aligned_turns(errors, cells, 6)]
    np.testing.assert_allclose(found, directions, atol=1e-5)
