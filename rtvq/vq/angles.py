"""Fitting a stage's rotations, one angle at a time.

Let `u = G(0, 1) ... G(0, k - 1) e0`. Adding `d` to angle k turns the stage's output in the plane
of `u` and axis k. Where the output has coordinates `(a, b)` in that plane, it moves by

    (cos d - 1) (a, b) + sin d (-b, a)

so the distortion is a quadratic in `(cos d - 1, sin d)`, and five sums over a cell determine it.
"""

import numpy as np
from numba import types

from rtvq.native.compile import reads, typed_entry
from rtvq.native.memory import Array
from rtvq.vq.cells import cell_sums, per_sample
from rtvq.vq.metric import Metric
from rtvq.vq.stages import Floats, Integers, turns_of

_STARTS = np.linspace(-np.pi, np.pi, 8, endpoint=False)
_NEWTON_STEPS = 6


@typed_entry(reads(types.int32), *[reads(types.float32)] * 7, types.float64[:, ::1])
def _plane_sums(
    cells: Array,
    a: Array,
    b: Array,
    pull_u: Array,
    pull_k: Array,
    uu: Array,
    uk: Array,
    kk: Array,
    sums: Array,
) -> None:
    """With `p = (a, b)` and `q = (-b, a)`: `pull . p`, `pull . q`, `p'Wp`, `p'Wq` and `q'Wq`."""
    for n in range(cells.size):
        cell, aa, ab, bb = np.uintp(cells[n]), a[n] * a[n], a[n] * b[n], b[n] * b[n]
        sums[cell, 0] += a[n] * pull_u[n] + b[n] * pull_k[n]
        sums[cell, 1] += a[n] * pull_k[n] - b[n] * pull_u[n]
        sums[cell, 2] += aa * uu[n] + (ab + ab) * uk[n] + bb * kk[n]
        sums[cell, 3] += ab * (kk[n] - uu[n]) + (aa - bb) * uk[n]
        sums[cell, 4] += bb * uu[n] - (ab + ab) * uk[n] + aa * kk[n]


def _best_step(sums: Floats, damping: Floats) -> Floats:
    """The global minimum of `Re(first z + second z^2)` on the circle `z = exp(i d)`.

    It has at most two dips, so Newton's method from eight starts finds both.
    """
    pull_p, pull_q, pp, pq, qq = sums.T[..., None]
    first = -2 * (pull_p + pp + damping[:, None] * (pp + qq) / 2 - 1j * (pull_q + pq))
    second = (pp - qq) / 2 - 1j * pq
    steps = np.tile(_STARTS, (len(sums), 1))
    for _ in range(_NEWTON_STEPS):
        z = np.exp(1j * steps)
        slope, bend = -(z * (first + 2 * second * z)).imag, (z * (first + 4 * second * z)).real
        steps -= np.clip(slope / (abs(bend) + 1e-100), -np.pi / 8, np.pi / 8)
    steps = np.column_stack([np.zeros(len(sums)), steps])  # no step wins a tie
    z = np.exp(1j * steps)
    best: Floats = steps[np.arange(len(sums)), (z * (first + second * z)).real.argmin(axis=1)]
    return best


def fit_turns(
    turns: Floats, cells: Integers, outputs: Floats, pull: Floats, metric: Metric, damping: Floats
) -> Floats:
    """New turns for a stage whose `outputs` are `s R v`, given the `pull`, `W e`."""
    angles = np.arctan2(turns[..., 1], turns[..., 0], dtype=np.float64)
    pull, row = pull.copy(), metric.upper_row(0)
    a, pull_u, uu = outputs[0], pull[0], row[0]
    across = row[1:]  # W, from u to the axes from k on
    for k in range(1, len(outputs)):
        b, pull_k, row = outputs[k], pull[k], metric.upper_row(k)
        uk, kk = across[0] if len(across) else np.zeros_like(uu), row[0]
        sums = np.zeros((len(turns), 5))
        rows = (np.ascontiguousarray(x, np.float32) for x in (a, b, pull_u, pull_k, uu, uk, kk))
        _plane_sums(*(np.ascontiguousarray(cells, np.int32), *rows, sums))
        step = _best_step(sums, damping)
        angles[:, k - 1] += step
        if k == len(outputs) - 1:
            break

        cos, sin = per_sample(turns_of(step), cells)
        along_u, along_k = (cos - 1) * a - sin * b, (cos - 1) * b + sin * a
        pull_u -= along_u * uu + along_k * uk
        pull_k -= along_u * uk + along_k * kk
        pull[k + 1 : k + len(row)] -= along_u * across[1:] + along_k * row[1:]

        cos, sin = per_sample(turns_of(angles[:, k - 1]), cells)  # u becomes cos u + sin e_k
        a = cos * (a + along_u) + sin * (b + along_k)
        pull_u = cos * pull_u + sin * pull_k
        uu = cos * cos * uu + 2 * cos * sin * uk + sin * sin * kk
        across = cos * across[1:] + sin * row[1:]
    return turns_of(angles)


def aligned_turns(errors: Floats, cells: Integers, size: int) -> Floats:
    """Turns that take axis 0 to the direction in which each cell's errors, (M, n), spread most.

    Of its two senses, they take that of the longer tail.
    """
    scatter = np.stack([cell_sums(errors * component, cells, size) for component in errors], 1)
    directions = np.linalg.eigh(scatter).eigenvectors[..., -1]
    along = np.einsum("in,in->n", per_sample(directions, cells), errors)
    directions[cell_sums(along * abs(along), cells, size) < 0] *= -1
    lengths = np.hypot.accumulate(directions, axis=1)
    return turns_of(np.arctan2(directions[:, 1:], lengths[:, :-1]))
