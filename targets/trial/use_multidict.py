"""Builds, edits and compares HTTP headers."""

import multidict


def alone() -> None:
    headers = multidict.CIMultiDict([("Accept", "a"), ("Cookie", "b")], Host="c")
    headers.extend({f"X-{number}": "d" for number in range(12)})
    headers.update(accept="e")
    headers.getall("cookie")
    headers.items() & {("Host", "c")}
    headers.keys() - {"Host"}
    headers.copy().popitem()
    repr(multidict.CIMultiDictProxy(headers))
