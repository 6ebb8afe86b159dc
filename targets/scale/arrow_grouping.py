"""Correct: two threads group one table."""

import threading

import pyarrow
import pyarrow.acero
import pyarrow.compute
import pyarrow.dataset

ROWS = 100000
TABLE = pyarrow.table({"key": [number % 10 for number in range(ROWS)], "value": list(range(ROWS))})


def group(counts: list[int]) -> None:
    counts.append(TABLE.group_by("key").aggregate([("value", "sum")]).num_rows)


def scenario() -> None:
    counts: list[int] = []
    other = threading.Thread(target=group, args=(counts,))
    other.start()
    group(counts)
    other.join()
    assert counts == [10, 10]
