"""The check for a leak, which no crash shows."""

import array
import ctypes
import gc
import sys

from .common import Job, provocations


# An exported script takes what follows.
class HeapUse(ctypes.Structure):
    _fields_ = (("numbers", ctypes.c_int * 10),)  # glibc's struct mallinfo


mallinfo = ctypes.CDLL(None).mallinfo
mallinfo.restype = HeapUse


def measure(objects: "list[object]") -> "array.array[int]":
    """Python's blocks, malloc's bytes, and the references to each object."""
    gc.collect()
    return array.array("q", [sys.getallocatedblocks(), mallinfo().numbers[7], *map(sys.getrefcount, objects)])


@provocations.append
def look_for_growth(run: Job) -> None:
    calls = 20
    getattr(gc, "unfreeze", gc.collect)()
    for _ in range(calls):  # until caches are full
        run()
    objects = [each for each in gc.get_referents(*gc.get_objects()) if type(each) is not int]
    growing = set(range(2 + len(objects)))
    samples = [measure(objects), measure(objects)]  # Two are alive whenever one is taken.
    for _ in range(5):
        samples[0] = measure(objects)
        for _ in range(calls):
            run()
        samples[1] = measure(objects)
        growing = {at for at in growing if samples[1][at] - samples[0][at] >= calls}
    if growing:
        what = "references to %.100r" % (objects[max(growing) - 2],) if max(growing) > 1 else "memory"
        print("Each call leaks", what, file=sys.stderr, flush=True)
        sys.exit(1)
