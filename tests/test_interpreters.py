"""What depends on the interpreter's version: each lever, the oracles that read its data, and its waits."""

import pytest
from conftest import ROOT
from flawed_module import build, case_of, failed_thread, functions, search

WORKLOADS = ROOT / "tests" / "workloads"


def run(jostle, python, *arguments, runs, expect):
    options = ["--python", python, "--runs", runs, "--seed", 1, "--jobs", 1, "--json"]
    return jostle("run", *options, *arguments, expect=expect).json


def test_a_race_in_python_is_found_and_its_lines_are_named(jostle, python, tmp_path):
    result = run(jostle, python, "--faults=schedule", f"{WORKLOADS}/racy.py:lost_update", runs=500, expect=1)
    case = case_of(result, tmp_path)
    assert case["signature"] == "AssertionError in lost_update"
    (failed,) = [thread for thread in case["threads"] if thread["failed"]]
    source = (WORKLOADS / "racy.py").read_text().splitlines()
    assert source[failed["python"][0]["line"] - 1].strip() == "assert total[0] == 2"


def test_a_deadlock_of_python_locks_names_the_waiters(jostle, python, tmp_path):
    result = run(jostle, python, "--faults=schedule", f"{WORKLOADS}/racy.py:lock_order", runs=2000, expect=1)
    case = case_of(result, tmp_path)
    assert case["kind"] == "deadlock"
    assert {"rightwards", "leftwards"} <= {thread["python"][0]["function"] for thread in case["threads"]}


@pytest.mark.parametrize(
    ("workload", "lever", "kind"),
    [
        ("use_unchecked", "alloc", "segv"),
        ("log_signal", "signal", "signal-unsafe-call"),
        ("measure_depth", "stack", "stack-overflow"),
        ("use_borrowed", "schedule", "heap-use-after-free"),
    ],
)
def test_a_bug_in_an_extension_is_found(jostle, python, tmp_path, workload, lever, kind):
    result = search(jostle, workload, "--focus=flawed", "--faults", lever, python=python, expect=1)
    assert case_of(result, tmp_path)["kind"] == kind


def test_an_allocation_without_a_thread_state_is_found(jostle, python, tmp_path):
    # On a thread, since 3.6 has no GIL until the first one starts.
    (tmp_path / "target.py").write_text(
        "import flawed, threading\nthreading.Thread(target=flawed.allocate_detached).start()\n"
    )
    options = ["--env", f"PYTHONPATH={build(python=python)}"]
    case = case_of(run(jostle, python, *options, "target.py", runs=1, expect=1), tmp_path)
    # Some versions stop first, with a check of their own or by using the missing state.
    assert case["kind"] in ("no-thread-state", "fatal-error", "segv")
    assert "make_result" in functions(failed_thread(case))


FINALIZERS = {
    "gc": """
import os
class Cycle:
    def __del__(self):
        os.abort()
def main():
    cycle = Cycle()
    cycle.itself = cycle
    del cycle
    [{'key': [n]} for n in range(5)]
    os._exit(0)
""",
    "finalizer": """
import os
class Handle:
    is_closed = False
    def __del__(self):
        self.is_closed = True
    def __repr__(self):
        return os.abort() if self.is_closed else "Handle"
def main():
    handle = Handle()
    handle.itself = handle
""",
    "shutdown": """
import os, sys
class Late:
    def __del__(self, abort=os.abort, is_finalizing=sys.is_finalizing):
        if is_finalizing():
            abort()
def main():
    sys.kept = Late()
""",
}


@pytest.mark.parametrize("lever", FINALIZERS)
def test_a_lever_reaches_a_finalizer(jostle, python, tmp_path, lever):
    (tmp_path / "target.py").write_text(FINALIZERS[lever])
    case = case_of(run(jostle, python, "--faults", lever, "target.py:main", runs=100, expect=1), tmp_path)
    assert (case["kind"], case["faults"]) == ("abort", [lever])


def test_a_correct_extension_is_clean_under_every_lever(jostle, python):
    options = ["--focus=flawed", "--keep-going"]
    result = search(jostle, "everything", *options, fixed=True, python=python, runs=40, expect=None)
    assert result["runs"] == 40
    # Some releases have bugs of their own when memory runs out, such as 3.14t in PyList_New.
    for finding in result["findings"]:
        assert (finding["blame"]["owner"], finding["faults"]) == ("cpython", ["alloc"])


def test_correct_threads_are_clean(jostle, python):
    target = f"{WORKLOADS}/correct.py:locks_and_queues"
    result = run(jostle, python, "--faults=schedule", target, runs=20, expect=0)
    assert result["runs"] == 20 and not [note for note in result["notes"] if "hung" in note]
