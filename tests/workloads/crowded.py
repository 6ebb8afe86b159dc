"""Races that hide among many threads, or beside a long computation."""

import os
import threading
import zlib

THREADS = int(os.environ.get("THREADS", 2))


def plus(a, b):
    return a + b


def run_all(targets):
    threads = [threading.Thread(target=target) for target in targets]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def only_the_last_two_race():
    racy, safe, lock = [0], [0], threading.Lock()

    def add(is_racy):
        with lock:
            safe[0] = plus(safe[0], 1)
        if is_racy:
            racy[0] = plus(racy[0], 1)

    run_all([lambda n=n: add(n >= THREADS - 2) for n in range(THREADS)])
    assert racy[0] == 2, "an update was lost"


DATA = bytes(n * n % 251 ^ n >> 7 & 255 for n in range(1 << 16)) * 8


def beside_a_kernel():
    racy = [0]

    def add():
        zlib.compress(DATA, 9)
        racy[0] = plus(racy[0], 1)

    run_all([add, add])
    assert racy[0] == 2, "an update was lost"
