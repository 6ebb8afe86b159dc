"""Hangs are named whatever idle threads do, and programs that only look stuck are left alone."""

import json
import os
import sys
import threading
from pathlib import Path

import pytest
from conftest import ROOT, build_extension

HANGS = ROOT / "tests" / "hangs"
WAYS_TO_WAIT = {
    "await_by_condition": "deadlock",
    "await_in_kernel": "deadlock",
    "await_by_polling": "livelock",
    "await_by_yielding": "livelock",
    "await_by_spinning": "livelock",
}


@pytest.fixture
def search(jostle):
    def search(*target, runs=1, faults="schedule", timeout=30, python=sys.executable, expect):
        library = (
            build_extension("pooled", HANGS / "library.c", flags=["-fno-optimize-sibling-calls"])
            / "pooled.so"
        )
        options = ["--runs", runs, "--seed", 1, "--jobs", 1, "--faults", faults, "--run-timeout", timeout]
        options += ["--env", f"HANGS_LIBRARY={library}", "--python", python, "--no-shrink", "--json"]
        return jostle("run", *options, *target, expect=expect).json

    return search


@pytest.fixture
def hang_of(search, tmp_path):
    """The saved case of a workload whose first run hangs, with its threads by number."""

    def hang_of(*arguments, **options):
        (finding,) = search(HANGS / "workloads.py", "--", *arguments, **options, expect=1)["findings"]
        assert finding["replays"]["failed"] == finding["replays"]["tried"]
        case = json.loads((tmp_path / Path(finding["case"]) / "case.json").read_text())
        (culprit,) = [thread for thread in case["threads"] if thread["failed"]]
        return {**case, "culprit": culprit, "threads": {thread["id"]: thread for thread in case["threads"]}}

    return hang_of


def functions(thread):
    return [frame.get("function") for frame in thread["native"] + thread["python"]]


@pytest.mark.parametrize(("how", "kind"), WAYS_TO_WAIT.items())
def test_a_gil_holder_waits_for_a_task_that_needs_the_gil(hang_of, how, kind):
    case = hang_of("task_needs_gil", how)
    assert (case["kind"], case["blame"]["module"]) == (kind, "pooled.so")
    assert case["culprit"]["state"].startswith("holds the GIL") and how in functions(case["culprit"])
    (task,) = [thread for thread in case["threads"].values() if "call_back" in functions(thread)]
    assert task["state"] == "waits for the GIL, which T0 holds"


def test_a_gil_holder_waits_for_a_python_thread(hang_of):
    case = hang_of("python_task_needs_gil", "await_by_condition", timeout=4)
    assert (case["kind"], case["blame"]["module"]) == ("deadlock", "pooled.so")
    assert case["culprit"]["state"].startswith("holds the GIL")


@pytest.mark.parametrize("how", ["under_once", "under_mutex", "under_rwlock"])
def test_a_cycle_through_the_gil(hang_of, how):
    case = hang_of("lock_around_gil", how)
    assert case["signature"].startswith(f"deadlock in {how}") and "circle" in case["message"]
    assert case["culprit"]["state"].startswith("holds the GIL") and case["blame"]["module"] == "pooled.so"


@pytest.mark.parametrize("how", ["under_once", "under_mutex", "under_rwlock"])
def test_a_lock_around_the_gil_is_tried_before_other_hand_overs(search, how):
    (finding,) = search(HANGS / "workloads.py", "--", "lock_around_gil_amid_work", how, runs=10, expect=1)[
        "findings"
    ]
    assert finding["first_run"] > 1 and finding["identity"].startswith(f"deadlock in {how}")


def test_garbage_that_dies_on_a_service_thread(search):
    options = ("--strategies", "gc", HANGS / "workloads.py", "--", "finalizer_on_a_service_thread")
    (finding,) = search(*options, runs=3, faults="gc", expect=1)["findings"]
    assert finding["identity"].startswith("deadlock in __del__") and "gc" in finding["faults"]


@pytest.mark.parametrize(("bystander", "lock"), [("beat", "Lock"), ("work_for_ever", "RLock")])
def test_a_cycle_of_python_locks(hang_of, python, bystander, lock):
    case = hang_of("python_locks", bystander, lock, python=python)
    assert case["identity"].startswith("deadlock in crosswise") and "circle" in case["message"]
    assert case["blame"]["module"] == "workloads.py"


def test_a_stripped_interpreter_is_not_blamed_for_pythons_locks(hang_of, stripped_python):
    case = hang_of("python_locks", "beat", "Lock", python=stripped_python)
    assert case["identity"] == "deadlock in crosswise (workloads.py): with second:"
    assert case["blame"]["module"] == "workloads.py"


@pytest.mark.parametrize("workload", ["lost_wake_up", "both_ends_wait"])
def test_the_main_thread_waits_for_ever(hang_of, workload):
    case = hang_of(workload, timeout=4)
    assert case["kind"] == "deadlock" and workload in functions(case["threads"][0])


@pytest.mark.parametrize(
    ("workload", "holder"), [("fork_under_python_lock", "hold"), ("fork_under_mutex", "hold_mutex")]
)
def test_a_forked_child_waits_for_a_lock_whose_holder_is_gone(hang_of, python, workload, holder):
    case = hang_of(workload, python=python)
    assert case["kind"] == "deadlock" and "did not survive" in case["message"]
    assert "that T3 held at the fork" in case["culprit"]["state"] and holder in functions(case["culprit"])
    assert "at the fork" in case["threads"][3]["state"] and holder in functions(case["threads"][3])


def test_a_python_lock_that_serves_as_a_signal_is_no_cycle(search, python):
    search(HANGS / "workloads.py", "--", "locks_as_signals", python=python, expect=0)


def test_a_forked_child_waits_for_a_thread_that_is_gone(hang_of):
    case = hang_of("fork_without_the_worker", timeout=20)
    assert case["kind"] == "deadlock" and case["culprit"]["state"].startswith("is a child that T0 forked")


@pytest.mark.parametrize(
    "arguments",
    [
        *[("task_takes_long", how) for how in WAYS_TO_WAIT],
        ("holder_gives_up",),
        ("holder_computes",),
        ("holder_counts", "yield_often"),
        ("holder_counts", "nap_often"),
        ("child_parked_on_purpose",),
        # These two would take ten minutes in real time.
        ("own_tcp_server",),
        ("own_unix_server",),
    ],
    ids="-".join,
)
def test_what_only_looks_stuck(search, arguments):
    result = search(HANGS / "workloads.py", "--", *arguments, expect=0)
    assert result["runs"] == 1 and not [note for note in result["notes"] if "hung" in note]


def test_a_wake_up_from_outside_is_awaited(search, tmp_path):
    def write_late():
        with open(fifo, "wb") as writer:  # This returns once the target has opened it.
            threading.Event().wait(3)  # Longer than a stall is given to prove itself.
            writer.write(b"x")

    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    threading.Thread(target=write_late, daemon=True).start()
    result = search(HANGS / "workloads.py", "--", "task_awaits_outsider", fifo, timeout=5, expect=0)
    assert result["runs"] == 1


def test_a_hang_that_a_fault_excuses_ends_at_once(search):
    # One such run would outlast the campaign, which would then stop short of its runs.
    result = search(f"{HANGS}/echo.py:scenario", runs=40, faults="alloc", timeout=3000, expect=0)
    assert result["runs"] == 40
    assert any("echo.py:10" in note for note in result["notes"])  # The echo thread died in its recv().


def has_short_waits(result):
    return any("time passes faster" in note for note in result["notes"])


@pytest.mark.parametrize("function", ["by_sleep", "by_timer", "by_clock"])
def test_a_stress_script_is_searched_as_it_is(search, function):
    result = search(f"{HANGS}/stress.py:{function}", runs=2, expect=0)
    assert result["runs"] == 2 and has_short_waits(result)


def test_a_race_in_a_stress_script_replays(search, jostle):
    (finding,) = search(f"{HANGS}/stress.py:with_a_race", runs=500, expect=1)["findings"]
    assert finding["signature"].startswith("KeyError in check_then_act")
    assert jostle("replay", finding["case"], "--times", 2, "--json", expect=1).json["replays"]["failed"] == 2


def test_work_that_ends_by_itself_gets_its_whole_time(search):
    assert not has_short_waits(search(f"{HANGS}/stress.py:work_that_ends", expect=0))
