"""Races that come after much ordinary work. Each run that does that work adds a byte to the file $TALLY."""

import json
import os
import shutil
import socket
import threading
import time


def work():
    # The built-in open() would let the file's size and date shape the run.
    tally = os.open(os.environ["TALLY"], os.O_WRONLY | os.O_APPEND)
    os.write(tally, b".")
    os.close(tally)
    for number in range(3000):
        json.loads(json.dumps({"id": number, "tags": ["a", "b"]}))


def plus(first, second):
    return first + second


def together(function):
    threads = [threading.Thread(target=function) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def count(lock=None):
    box = [0]

    def add():
        with lock or threading.Lock():
            box[0] = plus(box[0], 1)

    together(add)
    assert box[0] == 2, "an update was lost"


def racy():
    work()
    count()


def correct():
    work()
    count(threading.Lock())


def racy_on_another_thread():
    thread = threading.Thread(target=racy)
    thread.start()
    thread.join()


def works_on_a_stack_that_is_then_unmapped():
    threading.stack_size(64 << 20)  # more than libc keeps for later threads
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    threading.stack_size(0)
    count(threading.Lock())
    time.sleep(0.01)


def reads_an_open_file():
    with open(__file__, "rb", buffering=0) as source:
        assert source.read(3) == b'"""'
        correct()
        assert source.read(5) == b"Races"


def removes_its_folder():
    folder = os.environ["TALLY"] + ".folder"
    os.makedirs(folder, exist_ok=True)
    correct()
    shutil.rmtree(folder)


def keeps_a_socket():
    near, far = socket.socketpair()
    near.send(b"x")
    correct()
    near.close()
    assert far.recv(9) + far.recv(9) == b"x"
