"""Runs operations side by side, each on its own thread."""

import threading
from collections.abc import Callable

# Jostle needs one round. without_jostle.py needs many.
ROUNDS = 1


def repeat(operation: Callable[[], object]) -> None:
    for _ in range(ROUNDS):
        try:
            operation()
        except Exception:  # A shared object may refuse with an exception. It may not crash.
            pass


def together(*operations: Callable[[], object]) -> None:
    threads = [threading.Thread(target=repeat, args=(operation,)) for operation in operations]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
