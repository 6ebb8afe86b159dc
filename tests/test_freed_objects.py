"""Misuse of a freed object is seen whatever its type, and with or without the GIL. Leaks name their place."""

import textwrap

import pytest
from conftest import ROOT, build_extension, get_python
from flawed_module import case_of, functions

DATA = ROOT / "tests" / "data" / "world"
VALUE = "class Value:\n    def __len__(self):\n        return 1\n"


@pytest.fixture
def search(jostle, tmp_path):
    """Runs the source's main(). Returns the case, if there is one."""

    def search(python, source, *options, module="misuse", flags=(), runs=1, expect=1):
        folder = build_extension(module, DATA / f"{module}.c", python=python, flags=flags)
        (tmp_path / "target.py").write_text(f"import {module}\n{VALUE}{textwrap.dedent(source)}")
        arguments = [
            "--python",
            python,
            "--seed",
            1,
            "--jobs",
            1,
            "--runs",
            runs,
            "--json",
            "--no-shrink",
            *options,
        ]
        result = jostle("run", "target.py:main", *arguments, env={"PYTHONPATH": str(folder)}, expect=expect)
        return case_of(result.json, tmp_path) if expect else None

    return search


@pytest.mark.parametrize(
    "maker", ["Value", "lambda: [id]", "lambda: (id, id, Value)", "dict", "random.random"]
)
def test_a_second_release_is_found_in_the_first_run(search, python, maker):
    case = search(python, f"import random\ndef main():\n    misuse.release_twice({maker})")
    assert case["kind"] == "heap-use-after-free" and "release_twice" in case["signature"]
    assert "release_twice" in functions(case["memory"]["freed"])


@pytest.mark.parametrize("misuse", ["keep_freed", "read_freed", "write_freed"])
def test_any_use_of_a_freed_object_is_placed_without_the_gil(search, free_threaded_python, misuse):
    source = f"def main():\n    misuse.{misuse}(lambda: [id])"
    case = search(free_threaded_python, source, "--faults", "schedule", runs=5)
    assert case["kind"] == "heap-use-after-free" and misuse in case["signature"]
    assert misuse in functions(case["memory"]["freed"])


@pytest.mark.parametrize("reaction", ["raise ValueError", "os.abort()"])
def test_poison_that_upsets_every_run_is_a_misuse_and_not_the_clocks_doing(search, python, reaction):
    case = search(python, f"import os\ndef main():\n    if misuse.read_freed(list):\n        {reaction}")
    assert case["signature"].startswith("heap-use-after-free in read_freed")


def test_poison_in_an_object_too_large_to_guard_is_still_the_targets_fault(search, free_threaded_python):
    source = """
        import os
        class Wide:
            __slots__ = [f"slot{n}" for n in range(600)]
        def main():
            if misuse.read_freed(Wide):
                os.abort()
    """
    assert search(free_threaded_python, source)["kind"] == "abort"


@pytest.mark.parametrize(
    ("value", "rival"),
    [("[1, id]", "len(slot.get())"), ("Value()", "slot.set(Value())")],
    ids=["list", "writers"],
)
def test_a_race_on_one_reference_is_found_without_the_gil(search, free_threaded_python, value, rival):
    source = f"""
        import threading
        def main():
            slot.set({value})
            threads = [threading.Thread(target=work) for work in (lambda: slot.set({value}), lambda: {rival})]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
    """
    case = search(free_threaded_python, source, "--faults", "schedule", module="slot", runs=60)
    assert (case["kind"], case["blame"]["module"]) == ("heap-use-after-free", "slot.so")


def test_the_interpreters_own_reads_are_allowed(search, free_threaded_python):
    source = """
        import gc, threading
        table, items = {"key": Value()}, [Value()]
        def write():
            for _ in range(2):
                table["key"] = items[0] = Value()
            gc.collect()
        def main():
            write()
            threads = [threading.Thread(target=work) for work in (lambda: (table["key"], items[0]), write)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
    """
    search(free_threaded_python, source, "--faults", "schedule", runs=60, expect=0)


def test_a_deep_nest_of_containers_is_still_torn_down_in_steps(search, python):
    source = """
        def main():
            nest = None
            for _ in range(3000):
                nest = [({0: nest},)]
    """
    search(python, source, "--faults", "stack", runs=4, expect=0)


def test_a_freed_tuple_that_comes_straight_back_is_found(jostle, tmp_path):
    (tmp_path / "steps.py").write_text(
        textwrap.dedent("""
            import itertools
            class Source:
                count = 0
                def __iter__(self):
                    return self
                def __next__(self):
                    self.count += 1
                    if self.count == 2:
                        next(self.pairs)
                    return (self.count, 0, 0)
            def main():
                source = Source()
                source.pairs = itertools.pairwise(source)
                assert len(next(source.pairs)[0]) == 3
        """)
    )
    for version, status in ("3.12.0", 1), ("3.12.1", 0):
        result = jostle("run", "steps.py:main", "--python", get_python(version), "--runs", 1, expect=status)
        assert ("pairwise_next" in result.stdout) == bool(status)


@pytest.mark.parametrize("kind", ["bytearray", "list"])
def test_a_leak_names_its_type_and_line(search, python, kind):
    case = search(python, f"def main():\n    misuse.leak_{kind}()", "--leaks", "--faults", "schedule")
    assert (case["kind"], case["message"]) == ("memory-leak", f"each call leaks an object of type {kind}")
    assert f"leak_{kind}" in functions(case["memory"]["allocated"])
    assert case["memory"]["allocated"]["python"][0]["line"] == 6


def test_a_leak_on_an_error_path_is_found(search, python):
    source, options = "def main():\n    misuse.leak_on_error()", ["--leaks", "--faults", "alloc"]
    case = search(python, source, *options)
    assert (case["faults"], case["message"]) == (["alloc"], "each call leaks an object of type set")
    search(python, source, *options, flags=["-DFIXED"], expect=0)


@pytest.mark.parametrize(("call", "status"), [("misuse.drop(kept)", 1), ("holders.pop()", 0)])
def test_a_falling_count_is_found_unless_a_holder_let_go(search, python, call, status):
    source = f"kept = Value()\nholders = [kept] * 1000\ndef main():\n    {call}"
    case = search(python, source, "--leaks", "--faults", "schedule", expect=status)
    assert not status or "releases a reference that it does not own, to <target.Value" in case["message"]


def test_a_crash_that_takes_many_calls_replays_from_its_case(search, jostle, tmp_path, python):
    source = "holders = [Value()] * 5\ndef main():\n    misuse.drop(holders[0])"
    assert search(python, source, "--leaks", "--faults", "schedule")["kind"] == "heap-use-after-free"
    (case,) = tmp_path.glob("jostle-out/*/case.json")
    jostle("replay", case.parent, expect=1)


def test_a_class_made_in_each_call_is_no_leak(search, python):
    source = "def main():\n    class Service:\n        method = lambda self: 1"
    search(python, source, "--leaks", "--faults", "schedule", expect=0)
