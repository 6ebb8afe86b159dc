"""Starts threads and opens a file as it is imported, and uses them in each run."""

import concurrent.futures
import os

pool = concurrent.futures.ThreadPoolExecutor(2)
pool.submit(int).result()
source = open(__file__, "rb", buffering=0)  # noqa: SIM115


def use():
    assert list(pool.map(abs, [-1, -2], timeout=30)) == [1, 2]
    if source.tell():
        os.abort()
    source.read()
