"""Packs records, and unpacks them from a stream."""

import msgpack

RECORD = {"name": "Zoë", "sizes": [1.5, 2**40, None], "tags": {"a": [True, "b" * 40]}}


def alone() -> None:
    unpacker = msgpack.Unpacker()
    unpacker.feed(msgpack.packb([RECORD, msgpack.ExtType(1, b"raw")]))
    list(unpacker)
