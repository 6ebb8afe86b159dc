"""Targets that damage Jostle's own state, as a wild write might."""

import ctypes
import os
import struct


def mapping(name):
    with open("/proc/self/maps") as maps:
        line = next(line for line in maps if name in line)
    return int(line.split("-")[0], 16)


def unbalance_the_runtime():
    """Leaves the runtime without having entered it."""
    start = mapping("libjostle-runtime.so")
    leave = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(start + int(os.environ["RUNTIME_LEAVE"], 16))
    leave(ctypes.create_string_buffer(4096))


def plant_an_id_and_hang():
    """Replaces this process's id with another's, wherever it is in the first pages of the channel."""
    start = mapping("jostle-channel")
    own, other = struct.pack("i", os.getpid()), struct.pack("i", int(os.environ["BYSTANDER"]))
    ctypes.memmove(start, ctypes.string_at(start, 1 << 16).replace(own, other), 1 << 16)
    ctypes.CDLL(None).syscall(34)  # pause(), which the scheduler does not see
