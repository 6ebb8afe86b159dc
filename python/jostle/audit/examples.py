"""Learns calls by watching the examples in docstrings, and the package's own tests.

Their code is rewritten so that each call passes through a watcher. That knows an expression for every object
that a watched call has returned, and so can write down calls whose arguments are such objects or plain data.
"""

import ast
import doctest
import inspect
import os
import pathlib
import sys
import tempfile
import types
import unittest
from functools import partial
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

import _jostle

from jostle.audit import helpers
from jostle.audit.arguments import call
from jostle.audit.catalog import Entry, is_name, is_unsafe, key_of
from jostle.audit.knowledge import Knowledge, OutOfTime
from jostle.audit.tasks import Task, keep

LONGEST_ARGUMENT = 400  # characters
MOST_WAYS = 3  # for one callable, unless they reach new code
MOST_CALLS = 300  # of one example or test
MOST_PARAMETERS = 3  # sets, of a parametrized test
FOREIGN_MAKERS = ("numpy", "array", "datetime", "decimal", "collections", "io", "_io")


class Enough(BaseException):
    """The example has made as many calls as one may."""


class WatchCalls(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if getattr(node.func, "id", "") not in ("super", "locals", "globals", "vars", "eval", "exec", "dir"):
            node.func = ast.Call(ast.Name("_watch_", ast.Load()), [node.func], [])
        return node


def watched_code(source: "str | bytes", path: str) -> types.CodeType:
    tree = ast.fix_missing_locations(WatchCalls().visit(ast.parse(source, path)))
    return compile(tree, path, "exec", dont_inherit=True)


class Watcher:
    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge
        self.origins: Dict[
            int, Tuple[object, str]
        ] = {}  # It holds each object, so that its id stays its own.
        self.seen: List[Tuple[Entry, List[str]]] = []
        self.calls = 0

    def text_of(self, value: Any) -> str:
        """Raises LookupError for an object that no expression is known for."""
        kind = type(value)
        if id(value) in self.origins:
            return self.origins[id(value)][1]
        if id(value) in self.knowledge.catalog.named:
            return self.knowledge.catalog.named[id(value)].path
        if kind in (str, bytes, bytearray, list, tuple, set, dict) and len(value) > LONGEST_ARGUMENT:
            raise LookupError
        if isinstance(value, (str, pathlib.PurePath)) and "." in str(value) and os.path.isfile(value):
            with open(value, "rb") as file:  # A script gets a copy, and never the path of the user's file.
                return f"new_path({self.text_of(file.read(LONGEST_ARGUMENT + 1))})"
        if isinstance(value, (str, pathlib.PurePath)) and str(value).startswith(("/", "~", "..")):
            return "new_path()"
        if kind in (int, bool, str, bytes, bytearray, type(None), range, slice) or value is Ellipsis:
            return ascii(value)
        if kind in (float, complex):
            return repr(value) if value - value == 0 else f"{kind.__name__}('{value}')"
        if kind in (list, tuple, set) and (value or kind is not set):
            items = ", ".join(map(self.text_of, value))
            return (
                f"[{items}]"
                if kind is list
                else f"{{{items}}}"
                if kind is set
                else f"({items}{',' * (len(value) == 1)})"
            )
        if kind is dict:
            return (
                "{"
                + ", ".join(f"{self.text_of(key)}: {self.text_of(item)}" for key, item in value.items())
                + "}"
            )
        if kind is types.FunctionType:
            return "(lambda *arguments, **keywords: 1)"
        return self.name_of(value)

    def name_of(self, value: Any) -> str:
        for path, constant in self.knowledge.catalog.constants:
            if constant is value:
                return path
        module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
        if (
            not (isinstance(module, str) and is_name(name))
            or getattr(sys.modules.get(module), str(name), None) is not value
        ):
            raise LookupError
        if module == "builtins" and isinstance(value, type):
            return str(name)
        if module.partition(".")[0] not in FOREIGN_MAKERS:
            raise LookupError
        if module not in self.knowledge.imports:
            self.knowledge.write(**{"import": module})
        return f"{module}.{name}"

    def entry_of(self, function: Any) -> "Tuple[Optional[Entry], List[object]]":
        catalog, receiver = self.knowledge.catalog, getattr(function, "__self__", None)
        if (
            id(function) in catalog.named
            or receiver is None
            or isinstance(receiver, (types.ModuleType, type))
        ):
            return catalog.named.get(id(function)), []
        self.knowledge.write_entries(catalog.add_type(type(receiver)))
        for kind in type(receiver).__mro__:
            entry = catalog.entries.get(f"{kind.__name__}.{getattr(function, '__name__', '')}")
            if entry and entry.owner == key_of(kind):
                return entry, [receiver]
        return None, []

    def written(
        self, function: Any, arguments: "Tuple[object, ...]", keywords: "Dict[str, object]"
    ) -> "Tuple[Entry, List[str]]":
        entry, receiver = self.entry_of(function)
        texts = [self.text_of(each) for each in [*receiver, *arguments]]
        texts += [f"{name}={self.text_of(value)}" for name, value in keywords.items()]
        if any(len(text) > 4 * LONGEST_ARGUMENT for text in texts):
            raise LookupError
        return entry or Entry("", "function", self.name_of(function), "", False), texts

    def watch(self, function: Any) -> Any:
        def watched(*arguments: object, **keywords: object) -> object:
            self.calls += 1
            if self.calls > MOST_CALLS:
                raise Enough
            try:
                entry, texts = self.written(function, arguments, keywords)
            except Exception:
                return function(*arguments, **keywords)
            result = function(*arguments, **keywords)
            if entry.name and not is_unsafe(entry):
                self.seen.append((entry, texts))
            receiver = getattr(function, "__self__", None)
            if result is None and entry.has_receiver and id(receiver) in self.origins and len(texts[0]) < 200:
                self.origins[id(receiver)] = (
                    receiver,
                    f"primed({texts[0]}, lambda x: {entry.text(['x', *texts[1:]])})",
                )
            elif (
                type(result) not in (int, bool, float, type(None), type)
                and len(entry.text(texts)) < 4 * LONGEST_ARGUMENT
            ):
                self.origins[id(result)] = result, entry.text(texts)
            return result

        return watched

    def learn_from(self, example: "Callable[[], object]") -> None:
        """Keeps those of the example's calls that work again from their text."""
        self.calls, self.seen = 0, []
        try:
            _jostle.observed(example)
        except OutOfTime:
            raise
        except BaseException:
            pass
        self.knowledge.tidy_up()
        for entry, texts in self.seen:
            known = self.knowledge.calls.get(entry.name, [])
            if texts not in known and len(known) < 2 * MOST_WAYS:
                result = call(self.knowledge, entry, texts)
                if not result.error and (len(known) < MOST_WAYS or result.reached_new_code):
                    self.offer_arguments(texts)
                    keep(self.knowledge, entry, texts, result)

    def offer_arguments(self, texts: "List[str]") -> None:
        for text in texts:
            if (
                text.endswith(")")
                and text not in self.knowledge.pool.values
                and "=" not in text.partition("(")[0]
            ):
                result = self.knowledge.try_text(text)
                if not result.error:
                    self.knowledge.offer(text, result._replace(reached_new_code=True))


def watch_docstring(knowledge: Knowledge, docstring: str) -> None:
    watcher = Watcher(knowledge)
    root = sys.modules[knowledge.imports[0]]
    namespace = {
        **vars(root),
        **knowledge.namespace,
        "np": sys.modules.get("numpy"),
        "_watch_": watcher.watch,
    }

    def run_example(source: str) -> None:
        exec(watched_code(source, "<example>"), namespace)

    def run_examples() -> None:
        for example in doctest.DocTestParser().get_examples(docstring)[:12]:
            if "matplotlib" in example.source or "://" in example.source:
                break
            helpers.attempt(partial(run_example, example.source))

    watcher.learn_from(run_examples)


def load_tests(watcher: Watcher, path: str) -> "Dict[str, Any]":
    folder, package = os.path.dirname(path), ""
    while os.path.exists(folder + "/__init__.py"):
        folder, _, outer = folder.rpartition("/")
        package = f"{outer}.{package}".rstrip(".")
    sys.path.append(folder)
    module = types.ModuleType("_watched_tests")
    vars(module).update(__file__=path, __package__=package, _watch_=watcher.watch)
    sys.modules[module.__name__] = module
    with open(path, "rb") as file:
        source = file.read()
    watcher.learn_from(lambda: exec(watched_code(source, path), vars(module)))
    return vars(module)


def parameter_names(function: Any) -> "List[str]":
    """A loop over them would outlive the signature, and CPython 3.14t then unlocks a freed OrderedDict."""
    return list(inspect.signature(function).parameters)


def fixture_value(name: str, namespace: "Dict[str, Any]") -> object:
    if name in ("tmp_path", "tmpdir"):
        return pathlib.Path(tempfile.mkdtemp())
    function = inspect.unwrap(namespace[name])
    value = function(*[fixture_value(each, namespace) for each in parameter_names(function)])
    return next(value) if inspect.isgenerator(value) else value


def run_test(test: Any, namespace: "Dict[str, Any]") -> None:
    """As pytest would, for the commonest of its features."""
    marks = [mark.args for mark in getattr(test, "pytestmark", []) if mark.name == "parametrize"]
    for turn in range(MOST_PARAMETERS if marks else 1):
        given: Dict[str, object] = {}
        for names, rows, *_ in marks:
            names = names.replace(",", " ").split() if isinstance(names, str) else names
            row = list(rows)[turn % len(list(rows))]
            given.update(
                zip(names, row.values if hasattr(row, "marks") else row if len(names) > 1 else [row])
            )
        test(
            *[
                given[name] if name in given else fixture_value(name, namespace)
                for name in parameter_names(test)
            ]
        )


def run_method(owner: type, name: str, namespace: "Dict[str, Any]") -> None:
    if issubclass(owner, unittest.TestCase):
        owner.setUpClass()
        owner(name).debug()
        return
    instance = owner()
    if hasattr(instance, "setup_method"):
        instance.setup_method(*[None][: len(inspect.signature(instance.setup_method).parameters)])
    run_test(getattr(instance, name), namespace)


def watch_tests(knowledge: Knowledge, path: str) -> None:
    """Each test is noted as done before it runs, so one that crashes or hangs is not run again."""
    watcher = Watcher(knowledge)
    namespace = load_tests(watcher, path)
    tests: Dict[str, Callable[[], None]] = {}
    for name, value in list(namespace.items()):
        if name.startswith("test") and inspect.isfunction(value):
            tests[name] = partial(run_test, value, namespace)
        for method in dir(value) if isinstance(value, type) and value.__module__ == "_watched_tests" else ():
            if method.startswith("test"):
                tests[f"{name}.{method}"] = partial(run_method, value, method, namespace)
    for name, test in tests.items():
        key = f"test {path} {name}"
        if key not in knowledge.done:
            knowledge.task = key
            knowledge.announce("")
            knowledge.write(done=key)
            watcher.learn_from(test)


def test_files(paths: "List[str]") -> "Iterator[str]":
    for path in paths:
        files = [pathlib.Path(path)] if os.path.isfile(path) else sorted(pathlib.Path(path).rglob("*.py"))
        yield from (str(file) for file in files if "test" in file.name or str(file) == path)


def test_tasks(knowledge: Knowledge, test_paths: "List[str]") -> "Iterator[Task]":
    for path in test_files(test_paths):
        yield f"tests {path}", path, partial(watch_tests, knowledge, path)


def docstring_tasks(knowledge: Knowledge, entries: "List[Entry]") -> "Iterator[Task]":
    for entry in entries:
        docstring = knowledge.catalog.docstrings.get(entry.name)
        if docstring:
            yield (
                f"examples {entry.name}",
                "examples of " + entry.name,
                partial(watch_docstring, knowledge, docstring),
            )
