"""Runs a workload under frontrun, a bytecode explorer. Usage: python explore.py WORKLOAD.py SECONDS SEED

frontrun wants its threads up front. So the scenario runs as its first thread, and each thread that it
starts is handed to one of the others.
"""

from __future__ import annotations

import runpy
import sys
import threading
from typing import Any, Callable

from frontrun.bytecode import explore_random  # type: ignore[import-not-found]

WORKERS = 2


class Slot:
    """Stands in for a threading.Thread."""

    def __init__(self) -> None:
        self.job: Callable[[], object] = lambda: None
        self.started, self.done = threading.Event(), threading.Event()
        self.ident = 0

    def start(self) -> None:
        self.started.set()

    def join(self) -> None:
        self.done.wait()

    def serve(self) -> None:
        self.ident = threading.get_ident()
        self.started.wait()
        try:
            self.job()
        finally:
            self.done.set()


class Threading:
    """Stands in for the threading module."""

    def __init__(self) -> None:
        self.slots = [Slot() for _ in range(WORKERS)]
        self.unused = list(self.slots)

    def Thread(self, target: Callable[..., object], args: tuple[object, ...] = ()) -> Slot:
        slot = self.unused.pop(0)
        slot.job = lambda: target(*args)
        return slot


def run_scenario(scenario: Any, stand_in: Threading) -> None:
    scenario.__globals__["threading"] = stand_in
    try:
        scenario()
    finally:
        for slot in stand_in.slots:
            slot.start()


def worker(index: int) -> Callable[[Threading], None]:
    return lambda stand_in: stand_in.slots[index].serve()


if __name__ == "__main__":
    scenario = runpy.run_path(sys.argv[1])["scenario"]
    result = explore_random(
        setup=Threading,
        threads=[lambda stand_in: run_scenario(scenario, stand_in), *map(worker, range(WORKERS))],
        invariant=lambda stand_in: True,
        max_attempts=10**9,
        total_timeout=float(sys.argv[2]),
        seed=int(sys.argv[3]),
        reproduce_on_failure=0,
    )
    print(result.explanation)
    # Its scheduler also stalls on a correct program that waits in C, so only an exception counts as a find.
    sys.exit(1 if not result.property_holds and "Error" in str(result.explanation) else 0)
