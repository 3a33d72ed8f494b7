"""The lock-free ring, and the clock."""

import threading
import time

import numpy as np
import pytest

from rtvq.native import clock, ring
from rtvq.native.compile import entry
from rtvq.native.foreign import pointer
from rtvq.native.memory import address_of, allocate, record_at


@entry
def produce(address, items):
    """Push runs of changing length, for as long as there is room; return how many went in."""
    done = 0
    while done < len(items) and ring.writable(address):
        count = min(ring.writable(address), min(len(items) - done, 1 + done % 13))
        ring.push(address, pointer(items, (done, 0)), count)
        done += count
    return done


@entry
def read_clock(address):
    return clock.now(record_at(address, clock.CLOCK))


def test_items_keep_their_order_round_the_end():
    queue = ring.Ring(8, 3)
    data = np.arange(240, dtype=np.uint8).reshape(-1, 15)
    for five in data:
        assert queue.write(five) == len(queue) == 5
        assert queue.read() == five.tobytes()
    assert queue.read() == b""


def test_a_full_ring_takes_no_more_and_overwrites_nothing():
    queue = ring.Ring(5, 2)
    data = np.arange(40, dtype=np.uint8)
    assert queue.write(data) == queue.capacity == 8
    assert queue.write(data) == 0
    assert queue.read() == data[:16].tobytes()


@pytest.mark.parametrize(("capacity", "count"), [(4, 4_000), (4096, 2_000_000)])
def test_two_threads_lose_and_reorder_nothing(capacity, count):
    sent = np.arange(3 * count, dtype=np.int32).reshape(-1, 3)
    queue = ring.Ring(capacity, 12)

    def send():
        done = 0
        while done < count:
            done += produce(queue.address, sent[done:])  # it runs without the GIL
            time.sleep(0)

    producer = threading.Thread(target=send, daemon=True)
    producer.start()
    received = bytearray()
    while producer.is_alive() or len(queue):
        received += queue.read()
        time.sleep(0)
    assert np.array_equal(np.frombuffer(received, np.int32), sent.ravel())


def test_the_clock_keeps_time_with_python():
    state = allocate(clock.CLOCK)
    clock.set_up(state)
    read_clock(address_of(state))
    began = time.perf_counter()
    first = read_clock(address_of(state))
    time.sleep(0.05)
    elapsed = read_clock(address_of(state)) - first
    assert 0.03 < elapsed <= 1.01 * (time.perf_counter() - began)
