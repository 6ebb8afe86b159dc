"""What big programs do that small scenarios do not."""

import itertools
import json
import os
import subprocess
import threading
import time
import zlib

BLOCK = bytes(n * n % 251 ^ n >> 7 & 255 for n in range(1 << 16))


def work(units):
    for number in range(units):
        json.loads(json.dumps({"id": number}))


def close_under_a_poller():
    """The poller looks at the connection first, and whether it was closed only afterwards."""
    connection = {"state": "open"}

    def poll():
        return connection.get("state") if "FIXED" in os.environ else connection["state"]

    threading.Thread(target=poll, daemon=True).start()
    work(400)
    time.sleep(0.001)
    connection.clear()


def run_a_command():
    other = threading.Thread(target=work, args=(3,))
    other.start()
    for _ in range(5):
        subprocess.run(["true"], stdout=subprocess.PIPE, check=True)
    other.join()
    os.abort()


def work_beside_a_waiter():
    is_done = threading.Event()
    waiter = threading.Thread(target=is_done.wait)
    waiter.start()
    for _ in itertools.repeat(None, 1_000_000):
        pass
    is_done.set()
    waiter.join()
    os.abort()


def compress_on_two_threads():
    """Tracing it takes many times as long as running it."""
    data = BLOCK * int(os.environ.get("BLOCKS", 1))
    threads = [threading.Thread(target=zlib.compress, args=(data, 9)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
