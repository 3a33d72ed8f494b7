"""What `Encoder` and `Decoder` have in common: a format, and a state that only they own."""

import threading
from typing import Any, ClassVar, Self

from rtvq.codec import snapshot
from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.native.builtin import as_builtin
from rtvq.native.compile import CFunction
from rtvq.native.memory import Record, address_of, duplicate


class Coder:
    """Kernels know the state by its address, so no two objects may ever share that."""

    _shortcut: ClassVar[CFunction]
    """Does the commonest call as a built-in function, and returns None for any other."""

    def __init__(self, fmt: Format) -> None:
        if not isinstance(fmt, Format):
            raise RtvqError(f"the format must be an rtvq.Format, not {type(fmt).__name__}")
        self._format = fmt
        self._make_lock()
        self._start()

    def _make_lock(self) -> None:
        self._lock = threading.Lock()
        self._quickly, self._context = as_builtin(self._shortcut, self._lock)

    def _start(self) -> None:
        """Go to the start of a stream."""
        raise NotImplementedError

    def _follow_rate(self) -> None:
        """Tell the state of the format's new size of frame."""
        raise NotImplementedError

    def _own(self, state: Record) -> None:
        self._state, self._address = state, address_of(state)
        self._context.state = self._address

    @property
    def format(self) -> Format:
        """With the present bit rate."""
        return self._format

    @property
    def bitrate(self) -> float:
        """As in `Format`. It can be set between any two frames, the same two at both ends."""
        return self._format.bitrate

    @bitrate.setter
    def bitrate(self, bitrate: float) -> None:
        if bitrate is None:
            raise RtvqError("the bit rate must be a number of bit/s, not None")
        old = self._format
        self._change(Format(old.sample_rate, old.channels, bitrate, old.preset))

    @property
    def frame_bytes(self) -> int:
        """The bit rate in other terms. It can be set too."""
        return self._format.frame_bytes

    @frame_bytes.setter
    def frame_bytes(self, size: int) -> None:
        old = self._format
        self._change(Format.with_frame_bytes(old.sample_rate, old.channels, size, old.preset))

    def _change(self, fmt: Format) -> None:
        with self._lock:
            self._format = fmt
            self._follow_rate()

    def reset(self) -> None:
        """Forget the stream, and be as a new one would with the present settings."""
        with self._lock:
            self._start()

    def __copy__(self) -> Self:
        """One that carries on from the same place in the stream, on its own."""
        twin = object.__new__(type(self))
        with self._lock:
            vars(twin).update(vars(self))  # all else is replaced when it changes, never altered
            twin._make_lock()
            twin._own(duplicate(self._state))
        return twin

    def __deepcopy__(self, _: object) -> Self:
        return self.__copy__()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            saved = {"format": self._format.to_bytes(), "state": snapshot.take(self._state)}
            added = {name: value for name, value in vars(self).items() if name[0] != "_"}
            return saved | {"added": added} | self._more_to_save()

    def _more_to_save(self) -> dict[str, Any]:
        return {}
