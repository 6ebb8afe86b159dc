"""The `alloc` lever."""

import _testcapi  # type: ignore[import-not-found, unused-ignore]
import random

from .common import Job, at_window, provocations, spread
from .settings import ALLOCATIONS, KEEPS_FAILING, WINDOW_LINES


# An exported script takes what follows.
@provocations.append
def fail_an_allocation(run: Job) -> None:
    """With CPython's own test hook, which covers the PyMem and PyObject allocators."""
    first, chance = int(spread(1, ALLOCATIONS)) - 1, random.choice([1, 1, 0.3, 0.03])

    def arm() -> None:
        if random.random() < chance and arm in at_window:
            at_window.remove(arm)
            _testcapi.set_nomemory(first, 0 if KEEPS_FAILING else first + 1)

    at_window.append(arm)
    try:
        if not WINDOW_LINES:
            arm()
        run()
    finally:
        _testcapi.remove_mem_hooks()
