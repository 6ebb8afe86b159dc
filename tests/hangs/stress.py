"""Stress scripts as bug reports have them: workers loop until some time has passed."""

import os
import threading
import time

shared, stop = {}, threading.Event()


def churn(key):
    shared[key] = [key]
    shared.pop(key, None)


def stress(wait, is_over=stop.is_set, step=churn):
    rounds = [0] * 4

    def loop(key):
        while not is_over():
            step(key)
            rounds[key] += 1

    threads = [threading.Thread(target=loop, args=(key,)) for key in range(len(rounds))]
    for thread in threads:
        thread.start()
    wait()
    stop.set()
    for thread in threads:
        thread.join()
    return rounds


def by_sleep():
    rounds = stress(lambda: time.sleep(10))
    if not all(rounds):
        os.abort()


def by_timer():
    threading.Timer(10, stop.set).start()
    stress(stop.wait)


def by_clock():
    end = time.monotonic() + 10
    stress(lambda: None, is_over=lambda: time.monotonic() > end)


def with_a_race():
    def check_then_act(key):
        if key % 2:
            shared.setdefault("key", [])
        elif "key" in shared:
            str(key)
            del shared["key"]

    stress(lambda: time.sleep(10), step=check_then_act)


def work_that_ends():
    def work():
        for key in range(100_000):
            churn(key)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join(60)
    assert not thread.is_alive()
