"""Bugs that only some schedules show."""

import threading


def run_both(first, second):
    threads = [threading.Thread(target=first), threading.Thread(target=second)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def lost_update():
    total, lock = [0], threading.Lock()

    def add():
        with lock:
            seen = total[0]
        with lock:
            total[0] = seen + 1

    run_both(add, add)
    assert total[0] == 2


def after_a_call(lock):
    """From 3.10 the GIL cannot change hands between two bare `with` items."""
    return lock


def lock_order():
    left, right = threading.Lock(), threading.Lock()

    def rightwards():
        with left, after_a_call(right):
            pass

    def leftwards():
        with right, after_a_call(left):
            pass

    run_both(rightwards, leftwards)
