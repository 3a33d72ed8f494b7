"""Feed rtvq's readers with mutated containers, presets, formats and packets.

    python -m tools.fuzz_readers --seconds 600

Checksums are repaired, so that mutations get past them, and whatever is accepted is used to encode
and decode. Numba's bounds checks are on, and memory is capped. A fault is any exception but
`RtvqError`, a warning, output that is not finite and bounded, or a slow case. Cases depend only on
the seed and their number, so `--first N --cases 1` repeats one. Linux only.
"""

import argparse
import collections
import contextlib
import faulthandler
import functools
import io
import itertools
import os
import resource
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray

import rtvq
from rtvq.codec.encode.effort import EFFORTS
from rtvq.codec.preset import _TABLES
from rtvq.files import chunks
from rtvq.files.reader import FREE_SAMPLES, ContainerReader

PEAK = 4.5  # the highest ceiling, and a margin
SLOW_SECONDS = 5
EDGES = (0, 1, 31, 32, 0x7F, 0x80, 0xFF, 0x7C00, 0xFFFF, 0x7FC00000, 2**32 - 1, 2**63, 2**64 - 1)


def mutate(random: Random, data: bytes, keep_size: bool = False) -> bytes:
    """A few edits, which favour the start, where the sizes are."""
    result = bytearray(data)
    for _ in range(random.randint(1, 4)):
        at = int(len(result) * random.random() ** random.choice((1, 4)))
        size = random.choice((1, 1, 2, 4, 8, random.randint(1, 300)))
        source = random.randint(0, len(result))
        new = random.choice(
            (
                random.randbytes(size),
                (random.choice(EDGES) % 256**size).to_bytes(size, "little"),
                bytes(result[source : source + size]),
                bytes(byte ^ 1 << random.randrange(8) for byte in result[at : at + 1]),
            )
        )
        replaced = len(new) if keep_size else random.choice((len(new), 0, size, 100 * size))
        result[at : at + replaced] = new
    return bytes(result[: len(data)] if keep_size else result)


@contextlib.contextmanager
def raising_compiled_faults() -> Iterator[None]:
    """A `c_function` cannot raise: it tells `sys.unraisablehook` of a bad index, and returns."""
    faults: list[sys.UnraisableHookArgs] = []
    hook, sys.unraisablehook = sys.unraisablehook, faults.append
    try:
        yield
    finally:
        sys.unraisablehook = hook
        if faults:
            raise AssertionError("a fault in compiled code") from faults[0].exc_value


def check(pcm: NDArray[np.float32]) -> None:
    if not (np.abs(pcm) < PEAK).all():
        raise AssertionError("the output is not finite and bounded")


def random_format(random: Random, preset: "rtvq.Preset | None" = None) -> "rtvq.Format":
    channels = random.choice((1, 1, 2, 2, 2, 3, 6, 64))
    frame_bytes = random.randint(4 * channels, 24 * channels)
    return rtvq.Format.with_frame_bytes(48_000, channels, frame_bytes, preset)


def exercise(random: Random, fmt: "rtvq.Format") -> None:
    """Encode wild audio; then decode it, mutations of it, noise and gaps, in any order."""
    count = max(200 // fmt.channels, 4)
    noise = np.random.default_rng(random.getrandbits(32)).normal(size=(32 * count, fmt.channels))
    tone = np.sin(np.arange(len(noise)) * random.uniform(0, np.pi))[:, None] + 1e-3 * noise
    pcm = random.choice((noise, tone, np.sign(tone))) * 10 ** random.uniform(-8, 1)
    pcm[random.randrange(len(pcm))] = random.choice((0, 1e30, np.nan, -np.inf))
    payload = rtvq.Encoder(fmt, random.choice(list(EFFORTS))).encode(pcm)  # type: ignore[arg-type]
    decoder = rtvq.Decoder(fmt)
    packets = [
        payload,
        mutate(random, payload, keep_size=True),
        random.randbytes(len(payload)),
        random.randbytes(fmt.frame_bytes) * count,
        random.randbytes(1) * len(payload),
    ]
    for packet in random.choices(packets, k=5):
        check(decoder.decode(packet))
        check(decoder.conceal(random.choice((0, 0, 1, 5, 60))))


def wild_preset(random: Random) -> "rtvq.Preset":
    """Tables that are within their limits, but at them or anywhere between."""
    tables = dict(rtvq.Preset.default())
    values = np.random.default_rng(random.getrandbits(32))
    for name in random.sample(sorted(tables.keys() - {"widths"}), random.randint(1, 6)):
        low, high, shape = _TABLES[name].low, _TABLES[name].high, tables[name].shape
        if name in ("gains", "ceilings"):
            tables[name] = np.r_[0, np.geomspace(2 ** random.uniform(-32, 0), high, shape[0] - 1)]
            continue
        limits = [low, high * (1 - 2**-23) if "f" in _TABLES[name].dtype else high, max(low, 0)]
        choices = (
            values.uniform(low, high, shape),
            values.choice(limits, shape),
            np.full(shape, random.choice(limits)),
        )
        tables[name] = random.choice(choices)
    if random.random() < 0.3:
        tables["widths"] = widths = tables["widths"].copy()
        for depth, row in enumerate(widths):
            row[: np.count_nonzero(row)] = values.permutation(row[row > 0])
            if 1 < depth <= 4:
                row[:] = [1] * depth + [0] * (4 - depth)
        entries = int(((1 << widths.astype(int)) >> 1).sum())
        for name in ("codebooks", "scales", "turns"):
            tables[name] = tables[name][:entries]
    return rtvq.Preset(tables)


def mutated_tables(random: Random) -> bytes:
    packed = rtvq.Preset.default().to_bytes()
    if random.random() < 0.2:
        return mutate(random, packed)
    return zlib.compress(mutate(random, zlib.decompress(packed), random.random() < 0.8), 1)


@functools.cache
def sound_chunks(channels: int) -> list[chunks.Chunk]:
    stream = io.BytesIO()
    rtvq.write(stream, np.sin(np.arange(60_001)[:, None] / np.arange(5, 5 + channels)), 48_000)
    stream.seek(0)
    return list(chunks.Scanner(stream))


def fuzz_container(random: Random) -> None:
    parts = sound_chunks(random.choice((1, 2, 3))).copy()
    for _ in range(random.randint(0, 3)):
        at = random.randrange(len(parts))
        part, change = parts[at], random.randrange(7)
        if change == 0:
            description = mutate(random, part.description, keep_size=True)
            parts[at:] = [later._replace(description=description) for later in parts[at:]]
        elif change == 1:
            jump = random.choice((*EDGES, -32, -9999, 32 << random.randrange(40)))
            chosen = slice(at, random.choice((at + 1, None)))
            parts[chosen] = [one._replace(time=(one.time + jump) % 2**64) for one in parts[chosen]]
        elif change == 2:
            parts[at] = part._replace(kind=random.choice((b"A", b"T", b"E", b"?")))
        elif change == 3:
            parts[at] = part._replace(body=mutate(random, part.body, random.random() < 0.7))
        elif change == 4:
            parts.insert(random.randrange(len(parts)), random.choice((part, parts.pop(at))))
        elif change == 5:
            parts[at : at + 1] = random.choice(([], [part, part]))
        else:
            parts[0] = parts[0]._replace(body=mutated_tables(random))
    data = b"".join(chunks.pack(*part[:4]) for part in parts)
    if random.random() < 0.5:
        data = mutate(random, data)
    fmt = ContainerReader(io.BytesIO(data)).format
    try:
        pcm, _ = rtvq.read(io.BytesIO(data), start=random.choice((0, 0, random.uniform(0, 1.3))))
    except rtvq.DamagedFileError as error:
        pcm = error.pcm
    if pcm.size > FREE_SAMPLES + 8 * len(data) or pcm.shape[1] != fmt.channels:
        raise AssertionError("the output is larger than the limit")
    check(pcm)


def fuzz_preset_bytes(random: Random) -> None:
    exercise(random, random_format(random, rtvq.Preset.from_bytes(mutated_tables(random))))


def fuzz_preset_limits(random: Random) -> None:
    exercise(random, random_format(random, wild_preset(random)))


def fuzz_preset_file(random: Random) -> None:
    rtvq.Preset.default().save(sound := io.BytesIO())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "preset.npz")
        with zipfile.ZipFile(sound) as source, zipfile.ZipFile(path, "w") as target:
            chosen = random.choice(source.namelist())
            for name in source.namelist():
                data = source.read(name)
                target.writestr(name, mutate(random, data, True) if name == chosen else data)
        if random.random() < 0.3:
            path.write_bytes(mutate(random, sound.getvalue()[::-1])[::-1])  # the index is last
        preset = rtvq.Preset.load(path)
    exercise(random, random_format(random, preset))


def fuzz_format(random: Random) -> None:
    head = random_format(random).to_bytes()[:12]  # all before the tables
    if random.random() < 0.7:
        body = mutate(random, head, keep_size=True) + rtvq.Preset.default().to_bytes()
    else:
        body = head + mutated_tables(random)
    exercise(random, rtvq.Format.from_bytes(body + zlib.crc32(body).to_bytes(4, "little")))


def fuzz_packets(random: Random) -> None:
    exercise(random, fmt := random_format(random))
    if random.random() < 0.2:
        check(rtvq.Decoder(fmt).decode(mutate(random, bytes(fmt.frame_bytes))))


TARGETS: tuple[Callable[[Random], None], ...] = (
    fuzz_container,
    fuzz_preset_bytes,
    fuzz_preset_limits,
    fuzz_preset_file,
    fuzz_format,
    fuzz_packets,
)


def run_case(seed: int, number: int, faults: set[tuple[object, ...]]) -> tuple[str, str]:
    """The target's name and the outcome. The first fault of each kind is printed."""
    target, start = TARGETS[number % len(TARGETS)], time.process_time()
    try:
        with raising_compiled_faults():
            target(Random(f"{seed} {number}"))
        if time.process_time() - start > SLOW_SECONDS:
            raise TimeoutError("the case was slow")
    except rtvq.RtvqError:
        return target.__name__, "refused"
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        if (kind := (target, type(error), place.filename, place.lineno)) not in faults:
            faults.add(kind)
            print(f"Fault with --seed {seed} --first {number}:", file=sys.stderr)
            traceback.print_exception(error)
        return target.__name__, "faulty"
    return target.__name__, "accepted"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=60, help="not counting compilation")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the first case's number")
    parser.add_argument("--cases", type=int, help="stop after this many")
    parser.add_argument("--memory", type=int, default=2048, help="the cap, in MiB")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (args.memory << 20,) * 2)
    faulthandler.enable()
    faults: set[tuple[object, ...]] = set()
    outcomes: collections.Counter[tuple[str, str]] = collections.Counter()
    os.environ["NUMBA_BOUNDSCHECK"] = "1"  # Numba is not loaded yet
    with raising_compiled_faults():
        exercise(Random(0), rtvq.Format())  # which compiles
    warnings.simplefilter("error")
    deadline = time.monotonic() + args.seconds
    for number in itertools.islice(itertools.count(args.first), args.cases):
        outcomes[run_case(args.seed, number, faults)] += 1
        if time.monotonic() > deadline:
            break
    for target in TARGETS:
        name = target.__name__
        counts = (f"{outcomes[name, end]:6} {end}" for end in ("accepted", "refused", "faulty"))
        print(f"{name.removeprefix('fuzz_'):14}", *counts)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
