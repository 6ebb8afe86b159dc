"""Makes a read of freed memory crash, where poison alone would go unnoticed."""

import ctypes
import os
import random

from .common import Job, provocations

# An exported script takes what follows.
allocator = ctypes.CDLL(None)
allocator.malloc.restype = ctypes.c_void_p
prepared_processes: "list[int]" = []


@provocations.append
def unmap_freed_blocks(run: Job) -> None:
    """In some processes malloc maps each block by itself, so that free takes its memory away."""
    if os.getpid() not in prepared_processes:
        prepared_processes.append(os.getpid())
        if random.random() < 0.15 and allocator.mallopt(-3, 0):  # M_MMAP_THRESHOLD
            for size in (1024, 1):  # It first hands out what is left of its heap.
                for _ in range(100000):
                    if allocator.malloc_usable_size(ctypes.c_void_p(allocator.malloc(size))) > 4000:
                        break
    run()
