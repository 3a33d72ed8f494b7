"""Matplotlib, which is an optional extra."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rtvq.errors import RtvqError
from rtvq.files.paths import Name, open_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@contextlib.contextmanager
def saved_figure(
    name: Name, size: tuple[float, float], force: bool = False, inputs: Iterable[Name | None] = ()
) -> Iterator["Figure"]:
    """An empty figure, of a size in inches, that is saved when the `with` block ends well.

    The name's ending picks the format. What could stop the saving is raised before the block.
    """
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise RtvqError("plots need matplotlib: pip install 'rtvq[plot]'") from error
    figure = Figure(figsize=size, dpi=120, layout="constrained")
    kind = Path(name).suffix[1:].lower() or "png"
    if kind not in figure.canvas.get_supported_filetypes():
        raise RtvqError(f"cannot draw to {name}: end it in .png, .svg or .pdf")
    with open_output(name, force=force, inputs=inputs) as stream:
        yield figure
        figure.savefig(stream, format=kind)
