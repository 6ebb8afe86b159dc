"""Ordinary calls into the standard library's C modules."""

import array
import ast
import asyncio
import bz2
import collections
import concurrent.futures
import contextvars
import csv
import ctypes
import datetime
import decimal
import hashlib
import io
import json
import lzma
import marshal
import pickle
import re
import signal
import sqlite3
import struct
import symtable
import xml.etree.ElementTree as ElementTree
import zlib

RECORD = {"name": "Zoë", "sizes": [1.5, 10**20, None], "tags": {"a": [True]}}


def formats() -> None:
    json.loads(json.dumps(RECORD, indent=1))
    pickle.loads(pickle.dumps([RECORD, {1, 2}, bytearray(b"raw")]))
    marshal.loads(marshal.dumps(RECORD))
    text = io.StringIO()
    csv.writer(text).writerow(["a,b", 2])
    list(csv.reader(text.getvalue().splitlines()))
    struct.Struct("<2h3s").unpack(bytes(7))
    array.array("i", range(9)).tolist()


def markup() -> None:
    root = ElementTree.fromstring('<a xmlns:n="urn:n" n:k="v">text<b/>tail<!--c--><b>more</b></a>')
    root.extend([ElementTree.Element("c", key="value")])
    list(root.itertext())
    pickle.loads(pickle.dumps(root))


def database() -> None:
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    connection.create_function("twice", 1, lambda value: value * 2)
    connection.execute("create table t (a, b)")
    connection.executemany("insert into t values (?, ?)", [("x", b"y"), (1.5, None)])
    [dict(row) for row in connection.execute("select twice(a), b from t")]
    connection.close()


def compression() -> None:
    data = b"compress me " * 20
    packer = zlib.compressobj()
    zlib.decompressobj().decompress(packer.compress(data) + packer.copy().flush())
    bz2.decompress(bz2.compress(data, 1))
    lzma.decompress(lzma.compress(data, preset=0))
    for name in ("sha256", "blake2b", "sha3_256"):
        hashlib.new(name, data).copy().hexdigest()
    hashlib.blake2s(data).copy().hexdigest()


def values() -> None:
    format(decimal.Decimal("1234.5678").sqrt(), ",.3f")
    datetime.datetime.fromisoformat("2024-02-29T12:00:00+01:00").strftime("%c %z")
    collections.OrderedDict(a=1, b=2).copy().popitem()
    collections.deque(range(70)).copy().rotate(9)
    contextvars.copy_context().run(contextvars.ContextVar[int]("name").set, 1)
    re.sub(r"(?P<word>\w+)@", r"\g<word>!", "one@ two@")


def foreign() -> None:
    class Point(ctypes.Structure):
        _fields_ = (("x", ctypes.c_int), ("name", ctypes.c_wchar_p))

    points = (Point * 2)(Point(1, "one"))
    memoryview(points)
    ctypes.pointer(points[0]).contents.x = 2
    ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(abs)(-1)


def compiler() -> None:
    source = "def f[T](a, *b):\n  try: return [f'{x!r}' for x in b]\n  except E: pass\n"
    compile(ast.parse(source), "text", "exec")
    symtable.symtable(source, "text", "exec")


def event_loop() -> None:
    async def double(queue: asyncio.Queue[int]) -> int:
        return 2 * await queue.get()

    async def main() -> None:
        queue: asyncio.Queue[int] = asyncio.Queue()
        tasks = [asyncio.create_task(double(queue)) for _ in range(2)]
        for value in (1, await asyncio.to_thread(len, "ab")):
            await queue.put(value)
        assert sorted(await asyncio.gather(*tasks)) == [2, 4]

    asyncio.run(main())


def thread_pool() -> None:
    signal.signal(signal.SIGUSR1, lambda *_: None)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        packed = pool.map(zlib.compress, [b"one", b"two", b"three"])
        assert b"".join(map(zlib.decompress, packed)) == b"onetwothree"


def ordered_items() -> None:
    table = collections.OrderedDict(a=1)
    [iter(table.items()) for _ in range(20)]
