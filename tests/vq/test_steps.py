from dataclasses import replace

import numpy as np
import pytest

from rtvq.errors import RtvqError
from rtvq.vq import steps
from rtvq.vq.stages import mirrored, turns_of
from rtvq.vq.steps import refine
from rtvq.vq.training import fit_stages
from tests.vq import model

WEIGHTS = pytest.mark.parametrize("kind", ["none", "diagonal", "full"])


class Problem:
    def __init__(self, kind, sizes, dimension, count):
        rng = np.random.default_rng(0)
        self.stages = model.random_stages(rng, sizes, dimension)
        self.indices = model.random_indices(rng, sizes, count)
        self.signs = rng.choice([-1, 1], self.indices.shape)
        self.weights = model.random_weights(rng, kind, count, dimension)
        other = model.random_stages(rng, sizes, dimension)
        self.targets = model.codewords(other, self.indices, self.signs)
        self.targets += 0.3 * rng.normal(size=self.targets.shape)

    def refined(self, stages, **freedom):
        return refine(stages, self.indices, self.targets, self.weights, self.signs, **freedom)

    def distortion(self, stages):
        errors = self.targets - model.codewords(stages, self.indices, self.signs)
        return model.distortions(errors, self.weights).sum()


def single_steps(before, after):
    """The tables after each step of a sweep, rebuilt from its result."""
    stages = list(before)
    for depth, final in enumerate(after):
        for name in ("codebook", "scales"):
            stages[depth] = replace(stages[depth], **{name: getattr(final, name)})
            yield depth, name, None, list(stages)
        for plane in range(final.turns.shape[1]):
            turns = np.hstack([final.turns[:, : plane + 1], before[depth].turns[:, plane + 1 :]])
            stages[depth] = replace(stages[depth], turns=turns)
            yield depth, "turns", plane, list(stages)


@WEIGHTS
@pytest.mark.parametrize(
    ("sizes", "dimension", "count"),
    [((7,), 2, 50), ((6, 5), 4, 400), ((3, 1, 4, 2), 4, 400), ((16, 16), 9, 20), ((2, 2), 3, 1)],
)
def test_no_step_raises_the_distortion(kind, sizes, dimension, count):
    problem = Problem(kind, sizes, dimension, count)
    stages = problem.stages
    history = [problem.distortion(stages)]
    for _ in range(3):
        before, stages = stages, problem.refined(stages)
        history += [problem.distortion(tables) for *_, tables in single_steps(before, stages)]
    assert np.diff(history).max() < 1e-6 * history[0]
    assert history[-1] < 0.6 * history[0]


@WEIGHTS
def test_undamped_steps_are_exact_minima(kind, monkeypatch):
    monkeypatch.setattr(steps, "DAMPING", 0.0)
    problem, rng = Problem(kind, (1, 2, 3), 4, 150), np.random.default_rng(1)
    for depth, name, plane, stages in single_steps(problem.stages, problem.refined(problem.stages)):
        reached, stage = problem.distortion(stages), stages[depth]
        for size in np.geomspace(0.003, 3, 12):
            table = getattr(stage, name).copy()
            if name == "turns":
                angles = np.arctan2(table[:, plane, 1], table[:, plane, 0])
                table[:, plane] = turns_of(angles + size * rng.choice([-1, 1], len(angles)))
            else:
                table += size * rng.normal(size=table.shape)
            if name == "scales":
                table = np.maximum(table, problem.stages[depth].scales / 4)
            rival = [*stages[:depth], replace(stage, **{name: table}), *stages[depth + 1 :]]
            assert problem.distortion(rival) >= reached * (1 - 1e-6)


@WEIGHTS
def test_a_planted_rotation_is_recovered(kind):
    rng, sizes = np.random.default_rng(2), (4, 12)
    planted = model.random_stages(rng, sizes, 5, angle=0.7)
    planted[0].turns[0] = (1, 0)
    indices = model.random_indices(rng, sizes, 2000)
    targets, weights = model.codewords(planted, indices), model.random_weights(rng, kind, 2000, 5)
    unturned = replace(planted[0], scales=np.ones(4), turns=turns_of(np.zeros((4, 4))))
    stages = (unturned, planted[1])
    for _ in range(150):
        stages = refine(stages, indices, targets, weights)
    found, wanted = (
        [
            scale * model.rotation_matrix(turns)
            for scale, turns in zip(s.scales, s.turns, strict=True)
        ]
        for s in (stages[0], planted[0])
    )
    # The second codebook can absorb any transform that all cells share.
    np.testing.assert_allclose(found @ np.linalg.inv(found[0]), wanted / wanted[0][0, 0], atol=0.01)


def test_unused_entries_and_frozen_tables_stay_put():
    problem = Problem("full", (40, 3), 4, 30)
    before, unused = problem.stages[0], np.setdiff1d(range(40), problem.indices[:, 0])
    after = problem.refined(problem.stages)[0]
    for name, table in vars(before).items():
        np.testing.assert_allclose(getattr(after, name)[unused], table[unused], atol=2e-7)
    frozen = problem.refined(problem.stages, scale=False, rotation=False)[0]
    assert np.array_equal(frozen.scales, before.scales)
    assert np.array_equal(frozen.turns, before.turns)


def test_refine_refuses_what_its_kernels_would_overrun():
    problem = Problem("none", (4, 3), 4, 30)
    with pytest.raises(RtvqError, match="stage 0 has indices 0 to 3"):
        refine(problem.stages, problem.indices + 2, problem.targets)
    with pytest.raises(RtvqError, match="indices must have shape"):
        refine(problem.stages, problem.indices[1:], problem.targets)


def test_symmetric_fit_finds_clusters_and_their_mirror_images():
    rng = np.random.default_rng(3)
    centres = 5 * np.eye(4)
    vectors = rng.choice([*centres, *-centres], 2000) + 0.1 * rng.normal(size=(2000, 4))
    (stage,) = fit_stages(vectors, [4], rng, symmetric=True)
    gaps = np.linalg.norm(centres[:, None] - mirrored(stage).codebook, axis=2)
    assert gaps.min(axis=1).max() < 0.05
