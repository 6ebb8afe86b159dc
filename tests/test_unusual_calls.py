"""The interrupt and syscall levers: each bug is found and replays, and its twin stays clean."""

import sys

import pytest
from conftest import ROOT

WORKLOADS = ROOT / "tests" / "workloads" / "unusual_calls.py"
BUGS = [
    ("lock_taken_before_its_try", "interrupt", "deadlock"),
    ("flag_left_after_a_cancelled_wait", "interrupt", "AssertionError"),
    ("lock_left_by_a_catch_all", "interrupt", "deadlock"),
    ("clean_up_that_fails", "interrupt", "RuntimeError"),
    ("short_pwrite_ignored", "syscall", "AssertionError"),
    ("short_writev_ignored", "syscall", "AssertionError"),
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
    if function.startswith("lock_") and sys.version_info[:2] == (3, 14):
        pytest.skip("on 3.14 Ctrl-C can leave a lock held even in `with`, so the twin has the bug too")
    twin = search(jostle, function, lever, "--env", "FIXED=1", expect=0)
    assert not [note for note in twin["notes"] if f"{lever} lever never" in note]


def test_every_version_can_be_interrupted(jostle, python):
    search(jostle, "flag_left_after_a_cancelled_wait", "interrupt", "--python", python, expect=1)


def test_an_interrupt_that_escapes_is_no_finding(jostle):
    assert "explains" in " ".join(search(jostle, "interrupt_that_escapes", "interrupt", expect=0)["notes"])


@pytest.mark.parametrize(
    "function, lever", [("interrupt_turned_into_an_error", "interrupt"), ("short_write_checked", "syscall")]
)
def test_an_error_that_is_raised_on_purpose_is_a_note(jostle, function, lever):
    assert "explains" in " ".join(search(jostle, function, lever, expect=0)["notes"])


@pytest.mark.parametrize("folder, status", [("site-packages", 1), ("own", 0)])
def test_a_library_must_not_leave_its_caller_waiting(jostle, tmp_path, folder, status):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "loader.py").write_text(
        "import os, threading\n"
        "def fetch(done):\n    os.close(os.open(os.devnull, os.O_RDONLY))\n    done.set()\n"
        "def load():\n    done = threading.Event()\n"
        "    threading.Thread(target=fetch, args=(done,)).start()\n    done.wait()\n"
    )
    (tmp_path / "target.py").write_text("from loader import load\ndef main():\n    load()\n")
    options = ("--seed", 1, "--jobs", 1, "--runs", 10, "--faults", "syscall", "--strategies", "syscall")
    jostle("run", *options, "--env", f"PYTHONPATH={tmp_path / folder}", "target.py:main", expect=status)


def test_a_catch_all_is_interrupted_only_on_request(jostle):
    options = ("--json", "--seed", 1, "--jobs", 1, "--runs", 20, "--strategies", "interrupt")
    assert not jostle("run", *options, f"{WORKLOADS}:lock_left_by_a_catch_all").json["findings"]


def test_only_the_interrupt_lever_is_on_by_default(jostle):
    options = ("--json", "--seed", 1, "--jobs", 1, "--runs", 40, "--strategies", "interrupt,syscall")
    jostle("run", *options, f"{WORKLOADS}:flag_left_after_a_cancelled_wait", expect=1)
    assert not jostle("run", *options[:-2], f"{WORKLOADS}:short_write_ignored").json["findings"]


@pytest.mark.parametrize("levers, status", [("all", 0), ("syscall", 1)])
def test_an_error_that_was_handled_is_a_finding_only_on_request(jostle, tmp_path, levers, status):
    (tmp_path / "target.py").write_text(
        "import os\n"
        "def can_open():\n    try:\n        os.close(os.open(os.devnull, os.O_RDONLY))\n"
        "    except OSError:\n        return False\n    return True\n"
        "def main():\n    assert can_open()\n"
    )
    options = ("--seed", 1, "--jobs", 1, "--runs", 5, "--faults", levers, "--strategies", "syscall")
    assert "AssertionError" in jostle("run", *options, "target.py:main", expect=status).stdout
