"""What `Encoder` and `Decoder` have in common: a format, and a state that only they own."""

import threading
from typing import NoReturn, Self

from rtvq.codec.format import Format
from rtvq.errors import RtvqError
from rtvq.native.memory import Record, address_of, duplicate


class Coder:
    """Kernels know the state by its address, so no two objects may ever share that."""

    def __init__(self, fmt: Format, state: Record) -> None:
        self._format, self._state, self._address = fmt, state, address_of(state)
        self._lock = threading.Lock()

    @property
    def format(self) -> Format:
        return self._format

    def __copy__(self) -> Self:
        """One that carries on from the same place in the stream, on its own."""
        twin = object.__new__(type(self))
        with self._lock:
            vars(twin).update(vars(self))  # all else is replaced when it changes, never altered
            Coder.__init__(twin, self._format, duplicate(self._state))
        return twin

    def __deepcopy__(self, _: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise RtvqError(f"{type(self).__name__} cannot be pickled; send its format instead")
