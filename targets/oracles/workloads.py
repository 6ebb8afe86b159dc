"""One workload for each bug in the `flawed` extension. A function with no argument is its own."""

import gc
import threading

import flawed
from flawed import *  # noqa: F403

SHARED = object()


class Busy:
    def __del__(self):
        self.notes = [[] for _ in range(3)]


def work():
    return [{"key": [n]} for n in range(3)]


def together(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def write_past_end():
    flawed.write_past_end(21)


def write_past_large_end():
    flawed.write_past_end(1 << 20)


def leak_reference():
    flawed.leak_reference(SHARED)


def overflow_integer():
    flawed.overflow_integer(2**31 - 1)


def track_twice():
    flawed.TrackedTwice(None)


def die_tracked():
    flawed.DiesTracked(Busy())


def leave_in_list():
    cell = flawed.LeftInList(None)
    gc.collect()
    del cell
    gc.collect()


def break_link():
    arguments = ([],)  # Kept, since freeing the object before it in the list would mend the link.
    cell = flawed.BreaksLink(*arguments)
    gc.collect()
    return cell


def overcount():
    return flawed.Overcounts([]), work()


def log_signal():
    flawed.log_signals()
    work()


def measure_depth():
    levels = [[]]
    for _ in range(6000):
        levels.append([levels[-1]])
    flawed.measure_depth(levels[-1])
    while levels:
        levels.pop()


def count_unlocked():
    together(flawed.count_unlocked, flawed.count_unlocked)


def race_on_setting():
    together(flawed.read_setting, flawed.clear_setting)


def count_locked():
    """Correct in both builds."""
    lock = threading.Lock()

    def count():
        flawed.count_in_section(lock)
        flawed.count_in_mutex()
        with lock:
            flawed.count_for_caller()
        flawed.Shelf().get(1)
        work()

    together(count, count)
    count()


def everything():
    """For the twin, which must pass them all."""
    own = globals()
    for name in (
        "read_freed write_freed follow_freed free_twice use_unchecked write_past_end write_past_large_end "
        "read_past_end use_borrowed leak_memory leak_object leak_reference overflow_integer track_twice "
        "die_tracked leave_in_list overcount allocate_detached return_null_silently return_despite_error "
        "overlap_slots release_twice use_recycled complete_twice never_complete log_signal "
        "break_link"
    ).split():
        own[name]()
