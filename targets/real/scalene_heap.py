"""Builds records while another thread runs a query. SQLite allocates without the GIL.

Needs Scalene's heap preloaded, and PYTHONMALLOC=malloc.
"""

import signal
import sqlite3
import threading

ROWS = 8

# The heap reports its samples by these signals. Outside a profile, Scalene ignores them too.
for number in (signal.SIGXCPU, signal.SIGXFSZ, signal.SIGPROF):
    signal.signal(number, signal.SIG_IGN)


def query(results: list) -> None:
    connection = sqlite3.connect(":memory:")
    results.extend(connection.execute("select 6 * 7"))
    connection.close()


def scenario() -> None:
    results = []
    reader = threading.Thread(target=query, args=(results,))
    reader.start()
    records = [{"id": row, "tags": [row, str(row)], "shape": (row, row)} for row in range(ROWS)]
    reader.join()
    assert results == [(42,)]
    assert len(records) == ROWS


if __name__ == "__main__":
    scenario()
