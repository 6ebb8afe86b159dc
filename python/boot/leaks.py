"""Calls the target many times, and fails the run if memory or a reference count moves with every call.

Each check is a generator that yields whenever it wants a call. All calls thus come from one place, and an
allocation that is made to fail in one of them is known again in the others.
"""

import sys

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator

WARM_UP, ROUNDS, CALLS, CENSUSES = 20, 4, 10, 4


def settle(gc: "Any") -> None:
    """The collection also empties the free lists, so that a leaked object has a block of its own."""
    gc.collect()
    if "t" in sys.abiflags:  # Each thread keeps what a collection released to itself, until the next one.
        gc.collect()
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()


def fail(kind: bytes, message: str) -> None:
    _jostle.fail(kind, message.encode("utf-8", "replace"), [])


def report_memory(gc: "Any") -> "Iterator[None]":
    for _ in range(CENSUSES):
        settle(gc)
        _jostle.begin_census()
        yield
        _jostle.end_census()
        yield  # What a call keeps until the next one is no leak.
        settle(gc)
        has_stack, kind, size = _jostle.blame_survivor()
        if has_stack:
            break
    _jostle.ask_leak_sanitizer()
    if kind:
        fail(b"memory-leak", "each call leaks an object of type " + kind.decode("utf-8", "replace"))
    if size:
        fail(b"memory-leak", "each call leaks a block of {} bytes".format(size))
    fail(b"memory-leak", "each call leaves more memory allocated")


def check_memory(gc: "Any") -> "Iterator[None]":
    # Each sample replaces a number of its own size, or the samples would be the leak.
    samples = [10**8 + index for index in range(ROUNDS + 1)]
    for index in range(ROUNDS + 1):
        for _ in range(CALLS):
            yield
        settle(gc)
        samples[index] = _jostle.heap_in_use(sys.getallocatedblocks())
        if index and samples[index] - samples[index - 1] < CALLS:
            return
    yield from report_memory(gc)


def holders_of(instance: object, gc: "Any") -> int:
    return sum(each is instance for each in gc.get_referents(*gc.get_referrers(instance)))


def check_fall(instance: object, gc: "Any") -> "Iterator[None]":
    """A count may rightly fall, as when each call takes the object out of a list once more."""
    unseen = sys.getrefcount(instance) - holders_of(instance, gc)
    for _ in range(CALLS):
        yield
    settle(gc)
    if unseen - (sys.getrefcount(instance) - holders_of(instance, gc)) >= CALLS // 2:
        fail(b"reference-leak", "each call releases a reference that it does not own, to " + shown(instance))


def shown(instance: object) -> str:
    return "{:.120}".format(repr(instance))


def check_references(gc: "Any") -> "Iterator[None]":
    tracked = gc.get_objects()
    # Counting would itself add references to small integers.
    suspects = list(
        {id(each): each for each in tracked + gc.get_referents(*tracked) if type(each) is not int}.values()
    )
    del tracked
    for _ in range(ROUNDS):
        settle(gc)
        before = list(map(sys.getrefcount, suspects))
        for _ in range(CALLS):
            yield
        settle(gc)
        after = list(map(sys.getrefcount, suspects))
        moved = [at for at in range(len(suspects)) if abs(after[at] - before[at]) >= CALLS]
        if not moved:
            return
        suspects = [suspects[at] for at in moved]
        changes = [after[at] - before[at] for at in moved]
    for instance, change in zip(suspects, changes):
        if change > 0:
            fail(b"reference-leak", "each call adds references to " + shown(instance))
        yield from check_fall(instance, gc)


def checks(gc: "Any") -> "Iterator[None]":
    for _ in range(WARM_UP):
        yield
    yield from check_memory(gc)
    yield from check_references(gc)


def look_for_leaks(body: "Callable[[], object]", gc: "Any") -> None:
    for _ in checks(gc):
        body()
