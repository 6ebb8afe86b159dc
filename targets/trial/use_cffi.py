"""Makes C data and a callback."""

import cffi

FFI = cffi.FFI()
FFI.cdef("struct point { int x; char name[8]; };")


def alone() -> None:
    point = FFI.new("struct point *", {"x": 1, "name": b"one"})
    FFI.string(point.name), FFI.buffer(point)[:], repr(point)
    FFI.unpack(FFI.new("int[]", [1, 2, 3]), 3)
    handle = FFI.new_handle(point)
    FFI.from_handle(handle)
    FFI.callback("int(int)", abs, onerror=lambda *_: None)(-1)
    FFI.gc(FFI.from_buffer(bytearray(4)), id)
