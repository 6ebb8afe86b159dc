"""Edits persistent maps and lists."""

import rpds
from together import together


def alone() -> None:
    table = rpds.HashTrieMap({"a": 1}).insert("b", [2]).remove("a")
    list(table.items()), repr(table)
    list(rpds.List([1, 2]).push_front(0))


def shared() -> None:
    table = rpds.HashTrieMap({"a": 1, "b": 2})
    keys = iter(table)
    together(lambda: (list(keys), table.insert("c", 3)), lambda: (list(keys), table.remove("a")))
