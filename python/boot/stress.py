"""Gated stress: calls the target over and over on real threads, released together. Only a crash counts."""

import posix
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

# A thread that nobody joins must not wait at the gate for ever.
PATIENCE = 0.002


def install_gate(threading: "Any") -> None:
    """Holds each new thread until the first join, and until the others have arrived too."""
    start, join = threading.Thread.start, threading.Thread.join
    gate: dict[str, Any] = {"open": True}

    def gated_start(thread: "Any") -> None:
        nonlocal gate
        if gate["open"]:
            gate = {"open": False, "expected": 0, "arrived": []}
        own, run = gate, thread.run
        own["expected"] += 1

        def gated_run() -> None:
            give_up = time.monotonic() + PATIENCE
            while not own["open"] and time.monotonic() < give_up:
                posix.sched_yield()
            own["arrived"].append(None)
            while len(own["arrived"]) < own["expected"] and time.monotonic() < give_up:
                pass
            for _ in range(int(time.monotonic() * 1e9) % 97):
                pass
            run()

        thread.run = gated_run
        start(thread)

    def gated_join(thread: "Any", timeout: "float | None" = None) -> None:
        gate["open"] = True
        join(thread, timeout)

    threading.Thread.start, threading.Thread.join = gated_start, gated_join
    threading.excepthook = lambda details: None


def stress(body: "Callable[[], object]", seconds: float) -> None:
    if "threading" in sys.modules:
        install_gate(sys.modules["threading"])
    deadline = time.monotonic() + seconds
    try:
        while time.monotonic() < deadline:
            body()
    except BaseException:  # The target may not expect a second call.
        pass
    posix._exit(0)
