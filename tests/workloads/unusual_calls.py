"""Targets for the interrupt and syscall levers. Each has a bug unless $FIXED is set."""

import contextlib
import ctypes
import errno
import fcntl
import os
import signal
import socket
import tempfile
import threading
import time

FIXED = "FIXED" in os.environ


def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


class Account:
    def __init__(self):
        self.lock, self.entries = threading.Lock(), []

    def post(self):
        if FIXED:
            with self.lock:
                self.entries.append([])
            return
        self.lock.acquire()
        try:
            self.entries.append([])
        finally:
            self.lock.release()


def lock_taken_before_its_try():
    account = Account()
    with contextlib.suppress(KeyboardInterrupt):
        account.post()
    in_thread(account.post)


def flag_left_after_a_cancelled_wait():
    state = {"waiting": False}
    try:
        state["waiting"] = True
        time.sleep(5)
        state["waiting"] = False
    except KeyboardInterrupt:
        if FIXED:
            state["waiting"] = False
    assert not state["waiting"]


def interrupt_that_escapes():
    try:
        Account().post()
    except KeyboardInterrupt as error:
        raise RuntimeError("cancelled") from error


def interrupt_turned_into_an_error():
    try:
        time.sleep(5)
    except KeyboardInterrupt:
        raise RuntimeError("cancelled")  # noqa: B904


def lock_left_by_a_catch_all():
    account = Account()
    with contextlib.suppress(BaseException):
        account.post()
    account.post()


def clean_up_that_fails():
    lock = threading.Lock()
    try:
        time.sleep(5)
        lock.acquire()
    except KeyboardInterrupt:
        if lock.locked() or not FIXED:
            lock.release()


def short_pwrite_ignored():
    with tempfile.TemporaryFile() as file:
        written = os.pwrite(file.fileno(), b"0123456789", 0)
        kept = b"0123456789"[: written if FIXED else None]
        assert file.read() == kept


def short_writev_ignored():
    with tempfile.TemporaryFile() as file:
        written = os.writev(file.fileno(), [b"012", b"3456789"])
        kept = b"0123456789"[: written if FIXED else None]
        assert os.pread(file.fileno(), 20, 0) == kept


def short_write_checked():
    with tempfile.TemporaryFile() as file:
        written = os.write(file.fileno(), b"0123456789")
        if written < 10:
            raise ValueError("the disk is full")


def save(fd, data):
    written = os.write(fd, data)
    while FIXED and written < len(data):
        written += os.write(fd, data[written:])


def short_write_ignored():
    with tempfile.TemporaryFile() as file:
        save(file.fileno(), b"0123456789")
        assert os.pread(file.fileno(), 20, 0) == b"0123456789"


def receive(connection, size):
    return connection.recv(size, socket.MSG_WAITALL if FIXED else 0)


def short_read_ignored():
    near, far = socket.socketpair()
    with near, far:
        near.sendall(bytes(10000))
        assert len(receive(far, 10000)) == 10000


def start(function, done):
    try:
        threading.Thread(target=function).start()
    except RuntimeError:
        if FIXED:
            done.set()


def thread_that_never_started():
    done = threading.Event()
    start(done.set, done)
    done.wait()


def lock_file(file):
    libc = ctypes.CDLL(None, use_errno=True)
    while libc.flock(file.fileno(), fcntl.LOCK_EX) != 0:
        if not FIXED or ctypes.get_errno() != errno.EINTR:
            raise OSError(ctypes.get_errno(), "flock")


def file_lock_not_retried():
    signal.signal(signal.SIGHUP, lambda number, frame: None)
    with tempfile.NamedTemporaryFile() as held, open(held.name) as wanted:
        lock_file(held)
        releaser = threading.Timer(2, fcntl.flock, (held, fcntl.LOCK_UN))
        releaser.start()
        try:
            lock_file(wanted)
        finally:
            releaser.join()
