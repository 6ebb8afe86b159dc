"""Correct uses of the standard library's threads, processes and event loops."""

import asyncio
import concurrent.futures
import multiprocessing
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time


def started(*functions, **options):
    threads = [threading.Thread(target=function, **options) for function in functions]
    for thread in threads:
        thread.start()
    return threads


def join(threads):
    for thread in threads:
        thread.join(5)
        if thread.is_alive():
            os.abort()  # An exception would be put down to an early timeout.


def locks_and_queues():
    items, barrier, done, seen = queue.Queue(1), threading.Barrier(2), threading.Event(), []

    def produce():
        barrier.wait(30)
        for item in range(3):
            items.put(item, timeout=30)

    def consume():
        barrier.wait(30)
        seen.extend(items.get(timeout=30) for _ in range(3))
        done.set()

    threads = started(produce, consume)
    assert done.wait(30) and seen == [0, 1, 2]
    join(threads)


def join_beside_pollers():
    stop = threading.Event()

    def poll():
        while not stop.wait(0.05):
            pass

    def work():
        for _ in range(20):
            time.sleep(0)

    pollers = started(poll)
    join(started(work))
    stop.set()
    join(pollers)


def spinning_on_a_flag():
    flag = []
    threads = started(lambda: (time.sleep(0.001), flag.append(1)))
    while not flag:
        pass
    join(threads)


def daemon_left_running():
    def tick():
        while True:
            time.sleep(0.01)

    started(tick, daemon=True)


def forking():
    threads = started(lambda: time.sleep(0.001))
    child = os.fork()
    if child == 0:
        try:
            started(lambda: None)[0].join()
        finally:
            os._exit(7)
    assert os.WEXITSTATUS(os.waitpid(child, 0)[1]) == 7
    join(threads)


def subprocesses():
    def echo():
        done = subprocess.run(["cat"], input=b"x" * 100000, stdout=subprocess.PIPE, timeout=30)
        assert len(done.stdout) == 100000

    threads = started(echo)
    assert os.system("true") == 0
    join(threads)


def event_loop():
    async def scenario():
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.setblocking(False)
            sending = loop.run_in_executor(None, theirs.send, b"hello")
            await asyncio.sleep(60)
            assert await asyncio.wait_for(loop.sock_recv(ours, 5), 30) == b"hello"
            await sending

    loop = asyncio.new_event_loop()
    loop.run_until_complete(scenario())
    loop.close()


def thread_pool():
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert list(pool.map(abs, range(-4, 0), timeout=30)) == [4, 3, 2, 1]


def process_pool():
    with concurrent.futures.ProcessPoolExecutor(2) as pool:
        assert list(pool.map(abs, [-1, -2], timeout=30)) == [1, 2]


def multiprocessing_by_fork():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(abs, [-1, -2]).get(30) == [1, 2]


def multiprocessing_by_spawn():
    child = multiprocessing.get_context("spawn").Process(target=sys.exit, args=(7,))
    child.start()
    child.join(60)
    assert child.exitcode == 7


def own_alarm_handler():
    rang = []
    signal.signal(signal.SIGALRM, lambda *_: rang.append(1))
    signal.alarm(1)
    while not rang:
        time.sleep(0.3)
    signal.alarm(0)
