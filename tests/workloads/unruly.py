"""Targets that are hard on whatever runs them. Those that start processes list them in the file `pids`."""

import ctypes
import faulthandler
import mmap
import os
import signal
import sys
import tempfile
import threading
import time

import racy


def five_hundred_threads():
    go = threading.Event()
    threads = [threading.Thread(target=go.wait) for _ in range(500)]
    for thread in threads:
        thread.start()
    go.set()
    for thread in threads:
        thread.join()


def gigabytes_of_heap():
    blocks = [bytearray(1 << 30) for _ in range(2)]
    assert sum(map(len, blocks)) == 2 << 30


def much_output():
    for _ in range(200):
        os.write(1, b"x" * 65535 + b"\n")
    os.write(2, b"\xff the last line\n")
    os.abort()


def endless_output():
    while True:
        os.write(1, b"x" * 65536)


def closed_stdio():
    os.closerange(0, 1024)
    racy.lost_update()


def redirected_stdio():
    for fd in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), fd)
    sys.stdout = sys.stderr = None
    racy.lost_update()


def changed_folder():
    os.chdir("/")
    racy.lost_update()


def exits_at_once():
    threading.Thread(target=time.sleep, args=(60,)).start()
    os._exit(0)


def becomes_another_program():
    threading.Thread(target=time.sleep, args=(60,)).start()
    os.execvp("true", ["true"])


def own_signal_handlers():
    faulthandler.enable()
    for number in (signal.SIGTRAP, signal.SIGALRM):
        signal.signal(number, lambda *_: None)
        os.kill(os.getpid(), number)


def crash_under_own_handler():
    faulthandler.enable()
    ctypes.string_at(8)


def subinterpreters():
    import _testcapi

    def visit():
        assert _testcapi.run_in_subinterp("import time; time.sleep(0.001)") == 0

    racy.run_both(visit, lambda: sum(range(100)))


def greenlets():
    import greenlet

    def switch():
        steps = []
        outer = greenlet.getcurrent()
        inner = greenlet.greenlet(lambda: (steps.append(1), outer.switch(), steps.append(3)))
        inner.switch()
        steps.append(2)
        inner.switch()
        assert steps == [1, 2, 3]

    racy.run_both(switch, switch)


def hangs():
    while True:
        pass


def stops_itself():
    os.kill(os.getpid(), signal.SIGSTOP)


def eats_memory():
    blocks = []
    for _ in range(4096):
        blocks.append(mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE))
        blocks[-1].write(b"x" * (1 << 20))


def fills_the_disk():
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        for _ in range(2048):
            file.write(b"x" * (1 << 20))


def list_process():
    with open("pids", "a") as file:
        file.write(str(os.getpid()) + "\n")


def leaves_daemons():
    """A child in a session of its own, and its child in another."""
    listed, ready = os.pipe()
    if os.fork() == 0:
        try:
            os.setsid()
            if os.fork() == 0:
                os.setsid()
            list_process()
            os.close(ready)
            time.sleep(600)
        finally:
            os._exit(0)
    os.close(ready)
    os.read(listed, 1)
    list_process()


def finds_no_earlier_daemon():
    if os.path.exists("pids"):
        with open("pids") as file:
            if any(os.path.exists("/proc/" + pid) for pid in file.read().split()):
                os.abort()
    leaves_daemons()


def leaves_daemons_and_hangs():
    leaves_daemons()
    signal.pause()


def races_and_leaves_daemons():
    leaves_daemons()
    racy.lost_update()
