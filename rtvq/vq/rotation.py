"""The rotation path of SRMVQ: M - 1 plane rotations from stored cosine and sine pairs.

`R = G(0, 1) G(0, 2) ... G(0, M - 1)`, where `G(0, k)` is `[[cos, -sin], [sin, cos]]` in the plane
of axes 0 and k. The kernels turn `LANES` vectors at once, each by its own rotation:

    block   (rows, M, LANES)     component m of lane l's vector, for any number of rows
    turns   (M - 1, 2, LANES)    the cosine and sine of lane l's rotation in plane (0, k + 1)

They multiply and add separately, so they give the same bits on every processor.
"""

from rtvq.native.compile import inline
from rtvq.native.memory import Array
from rtvq.native.vector import LANES, Vector, load, store


@inline
def turn(first: Vector, other: Vector, cos: Vector, sin: Vector) -> tuple[Vector, Vector]:
    """Rotate in one plane: component 0, and the plane's other one."""
    return cos * first - sin * other, sin * first + cos * other


@inline
def _turn(block: Array, row: int, first: Vector, axis: int, cos: Vector, sin: Vector) -> Vector:
    """Component 0 is in every plane, so it stays in a register."""
    first, other = turn(first, load(block, (row, axis, 0), LANES), cos, sin)
    store(block, (row, axis, 0), other)
    return first


@inline
def rotate(block: Array, row: int, turns: Array) -> None:
    """Replace one row's vectors `v` by `R v`."""
    first = load(block, (row, 0, 0), LANES)
    for plane in range(block.shape[1] - 2, -1, -1):
        cos, sin = load(turns, (plane, 0, 0), LANES), load(turns, (plane, 1, 0), LANES)
        first = _turn(block, row, first, plane + 1, cos, sin)
    store(block, (row, 0, 0), first)


@inline
def rotate_back(block: Array, row: int, turns: Array) -> None:
    """Replace one row's vectors `v` by `R' v`. On the rows of a matrix `H`, that gives `H R`."""
    first = load(block, (row, 0, 0), LANES)
    for plane in range(block.shape[1] - 1):
        cos, sin = load(turns, (plane, 0, 0), LANES), load(turns, (plane, 1, 0), LANES)
        first = _turn(block, row, first, plane + 1, cos, -sin)
    store(block, (row, 0, 0), first)
