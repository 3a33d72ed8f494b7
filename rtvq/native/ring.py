"""A lock-free queue of equal-sized items, from one thread to one other.

Each side owns one counter that only grows. It moves the items first and releases the counter
after, so the other side never sees a slot that is half written or half read. Kernels name a ring
by its address.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from rtvq.native.atomics import ATOMIC, load_acquire, store_release
from rtvq.native.compile import kernel, typed_entry
from rtvq.native.foreign import copy_bytes
from rtvq.native.memory import address_of, allocate, record, record_at

RING = record(
    slots=np.intp,  # an address
    capacity=np.intp,  # items; a power of two
    item_bytes=np.intp,
    written=ATOMIC,
    read=ATOMIC,
)


@kernel
def readable(address: int) -> int:
    """How many items wait. The consumer can count on at least these."""
    ring = record_at(address, RING)
    return int(load_acquire(ring.written, 0) - load_acquire(ring.read, 0))


@kernel
def writable(address: int) -> int:
    """How many slots are free. The producer can count on at least these."""
    return int(record_at(address, RING).capacity - readable(address))


@kernel
def push(address: int, source: int, count: int) -> None:
    """Append `count` items from the address `source`. They must be `writable`."""
    ring = record_at(address, RING)
    size, slot = ring.item_bytes, ring.written[0] & (ring.capacity - 1)
    head = min(count, ring.capacity - slot)
    copy_bytes(ring.slots + slot * size, source, head * size)
    if head < count:
        copy_bytes(ring.slots, source + head * size, (count - head) * size)
    store_release(ring.written, 0, ring.written[0] + count)


@kernel
def vacant(address: int) -> int:
    """The address of the next slot, which must be `writable`. Fill it, and then `commit`."""
    ring = record_at(address, RING)
    return int(ring.slots + (ring.written[0] & (ring.capacity - 1)) * ring.item_bytes)


@kernel
def commit(address: int) -> None:
    ring = record_at(address, RING)
    store_release(ring.written, 0, ring.written[0] + 1)


@kernel
def pop(address: int, target: int, count: int) -> None:
    """Move the oldest `count` items to the address `target`. They must be `readable`."""
    ring = record_at(address, RING)
    size, slot = ring.item_bytes, ring.read[0] & (ring.capacity - 1)
    head = min(count, ring.capacity - slot)
    copy_bytes(target, ring.slots + slot * size, head * size)
    if head < count:
        copy_bytes(target + head * size, ring.slots, (count - head) * size)
    skip(address, count)


@kernel
def oldest(address: int) -> int:
    """The address of the oldest item, which must be `readable`. It stays there until `skip`."""
    ring = record_at(address, RING)
    return int(ring.slots + (ring.read[0] & (ring.capacity - 1)) * ring.item_bytes)


@kernel
def skip(address: int, count: int) -> None:
    """Drop the oldest `count` items. They must be `readable`."""
    ring = record_at(address, RING)
    store_release(ring.read, 0, ring.read[0] + count)


@typed_entry(types.intp, types.intp, types.intp, types.boolean)
def _transfer(address: int, items: int, most: int, inwards: bool) -> int:
    count = min(most, writable(address) if inwards else readable(address))
    if inwards:
        push(address, items, count)
    else:
        pop(address, items, count)
    return count


class Ring:
    """Owns a ring of at least `capacity` items, and lets Python be either end of it."""

    def __init__(self, capacity: int, item_bytes: int) -> None:
        self.capacity, self.item_bytes = 1 << (capacity - 1).bit_length(), item_bytes
        # Filling maps every page now, so that the audio thread never waits for one.
        self._slots = np.full(self.capacity * item_bytes, 0, np.uint8)
        self._state = allocate(RING)
        self._state.slots = address_of(self._slots)
        self._state.capacity, self._state.item_bytes = self.capacity, item_bytes
        self.address = address_of(self._state)

    def __len__(self) -> int:
        """How many items wait. The other end may change that at any moment."""
        read = int(self._state.read[0])
        return min(int(self._state.written[0]) - read, self.capacity)

    def write(self, items: NDArray[np.uint8]) -> int:
        """Append as many whole items as fit, and return their number."""
        items = np.ascontiguousarray(items)
        return _transfer(self.address, address_of(items), items.nbytes // self.item_bytes, True)

    def read(self) -> bytes:
        """Remove all the items that wait."""
        items = np.empty((len(self), self.item_bytes), np.uint8)
        return items[: _transfer(self.address, address_of(items), len(items), False)].tobytes()
