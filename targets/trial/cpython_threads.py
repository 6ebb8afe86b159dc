"""Shares one built-in object between two threads. For free-threaded builds."""

import collections
import decimal
import functools
import io
import itertools
import pickle
import struct
import xml.etree.ElementTree as ElementTree

from together import together


def fresh(stem: str) -> str:
    """A string that is not a constant, and so can be freed."""
    return "".join([stem, "-name"])


def string_lines() -> None:
    stream = io.StringIO(newline="")

    def write_and_read() -> None:
        stream.write("line\n" * 40)
        stream.seek(0)
        stream.readlines()
        stream.truncate(0)

    together(write_and_read, write_and_read)


def type_qualname() -> None:
    class Record:
        pass

    def rename() -> None:
        Record.__qualname__ = fresh("new")

    rename()
    together(lambda: Record.__qualname__.upper(), rename)


def ordered_dict_iterator() -> None:
    table = collections.OrderedDict({fresh("first"): 1})

    def refill() -> None:
        table.clear()
        table[fresh("second")] = 2

    together(lambda: list(table), refill)


def exception_init() -> None:
    error = ValueError([fresh("first")])
    together(lambda: repr(error), lambda: ValueError.__init__(error, [fresh("second")]))


def partial_state() -> None:
    call = functools.partial(max, fresh("a"), fresh("b"))
    restore = call.__setstate__
    together(call, lambda: restore((max, (fresh("c"), fresh("d")), {}, None)))


def pickled_list() -> None:
    rows = [[fresh("row")]]

    def replace() -> None:
        rows[0] = [fresh("other")]

    together(lambda: pickle.dumps(rows), replace)


def element_text() -> None:
    element = ElementTree.Element("title")

    def retitle() -> None:
        element.text = fresh("text")

    retitle()
    together(lambda: str(element.text).upper(), retitle)


def default_factory() -> None:
    groups: collections.defaultdict[int, object] = collections.defaultdict(lambda: 0)

    def replace() -> None:
        groups.default_factory = lambda: 1

    together(lambda: (groups[1], groups.clear()), replace)


def os_error_text() -> None:
    error = OSError(2, fresh("reason"), fresh("file"))

    def rename() -> None:
        error.filename = fresh("other")

    together(lambda: str(error), rename)


def shared_groupby() -> None:
    groups = itertools.groupby(map(str, itertools.count(1000)))
    together(lambda: next(groups), lambda: next(groups))


def shared_context() -> None:
    context = decimal.Context()
    together(lambda: context.divide(1, 3), lambda: (context.clear_flags(), repr(context)))


def shared_unpacker() -> None:
    records = struct.iter_unpack("i", bytes(4))
    together(lambda: list(records), lambda: list(records))
