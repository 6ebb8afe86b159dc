"""Edits persistent maps and lists."""

import rpds


def alone() -> None:
    table = rpds.HashTrieMap({"a": 1}).insert("b", [2]).remove("a")
    list(table.items()), repr(table)
    list(rpds.List([1, 2]).push_front(0))
