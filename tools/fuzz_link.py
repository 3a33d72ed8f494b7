"""Feed a host and a guest with mutated greetings, messages and parcels, on a simulated network.

    python -m tools.fuzz_link --seconds 300

The sender has the key, so mutations get past the cryptography. Numba's bounds checks are on. A
fault is any exception but a guest's `RtvqError`, or output that is not finite and limited.
"""

import argparse
import collections
import hmac
import os
import struct
import time
from random import Random

import numpy as np

os.environ["NUMBA_BOUNDSCHECK"] = "1"  # before Numba loads

import rtvq
from rtvq.codec.core.layout import FRAME
from rtvq.net import messages
from rtvq.net.connection import PAYLOAD_TYPE, Connection
from rtvq.net.keys import Greeting
from rtvq.net.limits import (
    CONTROL,
    COUNT_BITS,
    FORWARDED,
    MOST_COPIES,
    MOST_PAYLOAD,
    OWN,
    RTP_FIRST_BYTE,
)
from tools.fuzz_readers import mutate, raising_compiled_faults
from tools.network import KEY, End, World

STEPS, AT_ONCE = 60, 20  # in a case, and the packets in each


def _connection(end: End) -> Connection | None:
    return next(filter(None, end.member.board._connections), None)


def _payload(random: Random, lane: int, end: End, now: float) -> bytes:
    card, count, mode = end.member.card, random.choice((0, 1, 2, 16)), random.randrange(4)
    copies = min(mode, MOST_COPIES)
    parcel = bytes([random.randint(1, 3), mode << COUNT_BITS | count]) + random.randbytes(
        copies + (1 + copies) * count * card.frame_bytes
    )
    if lane == OWN:
        return parcel
    if lane == FORWARDED:
        return (len(parcel).to_bytes(2) + random.randbytes(4) + parcel) * random.randint(1, 3)
    cards = tuple(card._replace(tag=tag) for tag in range(1, random.randint(1, 18)))
    choices: list[messages.Message] = [
        messages.State(now + 1, now, 0, cards, {1: 2, 2: 200}),
        messages.Ask(card.digest, 0),
        messages.Piece(card.digest, 0, 1, random.randbytes(99)),
    ]
    return messages.pack(random.choice(choices))


def _send(random: Random, sender: End, target: End, now: float) -> str:
    if (connection := _connection(sender)) is None or random.random() < 0.1:
        greeting = Greeting(random.randint(1, 5), random.randbytes(16), bytes(16), bytes(8))
        body = b"rtvq" + mutate(random, greeting.seal(KEY)[4:-32])[:1_200]
        sender.port.inject(body + hmac.digest(KEY, body, "sha256"), target.port.address)
        return "greetings"
    lane, sequences = random.choice((OWN, FORWARDED, CONTROL)), connection.state.sequences
    payload = _payload(random, lane, sender, now)
    if random.random() < 0.7:
        payload = mutate(random, payload, random.random() < 0.5)[: MOST_PAYLOAD + 9]
    near = FRAME * int(sender.member.board._state.sending.made) + random.randint(-9_999, 9_999)
    timestamp = random.choice((near % 2**32, random.getrandbits(32)))
    numbers = sequences[lane] & 0xFFFF, timestamp, connection.number + lane
    sequences[lane] += 1
    packet = struct.pack("!BBHII", RTP_FIRST_BYTE, PAYLOAD_TYPE + lane, *numbers) + payload[:1_200]
    sender.port.inject(connection._sessions[lane]._session.protect(packet), target.port.address)
    return ("parcels", "bundles", "messages")[lane]


@raising_compiled_faults()
def run_case(number: int) -> collections.Counter[str]:
    random, world, sent = Random(number), World(), collections.Counter[str]()
    pcm, fmt = np.sin(np.arange(4_800) / 9) / 4, rtvq.Format(random.choice((8_000, 48_000)))
    host = world.add("host", None, pcm, fmt, effort="fast")
    guest = world.add("guest", host, pcm, fmt, effort="fast")
    world.run(0.5)
    world.add("bystander", host, rate=44_100)
    world.run(0.5)
    sender, target = random.sample((host, guest), 2)
    for _ in range(STEPS):
        sent.update(_send(random, sender, target, world.now) for _ in range(AT_ONCE))
        try:
            world.run(0.05)
        except rtvq.RtvqError as error:
            if "the host" not in str(error):  # a guest may be refused; a host must go on
                raise
            break
        if not all((np.abs(end.heard) <= 1).all() for end in world.ends):
            raise AssertionError("the output is not finite and limited")
    return sent


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=60, help="not counting compilation")
    parser.add_argument("--first", type=int, default=0, help="the case to start with")
    options = parser.parse_args()
    sent, number = run_case(options.first), options.first  # which compiles
    end = time.monotonic() + options.seconds
    while time.monotonic() < end:
        number += 1
        print(f"case {number}", end="\r", flush=True)
        sent += run_case(number)
    print(f"No fault in {number - options.first + 1} cases: {dict(sent)}")


if __name__ == "__main__":
    main()
