"""A plain decoder that follows docs/format.md, and shares no code with the package.

It reads intact streams only. Every real number is a NumPy float32 unless it says otherwise;
Python's own numbers take on that type when they meet one.
"""

import hashlib
import math
import struct
import zlib
from typing import NamedTuple

import numpy as np

FRAME = 32
PAST = 143  # the oldest excitation that a long tap reaches
ORDER = 16
TINY = np.float32(2.0**-60)
ZERO, ONE = np.float32(0), np.float32(1)


# Arithmetic


def ordered_sum(terms):
    total = 0
    for term in terms:
        total = total + term
    return total


def fold(values):
    while len(values) > 1:
        half = len(values) // 2
        values = values[:half] + values[half:]
    return values[0]


def clamp(x, low, high):
    return np.minimum(np.maximum(x, low), high)


def flush(x):
    return np.where(np.abs(x) < TINY, ZERO, x)


# The preset


class Preset:
    """The tables, as attributes."""

    def __init__(self, data):
        self._rest = data
        self.widths = self._take("u1", 25, 4).tolist()
        self.envelope_bits = self._take("i1", 16, 8).tolist()
        self.envelopes = self._take("<f4", 16, 8)
        self.gains = self._take("<f4", 128)
        self.ceilings = self._take("<f4", 64)
        self.couplings = self._take("<f4", 32)
        self.cosines = self._take("<f8", 128)
        self.prior = self._take("<f4", 16)
        self.restarts = self._take("<f4", 8, 16)
        self.steps = self._take("<f4", 16)
        self.leaks = self._take("<f4", 16)
        self.limits = self._take("<f4", 16)
        self.damping = self._take("<f4", 16)
        self.long_steps = self._take("<f4", 128)
        self.long_leak = self._take("<f4", 1)
        self.long_limit = self._take("<f4", 1)

        self.stages = []  # for each depth, each stage's width and first entry
        entries = 0
        for row in self.widths:
            self.stages.append([])
            for width in filter(None, row):
                self.stages[-1].append((width, entries))
                entries += 2 ** (width - 1)
        self.codebooks = self._take("<f2", entries, 4).astype(np.float32)
        self.scales = self._take("<f2", entries).astype(np.float32)
        self.turns = self._take("<f2", entries, 3, 2).astype(np.float32)
        assert not self._rest

    def _take(self, dtype, *shape):
        table = np.frombuffer(self._rest, dtype, math.prod(shape)).reshape(shape)
        self._rest = self._rest[table.nbytes :]
        return table


# The frame


class Bits:
    def __init__(self, frame):
        self.value = int.from_bytes(frame, "little")
        self.position = 0

    def read(self, count):
        field = (self.value >> self.position) % 2**count
        self.position += count
        return field


def first_share(group_bits, pairing):
    move = pairing if pairing < 16 else pairing - 32
    wanted = group_bits // 2 + ((move * group_bits) >> 5)
    return min(max(wanted, 30, group_bits - 195), group_bits - 30, 195)


def read_codeword(bits, preset, depth):
    stages = []
    for width, first in preset.stages[depth]:
        sign = bits.read(1)
        stages.append((sign, first + bits.read(width - 1)))

    x = np.zeros(4, np.float32)
    for stage, (sign, entry) in enumerate(reversed(stages)):
        if stage == 0:
            x = preset.codebooks[entry].copy()
        else:
            for k in (3, 2, 1):
                cos, sin = preset.turns[entry][k - 1]
                x[0], x[k] = cos * x[0] - sin * x[k], sin * x[0] + cos * x[k]
            x = preset.codebooks[entry] + preset.scales[entry] * x
        if sign:
            x = -x
    return x


# Fitting the poles


def power(x):
    t = clamp(x, -10, 22) + 10
    i = np.floor(t)
    f = t - i
    return np.ldexp((f * 0.34375 + 0.65625) * f + 1, i.astype(np.int32))


def autocorrelation(preset, c):
    """Gives r[0..16], in float64."""
    k = np.arange(16)
    cosines = {m: preset.cosines[m * (2 * k + 1) % 128] for m in range(1, 17)}
    terms = [cosines[m].astype(np.float32) * (c[m - 1] + preset.prior[m - 1]) for m in cosines]
    odd, even = ordered_sum(terms[0::2]), ordered_sum(terms[1::2])
    low, high = power(even + odd).astype(np.float64), power(even - odd).astype(np.float64)
    lags = [ordered_sum(cosines[m] * (low - high if m % 2 else low + high)) for m in cosines]
    return np.array([fold(low + high), *lags])


def fit_poles(preset, c):
    r = autocorrelation(preset, c)
    forward, backward = np.append(r[1:], 0), np.append(r[:-1], 0)
    a = np.zeros(ORDER, np.float32)
    for i in range(ORDER):
        q = forward[0] / backward[0]
        forward[:16], backward[:16] = (
            forward[1:] - backward[1:] * q,
            backward[:16] - forward[:16] * q,
        )
        a[:i] = a[:i] - np.float32(q) * a[:i][::-1]
        a[i] = q
    return a * preset.damping


# Decoding


class Channel:
    """One channel's state. `u[PAST + n]` and `y[ORDER + n]` are the page's `u[n]` and `y[n]`."""

    def __init__(self, preset):
        self.preset = preset
        self.centre, self.ceiling, self.pairing = 1008, 0, 0
        self.u = np.zeros(PAST + FRAME, np.float32)
        self.y = np.zeros(ORDER + FRAME, np.float32)
        self.c = preset.restarts[0]
        self.a = fit_poles(preset, self.c)
        self.b = np.zeros(128, np.float32)
        self.age = 0
        self.w = ZERO
        self.level, self.healing = ONE, 0

    def read_header(self, bits, paired):
        start = bits.position
        symbol = bits.read(3)
        self.anchor = symbol == 0
        self.envelope = self.restart = 0
        if self.anchor:
            self.gain, self.ceiling, self.pairing = bits.read(7), bits.read(6), 0
            if bits.read(1):
                self.envelope, self.restart = bits.read(4), bits.read(3)
            if paired and bits.read(1):
                self.pairing = bits.read(5)
            self.centre = 16 * self.gain
        else:
            lowest = int(clamp(((self.centre + 8) >> 4) - 3, 0, 121))
            self.gain = lowest + (symbol - 1 - lowest) % 7
            self.centre += (16 * self.gain - self.centre) >> 2
        self.header_bits = bits.position - start

    def read_codes(self, bits, share):
        """Moves the state on by a frame, and puts the new excitation in `u`."""
        preset = self.preset
        left = budget = share - self.header_bits
        end = bits.position + budget
        vectors = []
        for v in range(8):
            wanted = (budget + 7 - v) // 8 + preset.envelope_bits[self.envelope][v]
            depth = min(int(clamp(wanted, 0, 24)), left)
            left -= depth
            scale = preset.envelopes[self.envelope][v] * preset.gains[self.gain]
            vectors.append(read_codeword(bits, preset, depth) * scale)
        bits.position = end
        self.u = np.concatenate([self.u[FRAME:], *vectors])
        self.y = np.concatenate([self.y[FRAME:], np.zeros(FRAME, np.float32)])

    def synthesise(self, first):
        """Takes steps 1 to 7. `first` is the pair's first channel, if this is its second."""
        if first is not None:
            self.couple(first)
        if self.restart:
            self.c = self.preset.restarts[self.restart]
            self.b = np.zeros(128, np.float32)
            self.a = fit_poles(self.preset, self.c)
        self.filter()
        self.adapt_long_taps()
        self.adapt_cepstrum()
        self.age += 1
        if self.age == 4 or self.anchor:
            self.age = 0
            self.a = fit_poles(self.preset, self.c)
        z = self.y[ORDER:]
        if first is not None:
            z = z + first.y[ORDER:] * self.w
        return self.limit(z)

    def delayed(self, lags):
        """Row `i` is `u[n - lags[i]]`, for `n` = 0 to 31."""
        return self.u[PAST + np.arange(FRAME) - np.array(lags)[:, None]]

    def couple(self, first):
        coupling = self.preset.couplings[self.pairing]
        if coupling != self.w:
            self.y[:ORDER] = self.y[:ORDER] + first.y[:ORDER] * (self.w - coupling)
            self.w = coupling

    def filter(self):
        products = self.b[:, None] * self.delayed(range(16, 144))

        def part(first, end, o):
            return ordered_sum(products[j] for p in range(8) for j in range(first + p + o, end, 16))

        near = part(0, 16, 0) + part(0, 16, 8)
        far = part(16, 128, 0) + part(16, 128, 8)
        drive = self.u[PAST:] + far + near
        for n in range(FRAME):
            self.y[ORDER + n] = ordered_sum([drive[n], *(self.a[::-1] * self.y[n : ORDER + n])])

        if not np.all(np.abs(self.y[ORDER:]) < 16):
            self.y[ORDER:] = 0
        if self.gain == 0 and self.ceiling == 0:
            self.y[ORDER:] = 0
        self.y[ORDER:] = flush(self.y[ORDER:])

    def adapt_long_taps(self):
        preset, now = self.preset, self.u[PAST:]
        votes = np.where((now < 0) == (self.delayed(range(16, 144)) < 0), 1, -1)
        agreement = votes[:, now != 0].sum(axis=1).astype(np.float32)
        moved = self.b * preset.long_leak + agreement * preset.long_steps
        self.b = clamp(moved, -preset.long_limit, preset.long_limit)
        if not now.any():
            self.b = flush(self.b)

    def adapt_cepstrum(self):
        preset, now = self.preset, self.u[PAST:]
        size = fold(np.abs(now)) + fold(np.abs(self.u[PAST - 16 : PAST])) + TINY
        terms = (self.delayed(range(1, 17)) * np.sign(now)).T
        g = (ordered_sum(terms[0::2]) + ordered_sum(terms[1::2])) / size
        moved = self.c * preset.leaks + g * preset.steps
        self.c = flush(clamp(moved, -preset.limits, preset.limits))

    def limit(self, z):
        top, peak = self.preset.ceilings[self.ceiling], np.abs(z).max()
        if peak > top + top:
            self.healing = 256
        if self.healing > 0 or self.level < 1:
            following = min(self.level + 1 / 32, ONE)
            if self.healing > 0 and peak * following > top:
                following = top / peak
            ramp = np.arange(1, FRAME + 1, dtype=np.float32) / 32
            z = z * (ramp * (following - self.level) + self.level)
            self.level = following
            self.healing = max(self.healing - 1, 0)
        return clamp(z, -top, top)


def decode_frame(frame, channels):
    bits, count = Bits(frame), len(channels)
    outputs = []
    for c in range(0, count, 2):
        group = channels[c : c + 2]
        bits.position = 8 * len(frame) * c // count
        group_bits = 8 * len(frame) * min(c + 2, count) // count - bits.position
        was_silent = group[-1].ceiling == 0
        for channel in group:
            channel.read_header(bits, paired=len(group) == 2)
        if was_silent and group[0].ceiling == 0 and not group[0].anchor:
            group[-1].ceiling = 0
        if len(group) == 1:
            group[0].read_codes(bits, group_bits)
            outputs.append(group[0].synthesise(None))
        else:
            share = first_share(group_bits, group[0].pairing)
            group[0].read_codes(bits, share)
            group[1].read_codes(bits, group_bits - share)
            outputs += [group[0].synthesise(None), group[1].synthesise(group[0])]
    return np.stack(outputs, axis=1)


class Format(NamedTuple):
    sample_rate: int
    channels: int
    frame_bytes: int
    preset: Preset


def decode(format, data):
    """Gives float32 `(samples, channels)` from whole frames, starting afresh."""
    frames = [data[i : i + format.frame_bytes] for i in range(0, len(data), format.frame_bytes)]
    with np.errstate(all="ignore"):  # an unstable filter may overflow before it is zeroed
        channels = [Channel(format.preset) for _ in range(format.channels)]
        blocks = [decode_frame(frame, channels) for frame in frames]
    return np.concatenate([np.zeros((0, format.channels), np.float32), *blocks])


# A format as bytes, and the container


def parse_format(data):
    magic, version, channels, frame_bytes, sample_rate = struct.unpack_from("<4sBBHI", data)
    assert (magic, version) == (b"RTVF", 1)
    assert zlib.crc32(data[:-4]) == int.from_bytes(data[-4:], "little")
    return Format(sample_rate, channels, frame_bytes, Preset(zlib.decompress(data[12:-4])))


class Chunk(NamedTuple):
    kind: bytes
    description: bytes
    time: int
    body: bytes


def chunks(data):
    while data:
        head = struct.unpack_from("<4sBc16sQIII", data)
        magic, version, kind, description, time, size, body_crc, head_crc = head
        body = data[42 : 42 + size]
        assert (magic, version) == (b"RTVQ", 1)
        assert (zlib.crc32(data[:38]), zlib.crc32(body)) == (head_crc, body_crc)
        yield Chunk(kind, description, time, body)
        data = data[42 + size :]


def parse_file(data):
    """Gives the format, the frames and the length of an intact .rtvq file."""
    first, *middle, last = chunks(data)
    assert (first.kind, last.kind) == (b"T", b"E")
    sample_rate, frame_bytes, channels, _depth, digest = struct.unpack("<IHBB8s", first.description)
    tables = zlib.decompress(first.body)
    assert hashlib.sha256(tables).digest()[:8] == digest

    frames = b""
    for chunk in middle:
        assert chunk.description == first.description
        if chunk.kind == b"A":
            frames += chunk.body
            assert len(frames) == math.ceil(chunk.time / FRAME) * frame_bytes, "a gap"
    return Format(sample_rate, channels, frame_bytes, Preset(tables)), frames, last.time


def read(data):
    """Gives the samples and the sample rate of an intact .rtvq file."""
    format, frames, length = parse_file(data)
    return decode(format, frames)[:length], format.sample_rate
