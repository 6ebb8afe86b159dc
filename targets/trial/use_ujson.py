"""Writes and reads JSON."""

import ujson
from together import together

RECORD = {"name": "Zoë", "sizes": [1.5, 2**40, None], "tags": {"a": [True, "b" * 40]}}


def alone() -> None:
    ujson.loads(ujson.dumps(RECORD, sort_keys=True))
    ujson.loads(ujson.dumps({1: 10**30, "set": {1}}, default=list))


def shared() -> None:
    record = {"rows": [[1.5], [2.5]]}
    together(lambda: ujson.dumps(record), lambda: record.update(rows=[[3.5]]))
