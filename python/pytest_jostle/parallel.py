"""Runs a single-threaded test body on several threads at once. The threads share the test's fixtures."""

import functools
import inspect
import threading
from types import CodeType
from typing import Any, Callable, List, Optional, Set

import pytest

# Each of these changes or watches something that the whole process shares.
UNSAFE_FIXTURES = {
    *("capfd", "capfdbinary", "caplog", "capsys", "capsysbinary", "capteesys", "recwarn", "monkeypatch"),
    *("mocker", "pytester", "testdir", "subtests", "tmp_path", "tmpdir", "benchmark"),
}
UNSAFE_NAMES = {
    *(
        "warns",
        "deprecated_call",
        "catch_warnings",
        "assertWarns",
        "assertWarnsRegex",
        "assertLogs",
        "subTest",
    ),
    *("patch", "chdir", "redirect_stdout", "redirect_stderr", "setrecursionlimit", "signal", "fork"),
    *("getrefcount", "gc", "tracemalloc"),
}


def names_used(code: CodeType) -> Set[str]:
    inner = (names_used(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def obstacle(item: pytest.Item) -> Optional[str]:
    """Why two copies of this test would disturb each other, whatever the code under test does."""
    if not isinstance(item, pytest.Function):
        return "it is not a test function"
    limit = item.get_closest_marker("parallel_threads")
    if item.get_closest_marker("thread_unsafe") or (limit and limit.args == (1,)):
        return "it is marked as unsafe on threads"
    function = inspect.unwrap(item.function)
    if inspect.iscoroutinefunction(function) or hasattr(item.function, "is_hypothesis_test"):
        return "another plugin drives it"
    names = names_used(function.__code__) if hasattr(function, "__code__") else set()
    names |= {"patch"} if hasattr(item.function, "patchings") else set()
    unsafe = (UNSAFE_FIXTURES & set(item.fixturenames)) | (UNSAFE_NAMES & names)
    return f"it uses {min(unsafe)}" if unsafe else None


def on_threads(body: Callable[..., object], count: int) -> Callable[..., None]:
    @functools.wraps(body)
    def run_copies(*args: Any, **kwargs: Any) -> None:
        errors: List[BaseException] = []

        def run_copy() -> None:
            try:
                body(*args, **kwargs)
            except BaseException as error:
                errors.append(error)

        threads = [threading.Thread(target=run_copy) for _ in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if errors:
            raise errors[0]

    return run_copies
