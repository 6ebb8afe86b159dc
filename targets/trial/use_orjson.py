"""Writes and reads JSON."""

import orjson

RECORD = {"name": "Zoë", "sizes": [1.5, 2**40, None], "tags": {"a": [True, "b" * 40]}}


def alone() -> None:
    orjson.loads(orjson.dumps(RECORD, option=orjson.OPT_SORT_KEYS))
