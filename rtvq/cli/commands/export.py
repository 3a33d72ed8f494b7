"""Compile the codec for programs that have no Python: as a C library, or as WebAssembly."""

import argparse
from pathlib import Path

from rtvq.cli import options
from rtvq.errors import RtvqError
from rtvq.files.paths import exists_error
from rtvq.native.processors import baselines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("kind", choices=("c", "wasm"))
    add("folder", type=Path, metavar="DIR", help="for the files")
    add("--preset", metavar="FILE", help="the tables to build in (default: the shipped ones)")
    add("--target", help="for c: aarch64, x86_64, or a GNU triple (default: this machine)")
    add(
        "--cpu",
        choices=baselines("x86_64"),
        help="for c on x86-64: the least processor (default: this one, or with --target, x86-64)",
    )
    options.add_force(parser)


def run(args: argparse.Namespace) -> int:
    import shutil
    import tempfile

    from rtvq.codec.preset import Preset
    from rtvq.export import packages

    if args.kind == "wasm" and (args.target or args.cpu):
        raise RtvqError("--target and --cpu are for c; WebAssembly runs on any processor")
    preset = Preset.default() if args.preset is None else Preset.load(args.preset)
    package = packages.Wasm() if args.kind == "wasm" else packages.C(args.target, args.cpu)
    for name in package.files:
        if (args.folder / name).exists() and not args.force:
            raise exists_error(args.folder / name)
    args.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.folder) as draft:
        package.build(preset, Path(draft))
        for name in package.files:
            shutil.move(Path(draft, name), args.folder / name)
    print(f"Wrote {', '.join(package.files)} to {args.folder}, for {package.machine}")
    return 0
