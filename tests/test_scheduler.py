"""Correct programs give no finding and no hang, and stuck ones are reported for what they are."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ROOT

PROGRAMS = BUILD / "programs"
WORKLOADS = ROOT / "tests" / "workloads"
SCENARIOS = [
    (source.stem, name)
    for source in sorted((ROOT / "tests" / "programs").glob("*.c*"))
    if source.stem != "stuck"
    for name in re.findall(r"SCENARIO\((\w+)\)", source.read_text())
]
FUNCTIONS = re.findall(r"^def (\w+)\(\):", (WORKLOADS / "correct.py").read_text(), re.MULTILINE)
# Each of their runs spins, or starts an interpreter.
COSTLY = {
    "five_hundred",
    "with_a_system_call",
    "timers_end_a_loop",
    "cancel_asynchronously",
    "long_join_outlasts_yields",
    "in_a_convoy",
    "spinning_on_a_flag",
    "multiprocessing_by_spawn",
}


def search(jostle, runs, *target, expect=0):
    options = ["--runs", runs, "--seed", 1, "--jobs", 1, "--no-shrink", "--json"]
    return jostle("run", *options, "--python", sys.executable, *target, expect=expect)


def assert_clean(result):
    assert result.json["findings"] == [] and result.json["runs"] > 0
    assert not [note for note in result.json["notes"] if "hung" in note]


@pytest.mark.parametrize(("program", "scenario"), SCENARIOS)
def test_correct_program(jostle, program, scenario):
    command = [PROGRAMS / program, scenario]
    subprocess.run(
        command, check=True, timeout=120, stdout=subprocess.DEVNULL
    )  # It is correct without Jostle.
    assert_clean(search(jostle, 4 if scenario in COSTLY else 30, "--", *command))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_correct_python(jostle, function):
    runs = 3 if function in COSTLY else 20
    assert_clean(search(jostle, runs, "--faults", "schedule", f"{WORKLOADS}/correct.py:{function}"))


def test_threads_and_files_from_the_import_are_in_every_run(jostle):
    result = search(jostle, 30, "--faults", "schedule", f"{WORKLOADS}/pool_at_import.py:use")
    assert_clean(result)
    assert result.json["notes"] == []


def test_a_process_from_the_import_is_each_runs_own_child(jostle):
    result = search(jostle, 3, f"{WORKLOADS}/child_at_import.py:use")
    assert_clean(result)
    assert "Each run repeats the imports" in result.json["notes"][0]


@pytest.mark.parametrize("module", ["test.test_queue.PyLifoQueueTest", "test.test_threading_local"])
def test_cpython_own_tests(jostle, module):
    pytest.importorskip("test.test_queue", reason="this Python was installed without its tests")
    assert_clean(search(jostle, 3, "--faults", "schedule", "-m", "unittest", module))


def saved(finding, folder):
    return json.loads((folder / Path(finding["case"]) / "case.json").read_text())


@pytest.mark.parametrize(
    "scenario",
    ["deadlock", "deadlock_beside_a_heartbeat", "deadlock_beside_a_child", "deadlock_after_main_left"],
)
def test_a_deadlock_names_who_holds_and_who_waits(jostle, tmp_path, scenario):
    result = search(jostle, 1, "--", PROGRAMS / "stuck", scenario, expect=1)
    (finding,) = result.json["findings"]
    assert finding["signature"].startswith("deadlock in lock_crosswise")
    assert finding["replays"]["failed"] == finding["replays"]["tried"]
    states = {thread["id"]: thread["state"] for thread in saved(finding, tmp_path)["threads"]}
    first, second = sorted(states)[-2:]
    assert states[first] == f"waits for a mutex that T{second} holds"
    assert states[second] == f"waits for a mutex that T{first} holds"
    assert states[first] in result.stderr


def test_a_deadlock_of_python_locks(jostle, tmp_path):
    result = search(jostle, 2000, "--faults", "schedule", f"{WORKLOADS}/racy.py:lock_order", expect=1)
    (finding,) = result.json["findings"]
    assert finding["kind"] == "deadlock"
    threads = {thread["id"]: thread for thread in saved(finding, tmp_path)["threads"]}
    assert [threads[number]["python"][0]["function"] for number in (1, 2)] == ["rightwards", "leftwards"]
    if sys.version_info < (3, 13):  # Later locks are taken inline, so their holders are not known.
        assert "T2" in threads[1]["state"] and "T1" in threads[2]["state"]


@pytest.mark.parametrize(
    ("scenario", "kind", "timeout"),
    [("livelock_after_a_lost_update", "livelock", 120), ("endless_loop_after_a_lost_update", "timeout", 0.3)],
)
def test_a_run_that_cannot_end(jostle, scenario, kind, timeout):
    result = search(jostle, 200, "--run-timeout", timeout, "--", PROGRAMS / "stuck", scenario, expect=1)
    (finding,) = result.json["findings"]
    assert finding["signature"].startswith(f"{kind} in {scenario}")
    assert finding["faults"] == ["schedule"] and finding["replays"]["failed"] > 0
