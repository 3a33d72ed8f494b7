"""What the commands that read a `.rtvq` file have in common."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rtvq.errors import RtvqError
from rtvq.files.paths import CODED, input_label, open_input

if TYPE_CHECKING:
    from rtvq.files.reader import ContainerReader

ENDINGS = {CODED.ending}


@contextlib.contextmanager
def open_reader(name: str, preset: str | None) -> Iterator["ContainerReader"]:
    from rtvq.files.reader import ContainerReader

    with open_input(name) as stream:
        try:
            reader = ContainerReader(stream, preset)
        except RtvqError as error:
            raise RtvqError(f"{input_label(name)}: {error}") from error
        yield reader
