"""Writes and reads JSON."""

import simplejson

RECORD = {"name": "Zoë", "sizes": [1.5, 2**40, None], "tags": {"a": [True, "b" * 40]}}


def alone() -> None:
    simplejson.loads(simplejson.dumps(RECORD, sort_keys=True), object_pairs_hook=list)
    simplejson.loads(simplejson.dumps({1: float("inf")}, allow_nan=True), allow_nan=True, use_decimal=True)
