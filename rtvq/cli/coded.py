"""What the commands that read a `.rtvq` file have in common."""

import argparse
import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rtvq.errors import RtvqError
from rtvq.files.paths import input_label, open_input

if TYPE_CHECKING:
    from rtvq.files.reader import ContainerReader


@contextlib.contextmanager
def open_reader(args: argparse.Namespace) -> Iterator["ContainerReader"]:
    """Open the input of `options.add_coded_input`."""
    from rtvq.files.reader import ContainerReader

    with open_input(args.input) as stream:
        try:
            reader = ContainerReader(stream, args.preset)
        except RtvqError as error:
            raise RtvqError(f"{input_label(args.input)}: {error}") from error
        yield reader
