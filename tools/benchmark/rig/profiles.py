"""Networks, as traces over time: every system meets the same one, whatever its packet rate."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

SLOT = 0.00025  # seconds in a step of a trace
PROFILES = ("clean", "wired", "wifi")


def trace(profile: str, seed: Sequence[int], seconds: float) -> NDArray[np.float64]:
    """For each slot, the delay in seconds of a packet sent in it; negative if it is lost."""
    rng, slots = np.random.default_rng(seed), int(seconds / SLOT)
    delays = np.zeros(slots)
    if profile == "wired":  # nine in ten delays are 0.1 to 1.2 ms; 0.5% are lost at random
        delays = rng.gamma(2, 0.00025, slots)
        delays[rng.random(slots) < 0.005] = -1
    if profile == "wifi":  # Pareto jitter; a 20 ms stall in 2 s; 2% lost, in bursts of 4 ms
        delays = np.minimum(0.001 * rng.pareto(2.5, slots), 0.015)
        stall = np.arange(0.020, 0, -SLOT)
        for at in rng.integers(0, slots - len(stall), round(seconds / 2)):
            delays[at : at + len(stall)] += stall
        for at in rng.integers(0, slots, round(0.02 * seconds / 0.004)):
            delays[at : at + rng.geometric(SLOT / 0.004)] = -1
    return delays
