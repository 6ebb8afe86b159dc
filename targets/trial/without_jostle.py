"""usage: PYTHON without_jostle.py CASE FAIL_MALLOC_LIBRARY

Makes a case's workload fail with no part of Jostle loaded, and exits 0 if it did. Failed allocations come
from CPython's own test hook and then from libc, one position after another. Races come from many rounds on
real threads.
"""

import ctypes
import faulthandler
import functools
import gc
import importlib
import json
import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import together

PASSED, RAISED = 0, 1
MOST_ALLOCATIONS = 1000
RACE_SECONDS = 60
Fail = Callable[[int, int], object]


def attempt(work: Callable[[], object]) -> tuple[int, str]:
    """Calls it in a child process. Returns the exit code and what the child printed."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        child = os.fork()
        if not child:
            os.dup2(output.fileno(), 2)
            faulthandler.enable()
            signal.alarm(10)
            status = RAISED
            try:
                work()
                status = PASSED
            except SystemError:
                traceback.print_exc()
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        return status, output.read()


def is_crash(status: int) -> bool:
    return status < 0 and status != -signal.SIGALRM


def has_python_frame(output: str, frame: dict) -> bool:
    return any(f'{Path(frame["file"]).name}", line {frame["line"]}{end}' in output for end in " ,")


def is_same_place(output: str, case: dict) -> bool:
    """Whether faulthandler's dump has the case's innermost frame outside libc and the interpreter."""
    (thread,) = (thread for thread in case["threads"] if thread["failed"])
    if "C stack trace" not in output:  # CPython's fatal errors have only Python frames.
        return case["kind"] != "segv" and has_python_frame(output, thread["python"][0])
    frames = [frame for frame in thread["native"] if "/libc.so" not in frame["module"]]
    frame = next((frame for frame in frames if frame["module"].endswith(".so")), frames[0])
    mappings = Path("/proc/self/maps").read_text().splitlines()
    base = next(int(line.split("-")[0], 16) for line in mappings if line.endswith(frame["module"]))
    # For a caller, a case holds the address just before the return address.
    return any(f"[{base + frame['offset'] + step:#x}]" in output for step in (0, 1))


def is_same_failure(status: int, output: str, case: dict) -> bool:
    if case["kind"] == "bad-error-return":
        (thread,) = (thread for thread in case["threads"] if thread["failed"])
        return case["message"] in output and has_python_frame(output, thread["python"][0])
    if "uncaught std::bad_alloc" in case["signature"]:
        return status == -signal.SIGABRT and "bad_alloc" in output
    return is_crash(status) and is_same_place(output, case)


def sweep(workload: Callable[[], object], case: dict, fail: Fail, stop: Callable[[], object]) -> str | None:
    def starve(first: int, last: int) -> None:
        fail(first, last)
        try:
            workload()
        finally:
            stop()

    gc.collect()  # Empties the free lists, which would hide allocations.
    for count in range(MOST_ALLOCATIONS):
        status, output = attempt(lambda count=count: starve(count, count + 1))
        if is_same_failure(status, output, case):
            return f"with allocation {count + 1} failing:\n{output}"
        if status == PASSED and attempt(lambda count=count: starve(count, 0))[0] == PASSED:
            break
    return None


def sweep_allocations(workload: Callable[[], object], case: dict) -> str | None:
    import _testcapi

    fail_malloc = ctypes.PyDLL(sys.argv[2]).fail_malloc
    fail_malloc.argtypes, fail_malloc.restype = (ctypes.c_long, ctypes.c_long), None
    ways = (
        (_testcapi.set_nomemory, _testcapi.remove_mem_hooks),
        (fail_malloc, functools.partial(fail_malloc, -1, 0)),
    )
    for _ in ("first call", "later call"):  # A first call may spend all the positions on imports.
        for fail, stop in ways:
            if failure := sweep(workload, case, fail, stop):
                return failure
        workload()
    return None


def race(workload: Callable[[], object]) -> str | None:
    together.ROUNDS = 20_000
    deadline = time.monotonic() + RACE_SECONDS
    while time.monotonic() < deadline:
        status, output = attempt(workload)
        if is_crash(status):
            return f"on real threads:\n{output}"
    return None


def main() -> int:
    if os.environ.get("PYTHONMALLOC") != "debug":  # Poisons freed memory.
        settings = {"PYTHONMALLOC": "debug", "LD_PRELOAD": sys.argv[2], "OPENBLAS_NUM_THREADS": "1"}
        os.execve(sys.executable, sys.orig_argv, {**os.environ, **settings})
    case = json.loads(Path(sys.argv[1], "case.json").read_text())
    target = case["target"]
    workload = getattr(importlib.import_module(Path(target["path"]).stem), target["function"])
    if case["faults"] not in (["alloc"], ["schedule"]):
        print("cannot be forced by this script, which only fails allocations and races threads")
        return 1
    failure = sweep_allocations(workload, case) if "alloc" in case["faults"] else race(workload)
    print("failed " + failure if failure else "did not fail")
    return 0 if failure else 1


if __name__ == "__main__":
    sys.exit(main())
