"""Filters as the command line names them."""

import dataclasses
import re

from rtvq.errors import RtvqError
from rtvq.filters.base import Filter
from rtvq.filters.dynamics import Compressor, Gain, Gate
from rtvq.filters.equaliser import Highpass, HighShelf, Lowpass, LowShelf, Peak

_KINDS = {
    kind.__name__.lower(): kind
    for kind in (Gain, Highpass, Lowpass, Peak, LowShelf, HighShelf, Gate, Compressor)
}


def parse(text: str) -> Filter:
    """A filter from its name and its parameters in order, as in `peak:2500,-4,2`."""
    name, *words = re.split(r"\s*[:,]\s*", text.strip())
    if (kind := _KINDS.get(name.lower())) is None:
        raise RtvqError(f"there is no filter {name!r}; choose from {', '.join(_KINDS)}")
    fields = dataclasses.fields(kind)
    try:
        values = [float(word) for word in words]
    except ValueError:
        values = None
    needed = sum(field.default is dataclasses.MISSING for field in fields)
    if values is None or not needed <= len(values) <= len(fields):
        names = [field.name.upper() for field in fields]
        usage = ",".join(names[:needed] + [f"[{name}]" for name in names[needed:]])
        raise RtvqError(f"write the filter as {name}:{usage} with plain numbers, not {text!r}")
    return kind(*values)
