"""shrink, verify and run --match."""

import json
import re
import shutil

import pytest
from conftest import BUILD, ROOT, get_python

REPEATABLE = ["--json", "--seed", 1, "--jobs", 1, "--faults", "schedule"]

TRANSFERS = """
import threading

def deposit(account, lock):
    {guard}
        balance = read(account)
        write(account, balance + 1)

def read(account):
    return account[0]

def write(account, balance):
    account[0] = balance

def scenario():
    account, lock = [0], threading.Lock()
    threads = [threading.Thread(target={job}, args=(account, lock)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert account[0] in (0, 2), "a deposit was lost"
"""
BUGGY = TRANSFERS.format(guard="if lock:", job="deposit")
FIXED = TRANSFERS.format(guard="with lock:", job="deposit")
NEVER_CALLED = TRANSFERS.format(guard="if lock:", job="slice")


def find(jostle, *options):
    return jostle("run", *REPEATABLE, "--runs", 2000, *options, expect=1).json["findings"][-1]


@pytest.fixture
def bank(jostle, tmp_path):
    (tmp_path / "bank.py").write_text(BUGGY)
    return find(jostle, "bank.py:scenario")["case"]


def test_story_names_the_python_line_where_the_gil_changed_hands(bank, tmp_path):
    stop, failure = json.loads((tmp_path / bank / "case.json").read_text())["story"][-2:]
    assert (stop["text"], stop["python"]["function"]) in [
        ("is stopped", name) for name in ("deposit", "write")
    ]
    assert failure["text"] == "fails: AssertionError: a deposit was lost"


def test_shrink_reduces_a_random_schedule_and_keeps_the_original(jostle, tmp_path):
    program = BUILD / "patterns" / "lock-order"
    case = find(jostle, "--strategies", "pct", "--no-shrink", "--", program, 10)["case"]
    original = (tmp_path / case / "original.tape").read_bytes()
    result = jostle("shrink", "--json", case, expect=0).json
    assert result["choices_before"] > 10
    assert result["choices_after"] <= 3
    assert (tmp_path / case / "original.tape").read_bytes() == original
    assert jostle("replay", "--json", "--times", 3, case, expect=1).json["replays"] == {
        "failed": 3,
        "tried": 3,
    }


def test_shrink_refuses_a_case_that_passes(jostle, bank, tmp_path):
    (tmp_path / "bank.py").write_text(FIXED)
    assert "does not fail any more" in jostle("shrink", bank, expect=2).stderr


@pytest.mark.parametrize(
    "source, verdict, status",
    [
        (BUGGY, "still-fails", 1),
        # The old tape no longer lines up, and passes.
        (
            BUGGY.replace("    if lock:", "    [str(each) for each in range(50)]\n    if lock:"),
            "still-fails",
            1,
        ),
        (FIXED, "not-seen", 0),
        (NEVER_CALLED, "not-reached", 2),
    ],
    ids=["unchanged", "moved", "fixed", "unreached"],
)
def test_verify(jostle, bank, tmp_path, source, verdict, status):
    (tmp_path / "bank.py").write_text(source)
    assert jostle("verify", "--json", "--runs", 300, bank, expect=status).json["verdict"] == verdict


@pytest.mark.parametrize("build, verdict", [("aba", "still-fails"), ("aba-fixed", "not-seen")])
def test_verify_finds_the_window_again_in_a_rebuilt_binary(jostle, tmp_path, build, verdict):
    program = shutil.copy(BUILD / "patterns" / "aba", tmp_path / "program")
    case = find(jostle, "--", program, 2)["case"]
    shutil.copy(BUILD / "patterns" / build, program)
    assert jostle("verify", "--json", "--runs", 200, case).json["verdict"] == verdict


def gdb_report(*functions):
    frames = [f"#{n}  0x0000555555555{n}00 in {name} () at stack.c:9" for n, name in enumerate(functions)]
    return "\n".join(["Program received signal SIGABRT, Aborted.", *frames, ""])


@pytest.mark.parametrize(
    "functions, matches", [(["abort", "take", "work"], True), (["abort", "parse", "load"], False)]
)
def test_match_tells_the_reported_crash_from_another(jostle, tmp_path, functions, matches):
    (tmp_path / "report.txt").write_text(gdb_report(*functions))
    program = BUILD / "patterns" / "aba"
    result = jostle("run", *REPEATABLE, "--runs", 100, "--match", "report.txt", "--", program, 2, expect=1)
    assert result.json["findings"][0]["matches"] is matches
    assert ("was not reproduced" in result.stderr) is not matches


@pytest.mark.parametrize(("function", "matches"), [("lost_update", True), ("elsewhere", False)])
def test_match_takes_a_traceback_when_nothing_crashed(jostle, tmp_path, function, matches):
    traceback = (
        f'Traceback (most recent call last):\n  File "racy.py", line 24, in {function}\nAssertionError\n'
    )
    (tmp_path / "report.txt").write_text(traceback)
    target = f"{ROOT}/tests/workloads/racy.py:lost_update"
    result = jostle("run", *REPEATABLE, "--runs", 60, "--match", "report.txt", target, expect=1)
    assert result.json["findings"][0]["matches"] is matches
    jostle("triage", "report.txt", expect=2)


def test_match_refuses_a_file_with_no_crash(jostle, tmp_path):
    (tmp_path / "notes.txt").write_text("All is well.\n")
    assert "holds no crash report" in jostle("run", "--match", "notes.txt", "--", "true", expect=2).stderr


SORTING = """
import threading
def scenario():
    items, seen = [2, 1], []
    threads = [threading.Thread(target=lambda: items.sort(key=lambda item: item)),
               threading.Thread(target=lambda: seen.append(len(items)))]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
    assert seen == [2]
"""


def story_of_sorting(jostle, tmp_path, python):
    (tmp_path / "sorting.py").write_text(SORTING)
    options = ["--python", python, "--runs", 200, "--faults=schedule"]
    return jostle("run", *REPEATABLE, *options, "sorting.py:scenario", expect=1).stderr


def test_a_story_names_the_native_call_that_was_left_half_done(jostle, tmp_path):
    story = story_of_sorting(jostle, tmp_path, get_python("3.12"))
    assert re.search(r"is stopped \(inside \w*sort\w*\)", story), story


def test_a_story_names_python_code_where_the_interpreter_has_no_names(jostle, tmp_path, stripped_python):
    story = story_of_sorting(jostle, tmp_path, stripped_python)
    assert re.search(r"T1 +<lambda> +sorting.py:5 +is stopped", story), story
