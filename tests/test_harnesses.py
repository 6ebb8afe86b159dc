"""The libFuzzer harnesses, the C API for a user's own, and what ClusterFuzz makes of their reports."""

import json
import os
import random
import re
import struct
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

ORACLES = BUILD / "harnesses" / "harness-oracles"
# Harness, the kind that Jostle gives, the type that ClusterFuzz gives, and a function in its state.
REGRESSIONS = {
    "heap-race": ("allocator", "pool-overlap", "Pool-overlap", "replace_block"),
    "signal-unwind": ("signal-sampling", "segv", "UNKNOWN", "read_frame"),
    "finalized-handle": ("finalizer", "heap-use-after-free", "Heap-use-after-free", "array_tolist"),
    "recycled-operator": (
        "engine-callbacks",
        "pool-use-after-release",
        "Pool-use-after-release",
        "complete_operator",
    ),
    "deep-teardown": ("graph-teardown", "stack-overflow", "Stack-overflow", "node_release"),
}
NAMES = [row[0] for row in REGRESSIONS.values()] + ["gc-tracking"]
PARSE = """
import json, sys
from clusterfuzz.stacktraces import StackParser
crash = StackParser().parse(sys.stdin.read())
json.dump([crash.crash_type, crash.crash_state.splitlines()], sys.stdout)
"""


def script(*words):
    libraries = f'source "{ROOT}/scripts/lib/setup.sh"; source "{ROOT}/scripts/lib/harnesses.sh"; "$@"'
    subprocess.run(["bash", "-ec", libraries, "bash", *words], check=True)


@pytest.fixture(scope="module", autouse=True)
def built():
    twins = [f"{name}{twin}-address" for name in NAMES for twin in ("", "-fixed")]
    script("build_harnesses", "oracles", "python-function", *twins)


@pytest.fixture(scope="module")
def clusterfuzz():
    script("need_clusterfuzz_parser")

    def parse(output):
        environment = {**os.environ, "PYTHONPATH": str(BUILD / "clusterfuzz")}
        command = [sys.executable, "-c", PARSE]
        return json.loads(subprocess.check_output(command, input=output, text=True, env=environment))

    return parse


def choice(kind, thread=0, step=0, value=0):
    return struct.pack("<BBHIHH", kind, 0xFF, thread, step, value, 0)


@pytest.mark.parametrize("crash", REGRESSIONS)
def test_regression_input_fails_on_the_specimen_only(jostle, clusterfuzz, crash):
    name, kind, crash_type, function = REGRESSIONS[crash]
    if crash == "signal-unwind" and sys.version_info[:2] != (3, 11):
        pytest.skip("the input counts instructions from a step of CPython 3.11")
    replay = ("replay", ROOT / "corpus" / "regressions" / crash, "--harness", name, "--json")
    first, second = jostle(*replay, expect=1), jostle(*replay, expect=1)
    assert first.json["signature"].startswith(kind + " in ")
    parsed = clusterfuzz(first.stderr)
    assert parsed[0].split("\n")[0] == crash_type
    assert function in parsed[1]
    assert parsed == clusterfuzz(second.stderr)
    jostle(*replay, "--fixed", expect=0)


# Forty runs do not exhaust a race's window, so verify stops short of calling its fix safe.
@pytest.mark.parametrize(("crash", "verdict"), [("heap-race", "not-seen"), ("finalized-handle", "safe")])
def test_a_crash_file_becomes_an_ordinary_case(jostle, tmp_path, crash, verdict):
    name, kind, _, function = REGRESSIONS[crash]
    file = ROOT / "corpus" / "regressions" / crash
    (finding,) = jostle("fuzz", name, file, "--json", expect=1).json["findings"]
    case, folder = finding["case"], tmp_path / finding["case_folder"]
    assert (tmp_path / case).read_bytes() == file.read_bytes()
    assert json.loads((folder / "case.json").read_text())["signature"] == finding["signature"]
    assert (folder / "tape").stat().st_size <= file.stat().st_size
    jostle("shrink", case, expect=0)
    assert function in jostle("explain", case, expect=0).stdout
    assert kind in jostle("report", case, "--format", "sarif", expect=0).stdout
    assert jostle("verify", case, "--json", expect=1).json["verdict"] == "still-fails"
    twin = BUILD / "lib" / "jostle" / "harnesses" / f"{name}-fixed-address"
    assert (
        jostle("verify", case, "--target", twin, "--runs", 40, "--json", expect=0).json["verdict"] == verdict
    )


def test_a_harness_of_another_release_is_refused_as_a_driver():
    done = subprocess.run([ORACLES, "--serve=1"], capture_output=True, text=True)
    assert (done.returncode, "another release of Jostle" in done.stderr) == (2, True)


def test_a_python_harness_runs_under_libfuzzer(jostle, tmp_path):
    (tmp_path / "lock.py").write_text(
        "import jostle\ndef fuzz():\n    if jostle.integer(0, 20) == 7:\n"
        "        assert jostle.integer(0, 20) != 3\n"
    )
    options = ("--engine", "libfuzzer", "--python", sys.executable, "--faults", "schedule", "--seed", 1)
    done = jostle("fuzz", "lock.py:fuzz", *options, "--runs", 20000, "--json", expect=1)
    (finding,) = done.json["findings"]
    assert "INFO: Seed: 1" in done.stderr
    assert "lock.py:4" in jostle("replay", finding["case"], expect=1).stdout
    jostle("replay", finding["case"], "--harness", "lock.py:fuzz", "--python", sys.executable, expect=1)
    assert "has no function other" in jostle("fuzz", "lock.py:other", *options, expect=2).stderr


def test_finds_a_specimen_from_an_empty_corpus(jostle):
    done = jostle("fuzz", "allocator", "--seed", 1, "--runs", 100000, "--json", expect=1)
    (finding,) = done.json["findings"]
    assert finding["replays"] == {"failed": 10, "tried": 10}
    assert f"jostle replay {finding['case']} --harness allocator" in done.stderr


@pytest.mark.parametrize("name", NAMES)
def test_twin_is_clean_on_its_seeds_and_on_any_bytes(jostle, tmp_path, name):
    odd = tmp_path / "odd"
    odd.mkdir()
    generator = random.Random(1)
    for size in (0, 1, 13, 100, 1000, 1 << 20):
        (odd / str(size)).write_bytes(generator.randbytes(size))
    seeds = ROOT / "corpus" / name
    done = jostle("fuzz", name, "--fixed", "--seed", 1, "--runs", 300, "--json", seeds, odd, expect=0)
    assert done.json["runs"] >= 300


def test_a_handler_in_focus_brings_no_fault_to_the_code_that_it_interrupts(jostle, tmp_path):
    alloc, signal, on_second_thread = 4, 6, b"\x80\x06\x01".ljust(12, b"\0")
    for step in range(1, 25):
        tape = choice(signal, 1, 1) + choice(alloc, 1, step, value=1) + on_second_thread
        (tmp_path / str(step)).write_bytes(tape)
    jostle("fuzz", "signal-sampling", "--fixed", "--seed", 1, "--runs", 30, tmp_path, expect=0)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("allocator", "cpython"),
        ("allocator", "libc.so.6"),
        ("gc-tracking", "cpython"),
        ("finalizer", "cpython"),
    ],
)
def test_other_targets(jostle, name, target):
    faults = "--faults=schedule,gc,finalizer,stack"
    assert (
        jostle(
            "fuzz", name, f"--target={target}", faults, "--seed", 1, "--runs", 200, "--json", expect=0
        ).json["runs"]
        >= 200
    )


@pytest.mark.parametrize(
    ("case", "crash_type", "function"),
    [
        ("deadlock", "Deadlock", "lock_both"),
        ("lost_update", "Check-failed", "lost_update"),
        ("pool_overlap", "Pool-overlap", "pool_overlap"),
        ("pool_double_release", "Pool-double-release", "pool_double_release"),
        ("callback_fired_twice", "Callback-fired-twice", "callback_fired_twice"),
        ("callback_never_fired", "Callback-never-fired", "callback_never_fired"),
        ("signal_unsafe_call", "Signal-unsafe-call", "on_signal"),
        ("no_thread_state", "No-thread-state", "no_thread_state"),
        ("gc_freed_while_tracked", "Gc-freed-while-tracked", None),
        ("exception", "Exception", "divide"),
        ("fatal_error", "Abrt", "give_up"),
    ],
)
def test_clusterfuzz_parses_each_oracle(tmp_path, clusterfuzz, case, crash_type, function):
    command = [ORACLES, f"--case={case}", "-seed=1", "-runs=20000", "-exact_artifact_path=crash"]
    found = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    again = subprocess.run([*command[:2], "-runs=100", "crash"], cwd=tmp_path, capture_output=True, text=True)
    assert (found.returncode, again.returncode) == (77, 77), found.stderr
    assert '.py", line' not in found.stderr
    parsed = clusterfuzz(found.stderr)
    assert parsed[0] == crash_type
    assert function in parsed[1] if function else parsed[1]
    assert parsed == clusterfuzz(again.stderr)


def test_a_note_is_no_finding_and_the_search_goes_on(jostle, tmp_path):
    done = jostle(
        "fuzz", ORACLES, "--case=abort_without_memory", "--seed", 1, "--runs", 60, "--json", expect=0
    )
    assert "note: a run called abort() after a failed allocation" in done.stderr
    assert done.json["runs"] >= 60
    (tmp_path / "tape").write_bytes(choice(kind=4))
    done = jostle("replay", "tape", "--harness", ORACLES, "--", "--case=abort_without_memory", expect=0)
    assert "note: a run called abort()" in done.stderr


def test_draws_stay_in_range(jostle):
    jostle("fuzz", ORACLES, "--case=draws", "--seed", 1, "--runs", 500, expect=0)


def test_python_function_draws_from_the_tape(jostle, tmp_path):
    (tmp_path / "workload.py").write_text(
        "import _jostle\ndef scenario():\n    assert _jostle.draw() < 200\n"
    )
    harness = BUILD / "harnesses" / "harness-python-function"
    done = jostle("fuzz", harness, "--seed", 1, "--runs", 5000, "--json", env={"PYTHONPATH": "."}, expect=1)
    assert "scenario" in done.json["findings"][0]["signature"]


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["fuzz"], "takes a harness"),
        (["fuzz", "nothing"], "is no harness"),
        (["fuzz", "/bin/true"], "did not start as a libFuzzer harness"),
        (["fuzz", "allocator", "--sanitizer", "memory"], "address or thread"),
        (["fuzz", "allocator", "missing"], "not a folder of seeds"),
        (["fuzz", "allocator", "--faults=rain"], "--faults takes"),
        (["fuzz", "a.py:f", "--engine", "afl"], "--engine takes"),
        (["fuzz", "a.py", "--engine", "libfuzzer"], "name one: FILE.py:FUNCTION"),
        (["fuzz", "--module", "zlib", "--engine=libfuzzer"], "leave out --engine"),
        (["fuzz", "allocator", "--colour=red"], "has no option --colour=red"),
        (["fuzz", "allocator", "--target=libm.so.6"], "does not define malloc"),
        (["fuzz", ORACLES, "--case=draws", "--import=absent"], "No module named 'absent'"),
        (["replay", "missing", "--harness", "allocator"], "not a file that can be read"),
        (["ossfuzz", "a.py:f"], "takes --jostle URL"),
        (["ossfuzz", "--jostle", "url", "a.py:f"], "no pyproject.toml"),
    ],
)
def test_bad_input(jostle, words, problem):
    assert problem in jostle(*words, expect=2).stderr


def test_the_manuals_harness_builds_and_finds_its_bug(jostle, tmp_path):
    page = (ROOT / "docs" / "harnesses.md").read_text()
    source, rules = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("c", "cmake"))
    (tmp_path / "counter.c").write_text(source)
    functions = f'include("{ROOT}/cmake/JostleFunctions.cmake")'
    (tmp_path / "CMakeLists.txt").write_text(rules.replace("find_package(Jostle REQUIRED)", functions))
    environment = {**os.environ, "JOSTLE_BUILD": str(BUILD), "CC": "clang"}
    for command in (["cmake", "-G", "Ninja", "-B", "build"], ["ninja", "-C", "build"]):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, stdout=subprocess.DEVNULL)
    done = jostle("fuzz", "build/counter", "--seed", 1, "--runs", 20000, "--json", expect=1)
    assert done.json["findings"][0]["kind"] == "check-failed"


def test_the_library_keeps_its_private_names_to_itself():
    library = BUILD / "lib" / "jostle" / "libjostle-harness.a"
    names = subprocess.check_output(["nm", "--extern-only", "--defined-only", library], text=True).split()
    assert "jostle_choose" in names
    assert not {"runtime", "scheduler", "progress", "say", "tape_decode", "gil", "py"} & set(names)
