"""Calls the target many times, and fails the run if memory or a reference count grows with every call."""

import sys

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

WARM_UP, ROUNDS, CALLS = 20, 4, 10


def settle(gc: "Any") -> None:
    gc.collect()
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()


def grows(samples: "list[int]") -> bool:
    return all(after - before >= CALLS for before, after in zip(samples, samples[1:]))


def growth_of_memory(body: "Callable[[], object]", gc: "Any") -> "list[int]":
    # Each sample replaces a number of its own size, or the samples would be the leak.
    samples = [10**8 + index for index in range(ROUNDS + 1)]
    for index in range(ROUNDS + 1):
        for _ in range(CALLS):
            body()
        settle(gc)
        samples[index] = _jostle.heap_in_use() + sys.getallocatedblocks()
    return samples


def leaked_references(body: "Callable[[], object]", gc: "Any") -> "list[object]":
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
            body()
        settle(gc)
        after = list(map(sys.getrefcount, suspects))
        suspects = [suspects[at] for at in range(len(suspects)) if after[at] - before[at] >= CALLS]
    return suspects


def look_for_leaks(body: "Callable[[], object]", gc: "Any") -> None:
    for _ in range(WARM_UP):
        body()
    if grows(growth_of_memory(body, gc)):
        settle(gc)  # A leaked object must not come from a free list.
        _jostle.mark_heap()
        body()
        _jostle.mark_heap()
        body()
        settle(gc)
        _jostle.blame_leak()
        _jostle.fail(b"memory-leak", b"each call leaves more memory allocated", [])
    for leaked in leaked_references(body, gc):
        message = "each call adds references to {:.120}".format(repr(leaked))
        _jostle.fail(b"reference-leak", message.encode("utf-8", "replace"), [])
