"""The interrupt and syscall levers: each bug is found and replays, and its twin stays clean."""

import pytest
from conftest import ROOT

WORKLOADS = ROOT / "tests" / "workloads" / "unusual_calls.py"
BUGS = [
    ("lock_taken_before_its_try", "interrupt", "deadlock"),
    ("flag_left_after_a_cancelled_wait", "interrupt", "AssertionError"),
    ("short_write_ignored", "syscall", "AssertionError"),
    ("short_read_ignored", "syscall", "AssertionError"),
    ("thread_that_never_started", "syscall", "deadlock"),
    ("file_lock_not_retried", "syscall", "InterruptedError"),
]


def search(jostle, function, lever, *options, expect):
    common = ("--json", "--seed", 1, "--jobs", 1, "--runs", 60, "--faults", lever, "--strategies", lever)
    return jostle("run", *common, *options, f"{WORKLOADS}:{function}", expect=expect).json


@pytest.mark.parametrize("function, lever, symptom", BUGS)
def test_the_bug_is_found_and_its_twin_is_clean(jostle, function, lever, symptom):
    (finding,) = search(jostle, function, lever, expect=1)["findings"]
    assert finding["signature"].startswith(symptom) and finding["faults"] == [lever]
    assert finding["replays"] == {"failed": 10, "tried": 10}
    twin = search(jostle, function, lever, "--env", "FIXED=1", expect=0)
    assert not [note for note in twin["notes"] if f"{lever} lever never" in note]


def test_every_version_can_be_interrupted(jostle, python):
    search(jostle, "flag_left_after_a_cancelled_wait", "interrupt", "--python", python, expect=1)


def test_an_interrupt_that_escapes_is_no_finding(jostle):
    assert "explains" in " ".join(search(jostle, "interrupt_that_escapes", "interrupt", expect=0)["notes"])


def test_only_the_interrupt_lever_is_on_by_default(jostle):
    options = ("--json", "--seed", 1, "--jobs", 1, "--runs", 40, "--strategies", "interrupt,syscall")
    jostle("run", *options, f"{WORKLOADS}:flag_left_after_a_cancelled_wait", expect=1)
    assert not jostle("run", *options[:-2], f"{WORKLOADS}:short_write_ignored").json["findings"]
