"""Sounds, and measures of how they come out of a link."""

import numpy as np
from scipy import signal

import rtvq
from tools.benchmark.rig.profiles import SLOT
from tools.network import World

MONO, STEREO = (rtvq.Format.with_frame_bytes(48_000, n, 11 * n) for n in (1, 2))
NOISE = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(0, 0.03, 96_000))


def tone(hertz, rate=48_000, channels=1, level=0.3):
    """A second of it, which loops."""
    return level * np.sin(2 * np.pi * hertz * np.arange(rate)[:, None] / rate) * np.ones(channels)


def duo(pcm, fmt=MONO, listener=None, **guest):
    """A guest who sends, and a host who only listens, once they have settled."""
    world = World()
    host = world.add("host", rate=fmt.sample_rate, **(listener or {}))
    sender = world.add("guest", host, pcm, fmt, **({"phase": 0.3} | guest))
    world.run(2)
    return world, host, sender


def pitch(pcm, rate=48_000):
    phases = np.unwrap(np.angle(signal.hilbert(pcm * signal.get_window("hann", len(pcm)))))
    middle = slice(len(pcm) // 4, -len(pcm) // 4)
    return np.polyfit(np.arange(len(pcm))[middle], phases[middle], 1)[0] * rate / (2 * np.pi)


def glitch(pcm, hertz, rate=48_000, level=0.3):
    """The worst that a steady sine, at any of `hertz`, leaves of 10 ms, against its level."""
    size, errors = rate // 100, []
    rows = pcm[: len(pcm) // size * size].reshape(-1, size)
    for wave in np.exp(2j * np.pi * np.outer(hertz, np.arange(size)) / rate):
        phases = np.angle(rows @ wave.conj())[:, None]
        errors.append(np.abs(rows - level * (wave * np.exp(1j * phases)).real).max(axis=1))
    return np.min(errors, axis=0).max() / level


def delay(listener, sender, pcm=NOISE):
    """Samples from the sender's input to the listener's output, at the end of the last run."""
    heard = listener.heard[-4_800:, 0]
    looped = np.concatenate([pcm, pcm[:4_800]])
    found = np.argmax(signal.correlate(looped, heard, "valid"))
    offset = (listener.device.origin - sender.device.origin) * 48_000
    return (listener.device.loop.samples - 4_800 - found + offset + 9_600) % len(pcm) - 9_600


def likeness(sent, heard, gliding=False):
    """The SNR in dB of `heard` against the loop `sent`, at the best delay, whole or not.

    A link's delay glides as it settles, which alone limits this to 58 dB unless `gliding` is set.
    """
    found = np.argmax(signal.correlate(np.tile(sent, 2), heard, "valid"))
    places = found + np.arange(len(heard))[:, None] + np.arange(-12, 13)
    rows = sent[places % len(sent)].astype(float)
    if gliding:
        rows = np.c_[rows, rows * np.linspace(-1, 1, len(rows))[:, None]]
    error = heard - rows @ np.linalg.lstsq(rows, heard)[0]
    return 20 * np.log10(heard.std() / error.std())


def stall(seconds, then=40):
    """A trace that holds every packet for so long, and then lets them all through."""
    return np.maximum(seconds - np.arange(0, seconds + then, SLOT), 0)


def figures(end, name="guest"):
    return end.players[name].figures()
