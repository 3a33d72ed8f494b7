"""The codec joined to the container, a block at a time, so that memory stays flat."""

import io
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtvq.codec.core.layout import FRAME
from rtvq.codec.decoder import Decoder
from rtvq.codec.encoder import Encoder
from rtvq.codec.preset import Preset
from rtvq.codec.samples import as_floats
from rtvq.errors import RtvqError
from rtvq.files.depth import Depth
from rtvq.files.lengths import NEVER, to_samples
from rtvq.files.metadata import Metadata
from rtvq.files.reader import ContainerReader, Frames
from rtvq.files.writer import ContainerWriter

RUN_UP, USUAL_LEAK = 1024 * FRAME, 0.981
"""Samples decoded ahead of a chosen start, in which a state that leaks so fast converges."""

_RUN = 1 << 16  # samples, of all channels together; they stay in cache
_CONCEALED_FRAMES = 256  # at a time


def encode_blocks(
    blocks: Iterable[NDArray[Any]],
    encoder: Encoder,
    stream: io.BufferedIOBase,
    depth: Depth,
    overlap: bool = False,
    filtered: Callable[[NDArray[Any]], NDArray[Any]] | None = None,
    metadata: Metadata | None = None,
) -> int:
    """Write a whole `.rtvq` stream with a fresh encoder, and return its length in samples.

    With `overlap`, each block is fetched while the one before is encoded, on another thread.
    `filtered` gets whole frames, the last filled up as the live loop's driver does it.
    """
    writer = ContainerWriter(stream, encoder.format, depth, metadata=metadata)
    length = 0
    pending: list[Future[bytes]] = []
    with ThreadPoolExecutor(1) as worker:
        for block, padding in _whole_frames(blocks) if filtered else zip(blocks, repeat(0)):
            length += len(block) - padding
            block = filtered(block) if filtered else block
            if overlap or padding:
                pending.append(worker.submit(encoder.encode, block))
            else:
                writer.write(encoder.encode(block))
            if len(pending) > 1:
                writer.write(pending.pop(0).result())
        rest = b"".join(job.result() for job in pending)
    writer.write(rest + encoder.flush(), padding=-length % FRAME)
    writer.finish()
    return length


def _whole_frames(blocks: Iterable[NDArray[Any]]) -> Iterator[tuple[NDArray[Any], int]]:
    """Blocks, each with the number of samples that were added to fill its last frame."""
    rest = None
    for block in blocks:
        block = as_floats(block).reshape(block.shape)
        block = np.concatenate([rest, block]) if rest is not None and len(rest) else block
        block, rest = np.split(block, [len(block) // FRAME * FRAME])
        yield block, 0
    if rest is not None and len(rest):
        yield np.pad(rest, ((0, FRAME - len(rest)), (0, 0)), "edge"), FRAME - len(rest)


def decode_blocks(
    reader: ContainerReader, start: float = 0, duration: float | None = None
) -> Iterator[NDArray[np.float32]]:
    """`duration` seconds from `start` on, or all the rest, with gaps concealed."""
    first, stop = span_of(reader, start, duration)
    for at, pcm in _decode_from(reader, run_up_to(first, reader.format.preset), stop):
        if len(part := pcm[max(first - at, 0) : max(stop - at, 0)]):
            yield part
        if at + len(pcm) >= stop:
            return
    check_start(reader, first)


def span_of(reader: ContainerReader, start: float, duration: float | None) -> tuple[int, int]:
    """The part that `decode_blocks` gives: (its first sample, the one after its last)."""
    rate = reader.format.sample_rate
    first = _checked_samples("start", start, rate)
    if duration is None:
        return first, NEVER
    return first, first + _checked_samples("duration", duration, rate)


def run_up_to(first: int, preset: Preset) -> int:
    """The sample from which to decode, so as to have settled by that one."""
    slowest = max(preset["leaks"].max(), preset["long_leak"][0])
    length = RUN_UP * max(round((1 - USUAL_LEAK) / (1 - float(slowest)), 1), 1)
    return max(first - int(length), 0) // FRAME * FRAME


def check_start(reader: ContainerReader, first: int) -> None:
    """Refuse a start that is past the end. Call it once all the frames have been read."""
    if first > reader.length and not reader.damage:
        start, end = (at / reader.format.sample_rate for at in (first, reader.length))
        raise RtvqError(f"the start, {start:g} s, is past the end, at {end:.3f} s")


def cleaning_note(count: int) -> str:
    """What to tell the user of `Encoder.cleaned_samples`."""
    return f"{count} samples were NaN or infinite and became 0, or were clipped at +12 dB"


def _checked_samples(name: str, seconds: float, sample_rate: int) -> int:
    if not seconds >= 0:
        raise RtvqError(f"the {name} must be 0 or more seconds, not {seconds}")
    return to_samples(seconds, sample_rate)


def _decode_from(
    reader: ContainerReader, position: int, stop: int
) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Blocks with no gap between them, each with the sample at which it starts."""
    decoder = Decoder(reader.format)
    for frames in _runs(reader, position, stop):
        begin = frames.position * FRAME
        if begin > position:
            yield from _conceal(decoder, position, begin)
        yield begin, decoder.decode(frames.payload)[: frames.end - begin]
        position = frames.end
    yield from _conceal(decoder, position, reader.length)


def _runs(reader: ContainerReader, start: int, stop: int) -> Iterator[Frames]:
    """A file's chunks joined, to spread the cost of a call. Those of a pipe wait for no others."""
    enough = 0 if reader.size is None else _RUN // reader.format.channels
    run: list[Frames] = []
    for frames in reader.frames(start):
        if run and frames.position * FRAME != run[-1].end:
            yield _joined(run)
            run = []
        run.append(frames)
        if frames.end >= min(run[0].position * FRAME + enough, stop):
            yield _joined(run)
            run = []
    if run:
        yield _joined(run)


def _joined(run: list[Frames]) -> Frames:
    return Frames(run[0].position, b"".join([frames.payload for frames in run]), run[-1].end)


def _conceal(decoder: Decoder, begin: int, end: int) -> Iterator[tuple[int, NDArray[np.float32]]]:
    for at in range(begin, end, _CONCEALED_FRAMES * FRAME):
        frames = min(-((at - end) // FRAME), _CONCEALED_FRAMES)
        yield at, decoder.conceal(frames)[: end - at]
