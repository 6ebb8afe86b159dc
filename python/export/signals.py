"""The `signal` lever."""

import random
import signal
import time
from typing import Any

from .common import Job, at_window, provocations, spread
from .settings import SIGNAL
from .timers import librt, start_timer

# An exported script takes what follows.
if signal.getsignal(SIGNAL) == signal.SIG_DFL:
    signal.signal(SIGNAL, signal.SIG_IGN)  # until the workload installs its handler


@provocations.append
def send_signals(run: Job) -> None:
    timers: list[Any] = []
    chance = random.choice([1, 0.3, 0.03])

    def send_soon() -> None:
        if len(timers) < 20 and random.random() < chance:
            timers.append(start_timer(SIGNAL, time.monotonic() + spread(2e-6, 2e-4)))

    if random.random() < 0.3:
        timers.append(start_timer(SIGNAL, time.monotonic() + spread(1e-5, 1e-2), spread(2e-4, 1e-2)))
    at_window.append(send_soon)
    run()
    for timer in timers:
        librt.timer_delete(timer)
