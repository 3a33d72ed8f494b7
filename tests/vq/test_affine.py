import numpy as np
import pytest

from rtvq.vq import ATVQ
from rtvq.vq.affine import Affine, fit_second, fit_transforms
from tests.vq import model

WEIGHTS = pytest.mark.parametrize("kind", ["none", "diagonal"])


def problem(kind, count, sizes=(6, 9), dimension=5):
    rng = np.random.default_rng(0)
    shapes = (sizes[0], dimension), (sizes[0], dimension, dimension), (sizes[1], dimension)
    tables = Affine(*(rng.normal(size=shape).astype(np.float32) for shape in shapes))
    weights = model.random_weights(rng, kind, count, dimension)
    return (
        tables,
        model.random_indices(rng, sizes, count),
        rng.normal(size=(count, dimension)),
        weights,
    )


def codewords(tables, indices):
    i, j = indices.T
    return tables.first[i] + np.einsum("nab,nb->na", tables.transforms[i], tables.second[j])


@WEIGHTS
@pytest.mark.parametrize("count", [12, 500])
def test_no_step_raises_the_distortion(kind, count):
    tables, indices, targets, weights = problem(kind, count)
    history = []
    for step in (fit_transforms, fit_second) * 3:
        history.append(model.distortions(targets - codewords(tables, indices), weights).sum())
        tables = step(tables, indices, targets, weights)
    assert np.diff(history).max() < 1e-7 * history[0]


@WEIGHTS
@pytest.mark.parametrize("count", [15, 300], ids=["underdetermined", "overdetermined"])
def test_steps_equal_minimum_norm_least_squares_on_the_samples(kind, count):
    tables, indices, targets, weights = problem(kind, count)
    roots = np.ones_like(targets) if weights is None else np.sqrt(weights.astype(float))
    i, j = indices.T

    fitted = fit_transforms(tables, indices, targets, weights)
    for cell, row in ((cell, row) for cell in set(i) for row in range(5)):
        root = roots[i == cell, row]
        both = np.column_stack([tables.second[j[i == cell]], targets[i == cell, row]])
        mean = np.average(both, axis=0, weights=root**2)
        centred = root[:, None] * np.round(both - mean, 12)
        wanted = np.linalg.lstsq(centred[:, :-1], centred[:, -1], rcond=1e-6)[0]
        np.testing.assert_allclose(fitted.transforms[cell, row], wanted, atol=1e-4)
        assert fitted.first[cell, row] == pytest.approx(mean[-1] - wanted @ mean[:-1], abs=1e-4)

    fitted = fit_second(tables, indices, targets, weights)
    for entry in set(j):
        own = j == entry
        left = np.vstack(roots[own, :, None] * tables.transforms[i[own]])
        right = (roots * (targets - tables.first[i]))[own].ravel()
        np.testing.assert_allclose(fitted.second[entry], np.linalg.lstsq(left, right)[0], atol=1e-4)


@WEIGHTS
def test_search_with_all_survivors_equals_brute_force(kind):
    tables, _, targets, weights = problem(kind, 70)
    paths, quantiser = model.all_paths((6, 9)), ATVQ(tables)
    np.testing.assert_allclose(quantiser.decode(paths), codewords(tables, paths), atol=1e-5)
    costs = model.distortions(
        targets - codewords(tables, paths)[:, None], None if weights is None else weights[None]
    )
    assert np.array_equal(
        quantiser.encode(targets, weights=weights, survivors=6), paths[costs.argmin(axis=0)]
    )
