"""Hangs beside idle threads, and correct programs that look like them. The first argument names one."""

import ctypes
import difflib
import gc
import itertools
import multiprocessing
import os
import pprint
import queue
import socket
import sys
import threading
import time

WITH_GIL, WITHOUT_GIL = ctypes.PyDLL(os.environ["HANGS_LIBRARY"]), ctypes.CDLL(os.environ["HANGS_LIBRARY"])


def start(function, *arguments, daemon=True):
    thread = threading.Thread(target=function, args=arguments, daemon=daemon)
    thread.start()
    return thread


def beat():
    while True:
        time.sleep(0.05)


def work_for_ever():
    while True:
        sorted(range(5))


def task_needs_gil(how):
    getattr(WITH_GIL, how)(0, 0)


def python_task_needs_gil(how):
    start(lambda: (time.sleep(1), WITH_GIL.finish_task()))
    getattr(WITH_GIL, how)(-1, 0)


def holder_counts(how):
    start(beat)
    getattr(WITH_GIL, how)(200_000)


def task_takes_long(how):
    start(beat)
    getattr(WITH_GIL, how)(1000, 0)


def task_awaits_outsider(path):
    start(beat)
    WITH_GIL.await_by_condition(0, os.open(path, os.O_RDWR))


def holder_gives_up():
    WITH_GIL.give_up_waiting(300)


def holder_computes():
    start(beat)
    time.sleep(0.04)
    sum(itertools.repeat(0, 60_000_000))  # Its counter is in no register.


def lock_around_gil(how):
    other = start(getattr(WITH_GIL, how))
    getattr(WITH_GIL, how)()
    other.join()


def lock_around_gil_amid_work(how):
    def work():
        difflib.HtmlDiff().make_table(["north", "east"], ["south", "east"])
        getattr(WITH_GIL, how)()
        pprint.pformat(dict.fromkeys(range(30)))

    ctypes.c_int.in_dll(WITH_GIL, "work_is_quick").value = True
    other = start(work)
    work()
    other.join()


def finalizer_on_a_service_thread():
    """A library holds its lock while a service thread fetches for it, and its handles need the lock."""
    lock, requests = threading.RLock(), queue.SimpleQueue()

    class Handle:
        def __init__(self):
            self.root = self

        def __del__(self):
            with lock:
                pass

    def serve():
        while True:
            is_done, reply = requests.get()
            reply.append({"blocks": [[n] for n in range(100)]})
            is_done.set()

    def fetch():
        is_done = threading.Event()
        requests.put((is_done, []))
        while not is_done.wait(1):
            pass

    start(serve)
    for _ in range(3):
        difflib.HtmlDiff().make_table(["north", "east"], ["south", "east"])
        gc.collect()
        handle = Handle()
        with lock:
            fetch()
        del handle
        with lock:
            fetch()


def crosswise(first, second):
    with first:
        time.sleep(0.01)
        with second:
            pass


def python_locks(bystander, kind):
    locks = getattr(threading, kind)(), getattr(threading, kind)()
    start(crosswise, *locks)
    start(crosswise, *reversed(locks))
    globals()[bystander]()


def locks_as_signals():
    def take_one_and_wait(own, other):
        own.acquire()
        time.sleep(0.01)
        other.acquire()

    locks = threading.Lock(), threading.Lock()
    threads = start(take_one_and_wait, *locks), start(take_one_and_wait, *reversed(locks))
    for _ in range(600):
        time.sleep(1)
    for lock, thread in zip(reversed(locks), threads):
        lock.release()
        thread.join()


def lost_wake_up():
    WITH_GIL.start_kernel_pool()
    threading.Event().wait()


def both_ends_wait():
    near, far = socket.socketpair()
    start(far.recv, 1)
    near.recv(1)


def fork_and_call(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join()


def fork_under_python_lock():
    def hold():
        with lock:
            time.sleep(1)

    lock = threading.Lock()
    start(hold)
    time.sleep(0.001)
    fork_and_call(hold)


def fork_under_mutex():
    start(WITHOUT_GIL.hold_mutex)
    time.sleep(0.001)
    fork_and_call(WITHOUT_GIL.hold_mutex)


def fork_without_the_worker():
    done = threading.Event()
    start(lambda: (time.sleep(1), done.set()))
    fork_and_call(done.wait)


def child_parked_on_purpose():
    start(beat)
    child = multiprocessing.get_context("fork").Process(target=threading.Event().wait)
    child.start()
    child.join(0.3)
    child.terminate()
    child.join()


def own_server(family, address):
    def answer_late():
        with server.accept()[0] as connection, connection.dup() as twin:
            assert twin.recv(2, socket.MSG_WAITALL) == b"ab"
            time.sleep(600)
            twin.send(b"c")

    with socket.socket(family) as server, socket.socket(family) as client:
        server.bind(address)
        server.listen()
        thread = start(answer_late)
        client.settimeout(1000)
        client.connect(server.getsockname())
        client.send(b"a")
        client.send(b"b")
        assert client.recv(1) == b"c"
        thread.join()


def own_tcp_server():
    own_server(socket.AF_INET, ("127.0.0.1", 0))


def own_unix_server():
    own_server(socket.AF_UNIX, f"\0jostle-test-{os.getpid()}")


if __name__ == "__main__":
    WITH_GIL.start_pool()
    globals()[sys.argv[1]](*sys.argv[2:])
