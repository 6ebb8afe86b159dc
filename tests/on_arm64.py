"""What scripts/check-arm64 runs in the emulated machine. That is slow and has no compiler, so the
searches are short, and all that they need has been cross-built."""

import subprocess

import pytest
from conftest import BUILD, ROOT
from test_preemption import AWKWARD, SEARCH, only_finding
from test_specimens import PATTERNS

ATOMICS = AWKWARD.with_name("atomics_aarch64")
HIDDEN = AWKWARD.with_name("hidden")
TRACES_ONLY = ["--strategies", "trace,conflicts"]
HEAP_RACE = [*SEARCH, "--focus", "sampling_heap", f"{ROOT}/targets/heap_race/workload.py:scenario"]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_pattern_is_found_and_replays(jostle, tmp_path, pattern):
    program = BUILD / "patterns" / pattern
    result = jostle(*SEARCH, "--out", tmp_path, "--runs", 100, "--", program, expect=1)
    kind = "deadlock" if pattern in ("lost-wakeup", "lock-order") else "assertion"
    assert only_finding(result)["kind"] == kind
    jostle("replay", result.json["findings"][0]["case"], expect=1)
    assert jostle(*SEARCH, "--runs", 30, "--", f"{program}-fixed", expect=0).json["runs"] == 30


def test_the_heap_race_is_found_and_replays(jostle, tmp_path):
    specimens = BUILD / "specimens"
    options = ["--out", tmp_path, "--runs", 300, "--until", "already tracked"]
    result = jostle(*HEAP_RACE, *options, env={"PYTHONPATH": str(specimens / "BUGGY")}, expect=1)
    finding = result.json["findings"][-1]
    assert "already tracked" in finding["message"]
    assert finding["replays"] == {"failed": 10, "tried": 10}
    assert "already tracked" in jostle("replay", finding["case"], expect=1).stdout
    jostle(*HEAP_RACE, "--runs", 20, env={"PYTHONPATH": str(specimens / "FIXED")}, expect=0)


@pytest.mark.parametrize("form", ["loop", "rotated", "scattered", "pair", "outline", "lse", "sve"])
def test_a_thread_is_stopped_just_before_an_atomic(jostle, tmp_path, form):
    if subprocess.run([ATOMICS, form, "fixed"]).returncode == 77:
        pytest.skip("this processor lacks the instructions")
    search = [*SEARCH, *TRACES_ONLY, "--out", tmp_path, "--runs", 12, "--", ATOMICS, form]
    case = only_finding(jostle(*search, expect=1))
    assert "stock[0] == 0" in case["message"]
    assert case["choices"][-1]["native"][0]["function"] == ("loop" if form == "sve" else form)
    twin = jostle(*search, "fixed", expect=0).json
    (note,) = twin["notes"]
    assert twin["tested"]["unavailable"] == [note] and "Store buffers" in note


@pytest.mark.parametrize("obstacle", ["instructions", "generated", "unloaded", "handlers"])
def test_awkward_code_runs_from_the_cache(jostle, tmp_path, obstacle):
    search = [*SEARCH, *TRACES_ONLY, "--out", tmp_path, "--runs", 40, "--", AWKWARD, obstacle]
    assert "counter == 2" in only_finding(jostle(*search, expect=1))["message"]


@pytest.mark.parametrize("place", ["libc", "long-range", "long-loop"])
def test_a_trace_leads_straight_to_the_race(jostle, tmp_path, place):
    only_finding(
        jostle(*SEARCH, *TRACES_ONLY, "--out", tmp_path, "--runs", 12, "--", HIDDEN, place, expect=1)
    )


def test_threads_from_the_import_are_in_every_run(jostle):
    result = jostle(*SEARCH, "--runs", 5, f"{ROOT}/tests/workloads/pool_at_import.py:use", expect=0)
    assert (result.json["runs"], result.json["tested"]["losses"]) == (5, [])


def test_a_pointer_from_freed_memory_is_known_as_one(jostle, tmp_path):
    (tmp_path / "stale.py").write_text(
        "import ctypes\n"
        "def scenario():\n"
        "    libc = ctypes.CDLL(None)\n"
        "    libc.malloc.restype = ctypes.POINTER(ctypes.POINTER(ctypes.c_long))\n"
        "    block = libc.malloc(16)\n"
        "    libc.free(block)\n"
        "    return block[0][0]\n"
    )
    result = jostle("run", "--json", "--runs", 1, "--out", tmp_path, "stale.py:scenario", expect=1)
    assert "read from freed memory" in result.json["findings"][0]["message"]
