"""Jostle injects only what could really happen, and reports only what a fault does not explain."""

import json
import subprocess
import sys
import textwrap

import pytest
from flawed_module import search

WORK = "def work():\n    return [{'key': [n]} for n in range(5)]\n"


@pytest.fixture
def run(jostle, tmp_path):
    """Runs the source's main(). Returns the result, with the campaign's counts under "levers"."""

    def run(source, *options, expect=0, runs=40, env=None):
        (tmp_path / "target.py").write_text(WORK + textwrap.dedent(source))
        arguments = ["--python", sys.executable, "--seed", 1, "--jobs", 1, "--runs", runs, "--json", *options]
        result = jostle("run", "target.py:main", *arguments, expect=expect, env=env).json
        return {**result, "levers": json.loads((tmp_path / "jostle-out/campaign.json").read_text())["levers"]}

    return run


def has_note(result, words):
    return any(words in note for note in result["notes"])


@pytest.mark.parametrize(("switch", "status"), [("disable", 0), ("enable", 1)])
def test_disabled_collector_never_runs(run, switch, status):
    source = f"""
        import gc, os
        class Cycle:
            def __del__(self):
                os.abort()
        def main():
            gc.{switch}()
            cycle = Cycle()
            cycle.itself = cycle
            del cycle
            work()
            os._exit(0)
    """
    run(source, "--faults", "gc,finalizer", expect=status)


@pytest.mark.parametrize(("how", "status"), [("SIG_BLOCK", 0), ("SIG_UNBLOCK", 1)])
def test_blocked_signal_is_not_delivered(run, how, status):
    source = f"""
        import os, signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGUSR1, lambda *details: os.abort())
        def main():
            work()
        signal.pthread_sigmask(signal.{how}, [signal.SIGUSR1])
    """
    run(source, "--faults", "signal", expect=status)


def test_exception_from_a_signal_handler_is_a_note(run):
    source = """
        import signal
        signal.signal(signal.SIGUSR1, lambda *details: 1 / 0)
        def main():
            work()
    """
    assert has_note(run(source, "--faults", "signal"), "raised an exception")


def test_exception_or_hang_after_a_failed_allocation_is_a_note(run):
    source = """
        import _thread
        def main():
            lock = _thread.allocate_lock()
            lock.acquire()
            try:
                bytearray(1000)
                lock.release()
            except MemoryError:
                pass
            lock.acquire()
            bytearray(2000)
    """
    result = run(source, "--faults", "alloc")
    assert has_note(result, "raised an exception")
    assert has_note(result, "hung after an injected fault")


def test_recursion_that_the_interpreter_limits_is_a_note(run):
    source = """
        def descend(depth):
            return depth and sum(map(descend, [depth - 1]))
        def main():
            descend(450)
    """
    # From 3.14 the interpreter looks at the stack pointer, and raises before the overflow.
    words = "recursion that the interpreter limits" if sys.version_info < (3, 14) else "RecursionError"
    assert has_note(run(source, "--faults", "stack"), words)


def test_deep_teardown_in_the_trashcan_is_no_finding(run):
    source = """
        def main():
            nest = []
            for _ in range(20000):
                nest = [nest]
    """
    assert run(source, "--faults", "stack", runs=5)["levers"]["stack"]["fired"] > 0


def test_exception_from_a_revived_object_is_no_finding(run):
    source = """
        class Handle:
            def __del__(self):
                self.closed = True
            def __repr__(self):
                raise ValueError("closed")
        def main():
            handle = Handle()
            handle.itself = handle
    """
    assert run(source, "--faults", "finalizer")["levers"]["finalizer"]["fired"] > 0


def test_lever_that_never_fired_is_reported(run):
    source = """
        import signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        def main():
            work()
    """
    result = run(source, "--faults", "signal")
    assert has_note(
        result, "The signal lever never had a chance to fire: the target installed no signal handler"
    )
    assert has_note(result, "The schedule lever never had a chance to fire")


def test_unknown_and_unsupported_levers_are_named(jostle):
    assert "unknown lever 'disk'" in jostle("run", "--faults", "gc,disk", "--", "true", expect=2).stderr
    refusal = jostle("run", "--faults", "gc", "--", "true", expect=2).stderr
    assert "gc" in refusal
    assert "needs a Python interpreter" in refusal


@pytest.mark.parametrize("chosen", ["", "pymalloc"])
def test_users_pythonmalloc_is_respected(run, chosen):
    # Only pymalloc counts its blocks.
    source = f"""
        import os, sys
        def main():
            assert os.environ.get("PYTHONMALLOC", "") == {chosen!r}
            assert (sys.getallocatedblocks() > 0) == {bool(chosen)}
    """
    run(source, "--faults", "schedule", runs=1, env={"PYTHONMALLOC": chosen})


def test_users_preloaded_allocator_is_respected(run, tmp_path):
    (tmp_path / "counting.c").write_text(
        "#include <stddef.h>\nvoid *__libc_malloc(size_t);\nlong calls;\n"
        "void *malloc(size_t size) { calls++; return __libc_malloc(size); }\n"
    )
    library = str(tmp_path / "counting.so")
    subprocess.run(["clang", "-shared", "-fPIC", tmp_path / "counting.c", "-o", library], check=True)
    source = f"""
        import ctypes, os
        calls = ctypes.c_long.in_dll(ctypes.CDLL(None), "calls")
        def main():
            before = calls.value
            work()
            assert calls.value > before
            assert os.environ["LD_PRELOAD"] == {library!r}
    """
    run(source, "--faults", "schedule", runs=1, env={"LD_PRELOAD": library})


def test_focus_confines_failed_allocations(jostle):
    result = search(jostle, "use_unchecked", "--faults", "alloc", "--focus", "elsewhere", expect=0)
    assert has_note(result, "the code in focus allocated nothing")
    assert has_note(result, "No code of --focus elsewhere")
