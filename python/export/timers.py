"""Timers that signal one thread."""

import ctypes
import os
import struct

# An exported script takes what follows.
libc = ctypes.PyDLL(None)  # Its calls keep the GIL.
librt = ctypes.PyDLL("librt.so.1")


def start_timer(number: int, when: float, interval: float = 0) -> ctypes.c_void_p:
    """Sends this thread the signal when time.monotonic() gets there, at whatever instruction it is."""
    this_thread = int(os.readlink("/proc/thread-self").rpartition("/")[2])
    timer, monotonic, to_thread, absolute = ctypes.c_void_p(), 1, 4, 1
    librt.timer_create(
        monotonic, struct.pack("Piii44x", 0, number, to_thread, this_thread), ctypes.byref(timer)
    )
    times = divmod(int(interval * 1e9), 10**9) + divmod(int(when * 1e9), 10**9)
    librt.timer_settime(timer, absolute, struct.pack("4l", *times), None)
    return timer
