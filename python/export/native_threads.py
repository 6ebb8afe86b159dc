"""The `schedule` lever, for a thread that runs no Python code."""

import os
import random
import time

from .common import Job, provocations
from .threads import STALL
from .timers import libc

# An exported script takes what follows.
stalled_processes: "list[int]" = []


@provocations.append
def stall_native_threads(run: Job) -> None:
    """A native thread cannot be lined up, so another process keeps stalling threads at random."""
    process = os.getpid()
    if process not in stalled_processes:
        stalled_processes.append(process)
        if random.random() < 0.7 and os.fork() == 0:
            try:
                while True:
                    thread = int(random.choice(os.listdir("/proc/%d/task" % process)))
                    for _ in range(random.randint(1, 4)):
                        libc.tgkill(process, thread, STALL)
                    time.sleep(random.random() * 0.0003)
            finally:
                os._exit(0)
    run()
