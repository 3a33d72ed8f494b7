"""What all filters share: parameters that are checked, and that reach every chain in use."""

import dataclasses
import numbers
import threading
import weakref
from typing import Any, ClassVar

import numpy as np

from rtvq.errors import RtvqError
from rtvq.native.memory import Record, allocate, touch

GLIDE = 0.02  # seconds that a change of a parameter takes

GAIN, GATE, COMPRESSOR, EQUALISER, USER = range(5)
"""Which kernel runs a filter."""

_changing = threading.RLock()


def parameter(low: float, high: float, default: Any = dataclasses.MISSING) -> Any:
    """A field of a filter's dataclass, with its range."""
    return dataclasses.field(default=default, metadata={"range": (low, high)})


def glide_rate(sample_rate: int) -> float:
    """The share of what is left that a glide covers in one sample: five time constants in GLIDE."""
    return 5 / (GLIDE * sample_rate)


class Running:
    """One filter's state in one chain."""

    def __init__(self, layout: np.dtype[Any], sample_rate: int) -> None:
        self.state, self.sample_rate = touch(allocate(layout)), sample_rate


class Filter:
    """A kind of filter and its parameters, which can be set while it runs, in any chains."""

    kernel: ClassVar[int]
    layout: ClassVar[np.dtype[Any]]

    def start(self, sample_rate: int) -> Running:
        """A state at rest, which follows this filter's parameters for as long as it is kept."""
        running = Running(self._layout(), sample_rate)
        with _changing:
            self._check_rate(sample_rate)
            self._write(running.state, sample_rate)
            self._settle(running.state, sample_rate)
            vars(self).setdefault("_running", weakref.WeakSet()).add(running)
        return running

    def __setattr__(self, name: str, value: Any) -> None:
        value = self._checked(name, value)
        with _changing:
            before, everywhere = vars(self).copy(), list(vars(self).get("_running", ()))
            vars(self)[name] = value
            try:
                for running in everywhere:
                    self._check_rate(running.sample_rate)
            except RtvqError:
                vars(self).update(before)
                raise
            for running in everywhere:
                self._write(running.state, running.sample_rate, name)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the parameters, and no hold on the chains."""
        return {name: value for name, value in vars(self).items() if name != "_running"}

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    def _checked(self, name: str, value: Any) -> Any:
        fields = {field.name: field for field in dataclasses.fields(self)}  # type: ignore[arg-type]
        if name not in fields:
            raise RtvqError(f"{self.name} has no {name}; it has {', '.join(fields)}")
        low, high = fields[name].metadata["range"]
        if not isinstance(value, numbers.Real) or not low <= float(value) <= high:
            raise RtvqError(f"{self.name}: {name} must be {low:g} to {high:g}, not {value!r}")
        return float(value)

    def _layout(self) -> np.dtype[Any]:
        return self.layout

    def _check_rate(self, sample_rate: int) -> None:
        """Raise if the parameters do not suit this sample rate."""

    def _write(self, state: Record, sample_rate: int, changed: str | None = None) -> None:
        """Give the kernel the parameters. It may read between any two of the writes."""
        raise NotImplementedError

    def _settle(self, state: Record, sample_rate: int) -> None:
        """Start at the parameters, with no glide."""
