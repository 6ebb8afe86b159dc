"""Sets aside an alternate stack that holds one signal's frame and little more, and then crashes."""

import ctypes
import mmap


class Stack(ctypes.Structure):
    _fields_ = (("start", ctypes.c_void_p), ("flags", ctypes.c_int), ("size", ctypes.c_size_t))


def scenario():
    libc, room, seen = ctypes.CDLL(None), mmap.mmap(-1, 1 << 16), Stack()
    guard = ctypes.addressof(ctypes.c_char.from_buffer(room))
    assert libc.mprotect(ctypes.c_void_p(guard), mmap.PAGESIZE, 0) == 0
    size = max(libc.getauxval(51), 2048) + 256  # AT_MINSIGSTKSZ
    assert libc.sigaltstack(ctypes.byref(Stack(guard + mmap.PAGESIZE, 0, size)), None) == 0
    assert libc.sigaltstack(None, ctypes.byref(seen)) == 0
    assert (seen.start, seen.size) == (guard + mmap.PAGESIZE, size)
    ctypes.string_at(8)
