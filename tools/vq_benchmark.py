"""Time SRMVQ's encoder beside faiss's residual quantiser and scipy.cluster.vq, on one core.

    python -m tools.vq_benchmark

Each library trains its own two stages on the same vectors, and encodes others. Times are processor
time, the best of several interleaved rounds. The output is Markdown.
"""

import argparse
import math
import os
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # read when the libraries load

import faiss
import numpy as np
from scipy.cluster.vq import kmeans2, vq

from rtvq.vq import SRMVQ
from rtvq.vq.stages import Floats
from tools.paper_tables import heading, row

CASES = ((2, 4), (4, 6), (10, 5), (10, 7), (16, 8), (48, 5), (48, 7), (64, 8))
"""The dimension, and the bits of each stage."""

SURVIVORS = (1, 4, 16)
BATCHES = (1, 100, 20_000)
CORRELATION = 0.9
ROUND_SECONDS = 0.004

Encoder = Callable[[Floats], Any]


def gauss_markov(rng: np.random.Generator, count: int, dimension: int) -> Floats:
    """Blocks of a first-order autoregressive process of unit variance."""
    axes = np.arange(dimension)
    covariance = CORRELATION ** abs(axes - axes[:, None])
    return rng.multivariate_normal(np.zeros(dimension), covariance, count).astype(np.float32)


class Scipy:
    """Two k-means codebooks, one after the other. It has no survivors."""

    def __init__(self, vectors: Floats, bits: int) -> None:
        self.first, cells = kmeans2(vectors, 1 << bits, minit="points", seed=0)
        self.second, _ = kmeans2(vectors - self.first[cells], 1 << bits, minit="points", seed=0)

    def encode(self, vectors: Floats) -> Any:
        cells, _ = vq(vectors, self.first, check_finite=False)
        return cells, vq(vectors - self.first[cells], self.second, check_finite=False)[0]

    def decode(self, indices: Any) -> Any:
        return self.first[indices[0]] + self.second[indices[1]]


class Faiss:
    """The residual quantiser, which can search directly or with tables of inner products."""

    def __init__(self, vectors: Floats, bits: int) -> None:
        self.quantiser = faiss.ResidualQuantizer(vectors.shape[1], 2, bits)
        self.quantiser.cp.max_points_per_centroid = len(vectors)  # or it trains on a subset
        self.quantiser.train(vectors)
        self.quantiser.compute_codebook_tables()

    def configured(self, survivors: int, tables: bool) -> Any:
        quantiser = faiss.clone_Quantizer(self.quantiser)
        quantiser.max_beam_size, quantiser.use_beam_LUT = survivors, int(tables)
        return quantiser


def best_times(encoders: list[Encoder], vectors: Floats, rounds: int) -> list[float]:
    """Seconds for one call of each. A first call warms up, and sets how many make a round."""
    timers = [
        timeit.Timer(partial(encode, vectors), timer=time.process_time) for encode in encoders
    ]
    calls = [math.ceil(ROUND_SECONDS / (timer.timeit(1) + 1e-6)) for timer in timers]
    times = [[t.timeit(n) / n for t, n in zip(timers, calls, strict=True)] for _ in range(rounds)]
    return list(np.min(times, axis=0))


def snr(vectors: Floats, decoded: Floats) -> str:
    return f"{10 * np.log10(np.mean(vectors**2) / np.mean((vectors - decoded) ** 2)):.2f}"


def compare(dimension: int, bits: int, training: int, rounds: int) -> Iterator[str]:
    """One row for each number of survivors."""
    rng = np.random.default_rng(0)
    train, test = (gauss_markov(rng, n, dimension) for n in (training, BATCHES[-1]))
    ours, by_faiss, by_scipy = (
        SRMVQ.fit(train, (bits, bits)),
        Faiss(train, bits),
        Scipy(train, bits),
    )
    for survivors in SURVIVORS:
        encode = partial(ours.encode, survivors=survivors)
        direct, tabled = (by_faiss.configured(survivors, tables) for tables in (False, True))
        encoders: list[Encoder] = [encode, direct.compute_codes, tabled.compute_codes]
        if survivors == 1:
            encoders.append(by_scipy.encode)
        times = [best_times(encoders, test[:count], rounds) for count in BATCHES]
        nanoseconds = [f"{seconds / len(test) * 1e9:.0f}" for seconds in times[-1]]
        ratios = [f"{min(others) / own:.1f}" for own, *others in times]
        quality = [
            snr(test, ours.decode(encode(test))),
            snr(test, direct.decode(direct.compute_codes(test))),
        ]
        if survivors == 1:
            quality.append(snr(test, by_scipy.decode(by_scipy.encode(test))))
        columns = (" / ".join(cells) for cells in (nanoseconds, ratios, quality))
        yield row(dimension, f"{bits}+{bits}", survivors, *columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--training", type=int, default=120_000, help="vectors (default: %(default)s)"
    )
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument(
        "--case", type=int, nargs=2, action="append", metavar=("M", "BITS"), help="may repeat"
    )
    options = parser.parse_args()
    print(
        heading(
            "M",
            "Bits",
            "Survivors",
            "ns per vector: rtvq / faiss / faiss with tables / scipy",
            f"Speed over the fastest, n = {' / '.join(map(str, BATCHES))}",
            "SNR in dB: rtvq / faiss / scipy",
        )
    )
    for dimension, bits in options.case or CASES:
        for line in compare(dimension, bits, options.training, options.rounds):
            print(line, flush=True)


if __name__ == "__main__":
    main()
