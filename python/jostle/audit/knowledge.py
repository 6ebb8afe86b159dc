"""All that an audit has learned, and the journal from which each run builds it again (docs/audit.md)."""

import json
import math
import os
import re
import shutil
import sys
from functools import partial
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Set

import _jostle

from jostle.audit import confined, helpers
from jostle.audit.catalog import Catalog, Entry, is_name, is_unsafe
from jostle.audit.signatures import read_stubs
from jostle.audit.values import (
    CONTAINER_CHANGES,
    UNCHANGING,
    Pool,
    Value,
    plain_rows,
    stiffness_of,
    types_of,
    words_of,
)

LONGEST_VALUE = 600  # characters of its expression
LONGEST_OBJECT = 20000  # items; a longer one makes every trace slow
MOST_CONSTANTS = 400
NAMES_OF_A_LIST, LONGEST_NAME = 2, 40
MOST_MADE = 60
MOST_BREAKS = 3  # Then a callable is left alone.


class OutOfTime(BaseException):
    """The run is to end. A later one begins the present task again."""


class Result(NamedTuple):
    value: Any
    error: Optional[BaseException]
    reached_new_code: bool


def cpu_seconds() -> float:
    """Of this run. Its own clocks tell virtual time."""
    with open("/proc/self/stat", "rb", buffering=0) as file:
        fields = file.read(1024).rpartition(b")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Knowledge:
    def __init__(self, survey: "Dict[str, Any]") -> None:
        self.namespace: Dict[str, Any] = {**vars(helpers), "sys": sys}
        self.imports: List[str] = []
        for name in survey["imports"]:
            self.note_import(name)
        self.catalog = Catalog(survey["own"], survey["native"])
        self.catalog.add_modules(self.namespace)
        self.stubs = read_stubs(survey["own"])
        self.pool = Pool()
        self.calls: Dict[str, List[List[str]]] = {}  # the arguments that work, by the callable's name
        self.changers: Set[str] = set()  # the callables that change their receiver
        self.dull: Set[str] = set()  # the callables that run only code which others do
        self.favourites: Dict[str, str] = {}  # the object of each type on which its members are raced first
        self.done: Set[str] = set()
        self.breaking_calls: Set[str] = set()
        self.breaks: Dict[str, int] = {}
        self.absent: Set[str] = set()
        self.compiled: Dict[str, Any] = {}
        self.observers: Dict[str, List[str]] = {}  # These three are for uses.py, and last for one run.
        self.behaviours: Dict[str, List[Optional[List[str]]]] = {}
        self.described: Set[str] = set()
        self.task = ""
        self.calls_left = 0
        self.task_deadline = math.inf  # by cpu_seconds()

    def note_import(self, name: str) -> None:
        self.imports.append(name)
        self.namespace[name.partition(".")[0]] = __import__(name)

    def add_first_values(self) -> None:
        for text, words in plain_rows():
            try:
                self.pool.add(self.value_of(text, self.evaluate(text)), words.split())
                self.pool.plain.append(text)
            except OSError:  # This system's confinement allows no file.
                continue
        for path, value in self.catalog.constants:
            is_own = self.catalog.is_own_type(type(value)) and "builtins" not in self.catalog.own_names
            if (is_own or type(value) in (int, str, bytes)) and len(self.pool.constants) < MOST_CONSTANTS:
                self.pool.add(
                    self.value_of(path, value, is_singleton=True), words_of(path.rpartition(".")[2])
                )
                self.pool.constants.append(path)
                self.catalog.add_type(type(value))

    def evaluate(self, text: str) -> Any:
        return _jostle.observed(self.function_of("", text))

    def function_of(self, parameters: str, body: str) -> Any:
        text = f"lambda {parameters}: {body}"
        if text not in self.compiled:
            self.compiled[text] = eval(compile(text, "script.py", "eval"), self.namespace)
        return self.compiled[text]

    def receivers(self, entry: Entry) -> "List[Value]":
        """The objects on which a member is this very one, and not one that overrides it."""
        return [
            value
            for value in self.pool.receivers(entry.owner)
            if not any(
                entry.path in self.catalog.defined.get(key, ())
                for key in value.types[: value.types.index(entry.owner)]
            )
        ]

    def value_of(self, text: str, value: Any, is_singleton: bool = False, parent: str = "") -> Value:
        types = types_of(value)
        is_own = any(map(self.catalog.is_own_type, type(value).__mro__))
        is_subject = (is_own and not isinstance(value, UNCHANGING)) or types[0] in CONTAINER_CHANGES
        size = helpers.attempt(lambda: min(len(value), 3))
        outline = re.sub(r"[-\d.]+|q\w+|\s", "", helpers.describe(value))[:60]
        shape = f"{size if isinstance(size, int) else ''} {outline}"
        return Value(text, types, is_own, is_subject, is_singleton, shape, parent, stiffness_of(value))

    def take(self, record: "Dict[str, Any]") -> None:
        if "callable" in record:
            entry = Entry(
                record["callable"], record["kind"], record["path"], record["owner"], record["native"]
            )
            self.catalog.enter(entry)
        elif "value" in record:
            value = Value(*record["value"])
            if not value.is_own and value.text not in self.pool.values:
                self.pool.made.append(value.text)
            self.pool.add(value, record.get("words", ()))
        elif "works" in record:
            self.calls.setdefault(record["works"], []).append(record["arguments"])
        elif "changer" in record:
            self.changers.add(record["changer"])
        elif "adds_no_code" in record:
            self.dull.add(record["adds_no_code"])
        elif "favourite" in record:
            self.favourites[record["of"]] = record["favourite"]
        elif "done" in record:
            self.done.add(record["done"])
        elif "absent" in record:
            self.absent.add(record["absent"])
        elif "import" in record and record["import"] not in self.imports:
            self.note_import(record["import"])
        elif "broke" in record:
            self.breaking_calls.add(record["call"])
            for text in [*self.pool.own, *self.pool.constants] if record.get("hangs") else ():
                if any(f"{before}{text}{after}" in record["call"] for before in "( " for after in ",)"):
                    self.pool.hangs[text] = self.pool.hangs.get(text, 0) + 1
            self.breaks[record["broke"]] = self.breaks.get(record["broke"], 0) + 1

    def write(self, **record: Any) -> None:
        if not _jostle.answer((json.dumps(record) + "\n").encode()):
            raise OutOfTime
        self.take(record)

    def write_entries(self, entries: "List[Entry]") -> None:
        for entry in entries:
            self.write(
                callable=entry.name,
                kind=entry.kind,
                path=entry.path,
                owner=entry.owner,
                native=entry.is_native,
            )
            if is_unsafe(entry):
                self.write(fails=entry.name, why="it could end or harm the process")

    def announce(self, text: str) -> bool:
        """Tells the supervisor whom to blame if the run ends now. False if this very call has ended one."""
        if not _jostle.announce(confined.encoded(f"{self.task}\n{text}")):
            raise OutOfTime
        return text not in self.breaking_calls

    def call(self, text: str, function: "Callable[[], object]") -> Result:
        """`text` is the call as one expression."""
        if not self.announce(text):
            return Result(None, TypeError("it crashed or hung"), False)
        self.calls_left -= 1
        before = _jostle.code_reached()
        try:
            value, error = _jostle.watch_call(0, function), None
            isinstance(value, type)  # A lazy proxy complains of its arguments only when it is first used.
        except BaseException as raised:
            value, error = None, raised.with_traceback(None)
        if type(error) is SystemError and "return" in str(error):
            raise error
        if value is NotImplemented:
            error = TypeError("returned NotImplemented")
        return Result(value, error, _jostle.code_reached() > before)

    def try_text(self, text: str) -> Result:
        return self.call(text, self.function_of("", text))

    def offer_names(self, listed: object) -> None:
        """What a function lists when it is given nothing, such as algorithms, is what other calls ask for."""
        if isinstance(listed, (list, tuple, set, frozenset)) and all(type(each) is str for each in listed):
            for name in sorted(each for each in listed if 0 < len(each) < LONGEST_NAME)[:NAMES_OF_A_LIST]:
                if repr(name) not in self.pool.values:
                    self.write(value=list(self.value_of(repr(name), name)), words=[])

    def offer(self, text: str, result: Result, parent: str = "", source: str = "") -> None:
        """Keeps a call's result as a value, if the pool has too few like it."""
        kind = type(result.value)
        is_own = any(map(self.catalog.is_own_type, kind.__mro__)) and not isinstance(result.value, type)
        is_data = kind in (bytes, str, tuple, dict) and len(result.value) > 1 and result.reached_new_code
        is_data = (
            is_data
            and len(self.pool.made) < MOST_MADE
            and not re.search(r"repr|__str|name|read|next", source)
        )
        is_data |= kind.__name__ == "PyCapsule"
        if len(text) > LONGEST_VALUE or not (is_own or is_data) or (is_own and kind in UNCHANGING):
            return
        if (
            is_own
            and len(self.pool.of_exact_type(types_of(result.value)[0])) >= 4
            and not result.reached_new_code
        ):
            return
        value = self.value_of(text, result.value, parent=parent)
        if is_own and not self.pool.has_room_for(value, result.reached_new_code):
            return
        if not is_own and any(self.pool.values[each].shape == value.shape for each in self.pool.made):
            return
        if helpers.attempt(lambda: len(result.value) > LONGEST_OBJECT) is True:
            return
        if helpers.attempt(lambda: result.value.fileno() < 3) is True:  # It would close a standard stream.
            return
        again = self.try_text(text)
        if again.error or type(again.value) is not kind:
            return
        self.write_entries(self.catalog.add_type(kind))
        value = value._replace(
            is_singleton=again.value is result.value, is_subject=value.is_subject and is_own
        )
        self.write(value=list(value), words=sorted(words_of(source)) if not is_own else [])
        for name, member in list(getattr(result.value, "__dict__", {}).items())[:20] if is_own else ():
            is_part = is_name(name) and type(member) is not kind and self.catalog.is_own_type(type(member))
            if is_part and text.count(".") < 12:
                self.offer(f"{text}.{name}", Result(member, None, False), parent=text)

    def is_task_late(self) -> bool:
        return self.task_deadline < math.inf and cpu_seconds() > self.task_deadline

    def is_given_up(self, name: str) -> bool:
        return self.breaks.get(name, 0) >= MOST_BREAKS or name in self.absent

    def tidy_up(self) -> None:
        """No call may owe its success to what an earlier one left behind."""
        os.chdir(confined.scratch + "/run")
        for name in os.listdir():
            if helpers.attempt(partial(os.unlink, name)):
                shutil.rmtree(name, ignore_errors=True)
