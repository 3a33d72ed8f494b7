"""The `rtvq` command.

Each command is a module in `commands`, with its help as its docstring, `add_arguments(parser)` and
`run(args) -> int`. It imports what is slow to load inside `run`, so that `--help` is quick.
"""

import argparse
import gc
import importlib
from collections.abc import Sequence

import rtvq
from rtvq.cli.exits import run_guarded

COMMANDS = (
    "host",
    "join",
    "encode",
    "decode",
    "info",
    "demo",
    "stream",
    "live",
    "play",
    "abx",
    "devices",
    "latency",
    "train",
    "analyze",
    "compile",
    "export",
)


def program() -> int:
    """`main`, for a process that does nothing else."""
    # Loading Numba makes a great many objects and no garbage; sweeping them is a fifth of a start.
    gc.set_threshold(100_000)
    status = run_guarded(lambda: _dispatch(None), is_last=True)
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    return run_guarded(lambda: _dispatch(argv))


def _dispatch(argv: Sequence[str] | None) -> int:
    parser = argparse.ArgumentParser(
        prog="rtvq",
        description="A real-time audio codec with 0.67 ms of delay.",
        epilog="`rtvq COMMAND --help` describes a command.",
    )
    parser.add_argument("--version", action="version", version=f"rtvq {rtvq.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"rtvq.cli.commands.{name}")
        text = module.__doc__ or ""
        command = commands.add_parser(name, help=text.partition("\n")[0], description=text)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args, rest = parser.parse_known_args(argv)
    if "inputs" in args and not any(word.startswith("-") and word != "-" for word in rest):
        args.inputs += rest  # names that came after an option
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return int(args.run(args))
