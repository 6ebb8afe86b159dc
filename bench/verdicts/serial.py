"""Checks that two operations on one object, each on its own thread, act as if one came first."""

import threading
from collections.abc import Callable
from typing import TypeVar

Shared = TypeVar("Shared")


def check_serial(make: Callable[[], Shared], *operations: Callable[[Shared], object]) -> None:
    def outcome(is_threaded: bool, order: tuple[int, int]) -> str:
        shared, results = make(), ["", ""]

        def perform(index: int) -> None:
            results[index] = repr(operations[index](shared))

        threads = [threading.Thread(target=perform, args=(index,)) for index in order]
        for thread in threads:
            thread.start() if is_threaded else thread.run()
        for thread in threads if is_threaded else ():
            thread.join()
        return f"{results} {shared}"

    possible = outcome(False, (0, 1)), outcome(False, (1, 0))
    assert outcome(True, (0, 1)) in possible, "neither order of the two operations gives this"
