"""The `gc` lever."""

import gc
import random

from .common import Job, at_window, provocations, spread


# An exported script takes what follows.
def collect_soon() -> None:
    """Has CPython start a collection by itself, after some allocations more."""
    older = random.choice([10, 10, 0])
    gc.set_threshold(gc.get_count()[0] + int(spread(1, 300)), older, older)


@provocations.append
def collect_at_random(run: Job) -> None:
    usual, chance = gc.get_threshold(), random.choice([0, 0.2, 1])
    at_window.append(lambda: random.random() < chance and collect_soon())  # type: ignore[func-returns-value]
    if chance < 1:
        collect_soon()
    run()
    gc.set_threshold(*usual)
    if gc.isenabled():
        gc.collect()
