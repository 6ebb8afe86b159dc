"""One lost update, after $WORK units of ordinary work, between the last two of $THREADS threads.

With $FIXED set, a lock covers the update.
"""

import contextlib
import json
import os
import threading

WORK, THREADS = int(os.environ.get("WORK", 0)), int(os.environ.get("THREADS", 2))
RECORDS_IN_A_UNIT = 200


def add(first: int, second: int) -> int:
    return first + second


def scenario() -> None:
    for number in range(WORK * RECORDS_IN_A_UNIT):
        json.loads(json.dumps({"id": number, "tags": ["a", "b"]}))
    totals = {"all": 0, "last": 0}
    lock = threading.Lock()
    last_lock = lock if "FIXED" in os.environ else contextlib.nullcontext()

    def count(is_last: bool) -> None:
        with lock:
            totals["all"] = add(totals["all"], 1)
        if is_last:
            with last_lock:
                totals["last"] = add(totals["last"], 1)

    threads = [threading.Thread(target=count, args=(number >= THREADS - 2,)) for number in range(THREADS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {"all": THREADS, "last": 2}, "an update was lost"
