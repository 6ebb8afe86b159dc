"""The `schedule` lever."""

import ctypes
import random
import signal
import sys
import threading
import time
from typing import Any

from .common import Job, at_window, provocations, spread
from .settings import WINDOW_LINES
from .timers import libc, librt, start_timer

# An exported script takes what follows.
# With usleep() as its handler, this signal stops a thread for 0.1 ms, as the kernel may at any time.
STALL = signal.SIGRTMAX - 1
libc.signal(STALL, libc.usleep)


class Meetings:
    """Threads wait for each other at their starts and at the window, then go on in step or one at a time."""

    def __init__(self) -> None:
        self.waiting: list[tuple[Any, list[tuple[float, list[float]]]]] = []
        self.timers: list[ctypes.c_void_p] = []
        self.chance = random.choice([1, 1, 0.5, 0.1])
        self.meets_at_start = random.random() < 0.5 or not WINDOW_LINES

    def meet(self) -> None:
        if random.random() >= self.chance:
            return
        start, stalls = self.agree()
        self.timers += [start_timer(STALL, when) for when in stalls]
        if start - time.monotonic() > 0.00015:
            time.sleep(max(0, start - time.monotonic() - 0.0001))
        while time.monotonic() < start:
            pass

    def agree(self) -> "tuple[float, list[float]]":
        """The first thread to come waits. The second makes a plan for both."""
        try:
            wake, orders = self.waiting.pop()
        except IndexError:
            wake, orders = threading.Lock(), []
            wake.acquire()
            self.waiting.append((wake, orders))
            has_company = threading.active_count() > 1 and wake.acquire(timeout=0.001)
            if not has_company:
                del self.waiting[:]
                self.chance /= 4
            return orders[0] if has_company else self.plan(time.monotonic() + 0.00005)[0]
        both = self.plan(time.monotonic() + 0.0002)
        orders.append(both.pop(random.randrange(2)))
        wake.release()
        self.chance /= 2
        return both[0]

    @staticmethod
    def plan(now: float) -> "list[tuple[float, list[float]]]":
        """For each of two threads, when it goes on and when it is stalled."""
        if random.random() < 0.4:
            return [(now, []), (now + spread(1e-8, 1e-4), [])]
        stall = now + spread(5e-6, 5e-4) - 1e-5
        return [(now, [stall] * random.randint(1, 4)), (stall + 2e-5, [])]


meetings = Meetings()
start_thread = threading.Thread.start


def start_and_meet(thread: "Any") -> None:
    body = thread.run

    def run() -> None:
        del thread.run
        if meetings.meets_at_start:
            meetings.meet()
        body()

    thread.run = run
    start_thread(thread)


@provocations.append
def line_threads_up(run: Job) -> None:
    global meetings
    meetings = Meetings()
    sys.setswitchinterval(spread(1e-6, 1e-4))
    threading.Thread.start = start_and_meet  # type: ignore[assignment]
    at_window.append(meetings.meet)
    run()
    for timer in meetings.timers:
        librt.timer_delete(timer)
