from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rtvq.vq import SRMVQ, VQ
from rtvq.vq.outline import outline_of
from rtvq.vq.stages import plain_stage
from tests.vq import model

CASES = [((1,), 2), ((13,), 3), ((8, 8), 4), ((5, 7), 10), ((3, 1, 6, 5), 5), ((6, 4, 9), 64)]


def plain_beam(stages, vector, weights, survivors):
    paths = [[]]
    for depth, stage in enumerate(stages, 1):
        grown = np.array([[*path, index] for path in paths for index in range(len(stage.codebook))])
        costs = model.distortions(vector - model.codewords(stages[:depth], grown), weights)
        paths = grown[np.argsort(costs)[:survivors]]
    return paths[0]


def case(sizes, dimension, kind, count, angle=2.0):
    rng = np.random.default_rng(0)
    stages = model.random_stages(rng, sizes, dimension, angle)
    vectors = 1.3 * rng.normal(size=(count, dimension))
    return stages, vectors, model.random_weights(rng, kind, count, dimension)


@pytest.mark.parametrize("angle", [0.0, 2.0])
@pytest.mark.parametrize("kind", ["none", "diagonal"])
@pytest.mark.parametrize(("sizes", "dimension"), CASES)
def test_search_with_all_survivors_equals_brute_force(sizes, dimension, kind, angle):
    stages, vectors, weights = case(sizes, dimension, kind, 53, angle)
    paths, quantiser = model.all_paths(sizes), SRMVQ(stages)
    words = model.codewords(stages, paths)
    np.testing.assert_allclose(quantiser.decode(paths), words, atol=1e-5)
    costs = model.distortions(vectors - words[:, None], weights)
    found = quantiser.encode(vectors, weights=weights, survivors=10**9)
    assert np.array_equal(found, paths[costs.argmin(axis=0)])


@pytest.mark.parametrize("survivors", [1, 2, 7])
@pytest.mark.parametrize("kind", ["none", "diagonal"])
def test_fewer_survivors_equal_a_plain_beam_search(survivors, kind):
    stages, vectors, weights = case((5, 6, 3, 7), 6, kind, 35)
    found = SRMVQ(stages).encode(vectors, weights=weights, survivors=survivors)
    for n, path in enumerate(found):
        own = None if weights is None else weights[n]
        assert np.array_equal(path, plain_beam(stages, vectors[n], own, survivors))


@pytest.mark.parametrize("scale", [1e-10, 1, 1e10])
@pytest.mark.parametrize("dimension", [32, 77, 1_024])
def test_rounding_to_16_bits_costs_under_a_ten_thousandth(dimension, scale):
    rng = np.random.default_rng(2)
    books = [scale * rng.normal(size=(size, dimension)) for size in (9, 30)]
    books[1][1] *= 1_000  # each entry has its own unit
    books[1][0] = 0
    vectors, words = (
        scale * rng.normal(size=(50, dimension)),
        np.vstack(books[0][:, None] + books[1]),
    )
    quantiser = SRMVQ([plain_stage(book) for book in books])
    found = quantiser.decode(quantiser.encode(vectors, survivors=9))
    least = model.distortions(vectors - words[:, None]).min(axis=0)
    assert (model.distortions(vectors - found) < 1.0001 * least).all()


@pytest.mark.parametrize("scale", [1e-10, 1, 1e10])
@pytest.mark.parametrize(("count", "rank"), [(1, 3), (7, 6), (203, 11)])
def test_codebooks_in_few_directions_are_searched_as_exactly(count, rank, scale):
    """Entries come in near twins, which differ only outside the codebook's main directions."""
    rng = np.random.default_rng(3)
    main = rng.normal(size=(rank, 65))
    books = [rng.normal(size=(size, rank)).repeat(2, axis=0) @ main for size in (3, 125)]
    books = [scale * rng.permutation(book + 0.05 * rng.normal(size=book.shape)) for book in books]
    vectors = scale * (rng.normal(size=(count, rank)) @ main + 2 * rng.normal(size=(count, 65)))
    quantiser = SRMVQ([plain_stage(book) for book in books])
    assert outline_of(books[1], 4)
    found = quantiser.decode(quantiser.encode(vectors, survivors=6))
    least = model.distortions(vectors - np.vstack(books[0][:, None] + books[1])[:, None]).min(0)
    assert (model.distortions(vectors - found) < 1.0001 * least).all()


def test_a_large_offset_costs_no_accuracy():
    rng = np.random.default_rng(1)
    codebook, vectors = (np.float32(1e4 + rng.normal(size=(count, 4))) for count in (32, 200))
    wanted = model.distortions(vectors[:, None] - codebook).argmin(axis=1)
    assert np.array_equal(VQ([plain_stage(codebook)]).encode(vectors)[:, 0], wanted)


def test_a_few_huge_entries_cost_no_accuracy():
    rng = np.random.default_rng(1)
    codebook, vectors = (np.float32(rng.normal(size=(count, 32))) for count in (32, 200))
    codebook[:5] *= 1e5
    wanted = model.distortions(vectors[:, None] - codebook).argmin(axis=1)
    assert np.array_equal(VQ([plain_stage(codebook)]).encode(vectors)[:, 0], wanted)


def test_threads_can_share_a_quantiser():
    stages, vectors, _ = case((32, 32), 8, "none", 20000)
    quantiser = SRMVQ(stages)
    wanted = quantiser.encode(vectors)
    with ThreadPoolExecutor(2) as pool:
        found = np.vstack(list(pool.map(quantiser.encode, np.split(vectors, 10))))
    assert np.array_equal(found, wanted)
