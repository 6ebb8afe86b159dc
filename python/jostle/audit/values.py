"""The values that calls are given. Each is an expression, so that a script can make it again."""

import enum
import functools
import re
import sys
from typing import Dict, FrozenSet, Iterable, List, NamedTuple, Set

from jostle.audit.catalog import key_of

MOST_OF_A_TYPE = 4  # until one reaches new code
MOST_WITH_NEW_CODE = 12
MOST_HANGS = 2

NESTED = "[[fresh('qa'), fresh('qb')], {fresh('qc'): 2.5}]"
# Each row has an expression, and the words that ask for it in a name, an annotation or a complaint. The
# likeliest come first. No text here leads out of a folder, or means anything to a shell.
PLAIN = [
    (
        "1",
        "int integer index number n count size length len pos position offset level i k x y value id seed",
    ),
    ("'qa'", "str string text unicode name key s value prefix label tag hashable"),
    ("b'qa' * 20", "bytes buffer data byte b key value readablebuffer binary"),
    ("[0, 3, 1, 2]", "list sequence iterable iter array_like arraylike seq items values a array"),
    ("0", "int integer index flags flag axis start offset whence options"),
    ("2.5", "float double real number x y timeout scale"),
    ("{fresh('qa'): [1], fresh('qb'): fresh('qc')}", "dict mapping dictionary kwargs map obj state object"),
    ("(2, 3)", "tuple size shape pair sequence xy args"),
    ("None", "none nonetype optional"),
    (
        "(lambda *arguments, **keywords: 1)",
        "callable function func callback fn hook default factory predicate",
    ),
    ("[fresh('qa'), fresh('qb'), fresh('qc')]", "list sequence iterable strings names keys lines"),
    (NESTED, "list nested"),
    ("8", "int integer size length width height bits n maxsize capacity"),
    ("True", "bool boolean flag"),
    ("bytearray(b'qa' * 20)", "bytearray buffer writable read-write writeablebuffer out"),
    (
        "io.BytesIO(b'qa\\nqb\\n' * 9)",
        "file fp stream fileobj read write readinto raw reader writer io source",
    ),
    ("io.StringIO('qa\\nqb\\n' * 9)", "file fp stream read write readline textio"),
    ("new_path()", "path filename file pathlike fspath dir directory database"),
    ("[(fresh('qa'), 1), (fresh('qb'), 2)]", "pairs items iterable list sequence"),
    ("int", "type class cls dtype"),
    ("''", "str string errors"),
    ("'1'", "str string number"),
    ("b'qaqbqcqdqeqfqgqh'", "bytes key iv nonce salt 16"),
    ("b'qaqbqcqd' * 4", "bytes key seed 32"),
    ("b'q'", "byte char character bytes"),
    ("'q'", "char character unicode chr"),
    ("'utf-8'", "encoding codec charset"),
    ("'UTC'", "zone timezone tz"),
    ("'strict'", "errors"),
    ("'i'", "format typecode fmt struct"),
    ("'r'", "mode"),
    ("'w'", "mode"),
    ("'q(.)'", "pattern regex"),
    ("""'{"qa": [1, 2.5, "qb"]}'""", "json document"),
    ("""b'{"qa": [1, 2.5, "qb"]}'""", "json document"),
    ("""'<qa qb="1">qc<qd>qe</qd></qa>'""", "xml html markup document"),
    ("'2020-02-03T04:05:06'", "date datetime iso isoformat timestamp"),
    ("()", "tuple args"),
    ("(0, 0, 2, 2)", "tuple box rect bbox 4"),
    ("(1.0, 2.0, 3.0)", "tuple vector point 3"),
    ("[[1.0, 2.0], [3.0, 5.0]]", "matrix points 2d list coordinates"),
    ("[b'qa', b'qb']", "list lines buffers"),
    ("{fresh('qa'), fresh('qb')}", "set"),
    ("{}", "dict kwargs memo globals"),
    ("[]", "list"),
    ("iter([0, 3, 1, 2])", "iterator iter"),
    ("slice(0, 2)", "slice"),
    ("2", "int protocol ndim base version"),
    ("-1", "int"),
    ("1000", "int size year"),
    ("False", "bool"),
    ("1j", "complex"),
    ("ValueError(fresh('qa'))", "exception baseexception exc error"),
    ("ValueError", "exception type class exc_type"),
    ("type('Plain', (), {})", "type class cls"),
    ("type('Plain', (), {})()", "object instance obj weak"),
    ("array.array('d', [1, 2, 3, 4])", "array buffer double"),
    ("memoryview(bytearray(40))", "memoryview buffer"),
    ("datetime.datetime(2020, 2, 3, 4, 5, 6)", "datetime date dt"),
    ("datetime.timedelta(hours=1)", "timedelta delta offset duration"),
    ("datetime.timezone.utc", "tzinfo tz timezone"),
    ("new_path(b'qa\\nqb\\n')", "path filename file exist found"),
    ("os.open(new_path(b'qa\\nqb\\n'), os.O_RDWR)", "fd descriptor fileno"),
]
ARRAYS = [
    ("numpy.array([0.0, 3.0, 0.0, 2.0])", "ndarray array array_like arraylike numpy float64 double a x"),
    ("numpy.array([[1.0, 2.0], [3.0, 5.0]])", "ndarray array numpy 2d matrix dimensions dimensional"),
    ("numpy.array([0, 1, 0, 1])", "ndarray array numpy int64 long indices"),
    ("numpy.ones((8, 8), 'uint8')", "ndarray array numpy uint8 image"),
    ("numpy.ones((4, 3), 'float32')", "ndarray array numpy float32"),
]
# For mutation only. They seldom make a call work, and may make it slow.
EDGES = [
    *["255", "256", "65536", "-2", "2**31 - 1", "-(2**31)", "2**32", "2**63 - 1", "-(2**63)", "2**64"],
    *["b''", "'q' * 300", "b'q' * 5000", "'q\\0\\u20ac'", "'q\\ud800'", "float('nan')", "list(range(300))"],
]
# What another thread may do to a built-in container that a call was given.
CONTAINER_CHANGES = {
    "builtins.list": ["clear()", "extend(range(99))", "__setitem__(0, None)"],
    "builtins.dict": ["clear()", "update(dict.fromkeys(range(99)))"],
    "builtins.set": ["clear()", "update(range(99))"],
    "builtins.bytearray": ["clear()", "extend(bytes(9999))"],
}
UNCHANGING = (int, float, complex, str, bytes, tuple, frozenset, type(None), type, range, slice, enum.Enum)


class Value(NamedTuple):
    text: str
    types: List[str]  # its own and its bases, by key_of()
    is_own: bool  # The package defines its type.
    is_subject: bool  # Threads can race on it.
    is_singleton: bool  # The expression gives the same object each time.
    shape: str  # Values of one type and shape are much alike.
    parent: str  # the object that it came from, such as a cursor's database; or ""
    stiffness: int = (
        0  # 0 if it cannot be hashed, 1 if it is by identity, 2 if by value: then it seldom changes
    )


@functools.lru_cache(maxsize=4096)
def words_of(text: str) -> "Set[str]":
    text = text.lower()
    return {*re.findall(r"[\w-]+", text), *re.findall(r"[a-z0-9]+", text)}


def types_of(value: object) -> "List[str]":
    return [key_of(kind) for kind in type(value).__mro__[:-1]] or ["builtins.object"]


def stiffness_of(value: object) -> int:
    method = type(value).__hash__
    return 0 if not method else 1 if method is object.__hash__ else 2  # type: ignore[truthy-function]


class Pool:
    def __init__(self) -> None:
        self.values: Dict[str, Value] = {}
        self.by_type: Dict[str, List[Value]] = {}
        self.by_word: Dict[str, List[str]] = {}
        self.plain: List[str] = []
        self.own: List[str] = []  # the first value of each of the package's types
        self.made: List[str] = []  # plain data that the package made, which it may take back
        self.constants: List[str] = []
        self.hangs: Dict[str, int] = {}  # the calls that each value has made hang

    def is_harmless(self, text: str) -> bool:
        """Some objects, such as an endless sequence, make any call hang."""
        return self.hangs.get(text, 0) < MOST_HANGS

    def add(self, value: Value, words: "Iterable[str]" = ()) -> None:
        if value.text in self.values:
            return
        self.values[value.text] = value
        if value.is_own and not self.of_exact_type(value.types[0]):
            self.own.append(value.text)
        for key in value.types:
            self.by_type.setdefault(key, []).append(value)
        names: FrozenSet[str] = frozenset(key.rpartition(".")[2].lower().strip("_") for key in value.types)
        for word in sorted({*words, *(names if value.is_own else ())}):
            self.by_word.setdefault(word, []).append(value.text)

    def of_exact_type(self, key: str) -> "List[Value]":
        return [value for value in self.by_type.get(key, []) if value.types[0] == key]

    def receivers(self, key: str) -> "List[Value]":
        """Those of the very type come first, and of those the ones that each call can have to itself."""
        return sorted(
            self.by_type.get(key, []), key=lambda value: (value.is_singleton, value.types[0] != key)
        )

    def asked_for(self, text: str) -> "List[str]":
        """The values that the words of a hint or a complaint point to, the most particular first."""
        scores: Dict[str, float] = {}
        for word in sorted(words_of(text)):
            matches = self.by_word.get(word, [])
            for rank, each in enumerate(matches[:8]):
                scores[each] = scores.get(each, 0) + (2 if self.values[each].is_own else 1) / (1 + rank / 4)
        return sorted(scores, key=lambda each: -scores[each])

    def has_room_for(self, value: Value, reached_new_code: bool) -> bool:
        alike = [
            each for each in self.of_exact_type(value.types[0]) if each.is_singleton == value.is_singleton
        ]
        if value.text in self.values or sum(each.shape == value.shape for each in alike) > reached_new_code:
            return False
        return len(alike) < (MOST_WITH_NEW_CODE if reached_new_code else MOST_OF_A_TYPE)


def plain_rows() -> "List[tuple[str, str]]":
    return PLAIN[:4] + ARRAYS[:1] + PLAIN[4:] + ARRAYS[1:] if "numpy" in sys.modules else PLAIN
