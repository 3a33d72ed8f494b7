import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
from scipy.cluster.vq import kmeans2, vq

from rtvq.errors import RtvqError
from rtvq.vq import ATVQ, MSVQ, SRMVQ, VQ, Quantiser
from tests.vq import model

KINDS = pytest.mark.parametrize(
    ("kind", "bits"), [(VQ, 4), (MSVQ, (2, 1, 2)), (SRMVQ, (2, 3)), (ATVQ, (2, 3))]
)
NOISE = np.random.default_rng(0).normal(size=(300, 3))


def ring(seed, count):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([np.cos(angles), np.sin(angles)]) + 0.005 * rng.normal(size=(count, 2))


def distortion(quantiser, vectors, weights=None):
    decoded = quantiser.decode(quantiser.encode(vectors, weights=weights))
    return model.distortions(vectors - decoded, weights).mean()


def test_plain_vq_is_as_good_as_scipys_k_means():
    vectors = np.random.default_rng(1).normal(size=(4000, 4))
    codebook, _ = kmeans2(vectors, 32, iter=20, minit="++", seed=0)
    assert distortion(VQ.fit(vectors, 5), vectors) < 1.01 * np.mean(vq(vectors, codebook)[1] ** 2)


@pytest.mark.parametrize("kind", [SRMVQ, ATVQ])
def test_transforms_follow_a_curve_that_msvq_cannot(kind):
    train, test = ring(1, 3000), ring(2, 1000)
    plain, structured = (distortion(method.fit(train, (3, 3)), test) for method in (MSVQ, kind))
    assert structured < 0.7 * plain


@KINDS
def test_weights_steer_the_training(kind, bits):
    weights = np.array([100, 1, 1])
    steered, blind = (kind.fit(NOISE, bits, weights=w) for w in (weights, None))
    assert distortion(steered, NOISE, weights) < 0.7 * distortion(blind, NOISE, weights)


@KINDS
@pytest.mark.parametrize("dimension", [2, 80])
def test_a_seeded_fit_repeats_and_survives_a_file(kind, bits, dimension, tmp_path):
    vectors = np.random.default_rng(2).normal(size=(200, dimension))
    first, second = (kind.fit(vectors, bits, iterations=1, seed=5) for _ in range(2))
    second.save(tmp_path / "tables")
    loaded, indices = Quantiser.load(tmp_path / "tables"), first.encode(vectors)
    assert type(loaded) is kind
    assert np.array_equal(loaded.encode(vectors), indices)
    assert np.array_equal(loaded.decode(indices), first.decode(indices))
    assert loaded.decode(loaded.encode(vectors[:0])).shape == (0, dimension)


@KINDS
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weights", [None, [1, 0, 0], [0, 0, 0]])
@pytest.mark.parametrize("distinct", [1, 2])
def test_degenerate_data_is_coded_exactly(kind, bits, distinct, weights):
    vectors = np.tile(NOISE[:distinct], (40, 1))
    weights = weights and np.array(weights)
    assert distortion(kind.fit(vectors, bits, weights=weights), vectors, weights) < 1e-9


@pytest.mark.parametrize("size", [1e-9, 1e13])
def test_training_does_not_depend_on_the_unit(size):
    usual, scaled = (distortion(SRMVQ.fit(x, (2, 2)), x) for x in (NOISE, size * NOISE))
    assert scaled / size**2 == pytest.approx(usual, rel=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: VQ.fit(NOISE[:, :1], 2), r"shape \(n, 2 to 1024\)"),
        (lambda _: VQ.fit(np.zeros((9, 1025)), 2), r"not \(9, 1025\)"),
        (lambda _: VQ.fit(NOISE, (2, 2)), "must number 1, not 2"),
        (lambda _: ATVQ.fit(NOISE, 4), "must number 2, not 1"),
        (lambda _: MSVQ.fit(NOISE, ()), "1 or more"),
        (lambda _: VQ.fit(NOISE, 2.5), "whole number"),
        (lambda _: VQ.fit(NOISE, 256), "at most 16 bits"),
        (lambda _: VQ.fit(NOISE, 9), "512 entries need"),
        (lambda _: VQ.fit(NOISE * np.inf, 2), "finite"),
        (lambda q: q.encode(NOISE[0]), r"shape \(n, 3\)"),
        (lambda q: q.encode(NOISE * 1j), "real numbers"),
        (lambda q: q.encode([*NOISE, [0, np.nan, 0]]), "finite"),
        (lambda q: q.encode([[0, -np.inf, 0]], weights=[1, 1, 1]), "finite"),
        (lambda q: q.encode(NOISE * 1e30), "float32"),
        (lambda q: q.encode(NOISE, survivors=0), "survivors"),
        (lambda q: q.encode(NOISE, weights=[1, 1]), "weights must have shape"),
        (lambda q: q.encode(NOISE, weights=[1, -1, 1]), "negative"),
        (lambda q: q.decode([[0, 4]]), "stage 1 has indices 0 to 3, not 4"),
        (lambda q: q.decode([[-1, 0]]), "not -1"),
        (lambda q: q.decode([[0.0, 1.0]]), "integers"),
        (lambda q: q.decode([0, 1]), r"shape \(n, 2\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(RtvqError, match=message):
        call(SRMVQ.fit(NOISE, (2, 2), iterations=0))


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        (SRMVQ, {"turns0": np.zeros((4, 1, 2))}, "turns must have shape"),
        (SRMVQ, {"turns0": np.ones((4, 2, 2))}, "a cosine and a sine"),
        (SRMVQ, {"scales0": np.full(4, np.nan)}, "finite"),
        (SRMVQ, {"codebook1": np.zeros((4, 2))}, "codebook must have shape"),
        (SRMVQ, {"codebook0": np.array([{}])}, "archive of numbers"),
        (SRMVQ, {"version": 2}, "version is 2"),
        (ATVQ, {"transforms": np.zeros((3, 3, 3))}, "transforms must have shape"),
    ],
)
def test_altered_files_are_refused(kind, change, message, tmp_path):
    path = tmp_path / "tables.npz"
    kind.fit(NOISE, (2, 2), iterations=0).save(path)
    with np.load(path) as archive:
        tables = dict(archive)
    np.savez(path, **tables | change)
    with pytest.raises(RtvqError, match=message):
        kind.load(path)


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "tables.npz"
    VQ.fit(NOISE, 2).save(path)
    with pytest.raises(RtvqError, match="holds VQ, not ATVQ"):
        ATVQ.load(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(RtvqError, match="not a saved quantiser"):
        VQ.load(path)


@pytest.mark.parametrize("kind", [MSVQ, SRMVQ, ATVQ])
def test_the_first_stages_decode_alone(kind):
    bits = (3, 3) if kind is ATVQ else (3, 3, 3)
    quantiser = kind.fit(NOISE, bits, iterations=3)
    indices = quantiser.encode(NOISE)
    errors = [np.square(quantiser.decode(indices[:, :n]) - NOISE).sum() for n in (1, 2, 3)]
    first = quantiser.tables.first if kind is ATVQ else quantiser.stages[0].codebook
    assert np.array_equal(quantiser.decode(indices[:, :1]), first[indices[:, 0]])
    assert np.square(NOISE).sum() > errors[0] > errors[1] >= errors[2]


def test_1024_dimensions():
    random = np.random.default_rng(0)
    centres = random.normal(size=(4, 1_024))
    vectors = centres[np.arange(64) % 4] + random.normal(0, 0.01, (64, 1_024))
    quantiser = SRMVQ.fit(vectors, (2, 1), iterations=1)
    assert np.abs(quantiser.decode(quantiser.encode(vectors)) - vectors).max() < 0.1


def test_a_small_file_cannot_take_much_memory(tmp_path):
    np.savez_compressed(tmp_path / "packed.npz", codebook0=np.zeros(10**7))
    with (
        zipfile.ZipFile(tmp_path / "claim.npz", "w") as archive,
        archive.open("a.npy", "w") as file,
    ):
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(file, header)
    tracemalloc.start()
    for name in ("packed", "claim"):
        with pytest.raises(ValueError, match="not a saved quantiser"):
            Quantiser.load(tmp_path / f"{name}.npz")
    assert tracemalloc.get_traced_memory()[1] < 10**6
    tracemalloc.stop()


def test_stages_import_without_numba():
    code = "import sys, rtvq.vq.stages; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
