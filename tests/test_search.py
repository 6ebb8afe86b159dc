"""The search finds each classic pattern and each specimen in few runs, and nothing in their twins."""

import json
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT
from test_specimens import PATTERNS

REPEATABLE = ["--json", "--seed", "1", "--jobs", "1"]
DEEP_PATTERNS = {
    "stale-length": 30,
    "peterson": 400,
    "shared-stack": 400,
    "lossy-counter": 600,
    "double-collect": 400,
}
SPECIMENS = {
    "heap-race": ("already tracked", "schedule"),
    "signal-unwind": ("invalid access", "signal"),
    "finalized-handle": ("freed", "finalizer"),
    "recycled-operator": ("free", "schedule"),
    "deep-teardown": ("ran out of stack", "stack"),
}


def search(jostle, pattern, threads, *options, expect):
    program = BUILD / "patterns" / pattern
    return jostle(
        "run", *REPEATABLE, "--faults", "schedule", *options, "--", program, threads, expect=expect
    ).json


def reproduce(tmp_path, *args):
    command = [ROOT / "scripts" / "reproduce", *args, *REPEATABLE, "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("threads", [2, 100])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_pattern_is_found_and_shrunk(jostle, tmp_path, pattern, threads):
    (finding,) = search(jostle, pattern, threads, "--runs", 100, expect=1)["findings"]
    assert finding["kind"] == ("deadlock" if pattern in ("lost-wakeup", "lock-order") else "assertion")
    assert finding["faults"] == ["schedule"]
    assert finding["replays"] == {"failed": 10, "tried": 10}
    assert len(json.loads((tmp_path / finding["case"] / "case.json").read_text())["choices"]) <= 3


@pytest.mark.parametrize("pattern", PATTERNS)
def test_pattern_twin_is_clean(jostle, pattern):
    assert search(jostle, pattern + "-fixed", 3, "--runs", 200, expect=0)["runs"] == 200


@pytest.mark.parametrize(("pattern", "runs"), DEEP_PATTERNS.items())
def test_deep_pattern_is_found_and_its_twin_is_clean(jostle, pattern, runs):
    (finding,) = search(jostle, f"deep/{pattern}", 2, "--runs", runs, expect=1)["findings"]
    assert (finding["kind"], finding["replays"]) == ("assertion", {"failed": 10, "tried": 10})
    assert search(jostle, f"deep/{pattern}-fixed", 2, "--runs", 200, expect=0)["runs"] == 200


@pytest.mark.parametrize("strategy", ["pairs", "uniform", "reads-from"])
def test_regions_under_one_lock_are_interleaved(jostle, strategy):
    result = search(
        jostle, "deep/stale-length", 2, "--runs", 15, "--strategies", f"trace,{strategy}", expect=1
    )
    assert result["findings"][0]["strategy"] == strategy


@pytest.mark.parametrize("strategies", ["pct", "walk", "points", "pos", "uniform", "mix"])
def test_each_strategy_finds_a_lock_order_bug_alone(jostle, strategies):
    (finding,) = search(jostle, "lock-order", 2, "--runs", 500, "--strategies", strategies, expect=1)[
        "findings"
    ]
    assert finding["strategy"] == strategies


def test_unknown_strategy_lists_the_known(jostle):
    result = jostle("run", "--strategies", "pct,luck", "--", "true", expect=2)
    assert "unknown strategy in 'pct,luck'; choose from trace, conflicts" in result.stderr


def test_shards_split_one_search(jostle):
    options = ["--strategies", "trace,conflicts,points", "--runs", 100000]
    whole = search(jostle, "atomicity-violation-fixed", 2, *options, expect=0)
    parts = [
        search(jostle, "atomicity-violation-fixed", 2, *options, "--shard", f"{i}/2", expect=0)
        for i in (1, 2)
    ]
    assert whole["exhausted"]
    assert all(part["exhausted"] and part["runs"] < whole["runs"] for part in parts)


@pytest.mark.parametrize("name", SPECIMENS)
def test_specimen_is_found_with_no_lever_named(tmp_path, name):
    words, lever = SPECIMENS[name]
    finding = reproduce(tmp_path, name, "--runs", "3000")["findings"][-1]
    assert words in finding["message"]
    assert lever in finding["faults"]
    assert finding["blame"]["owner"] == "target"
    assert finding["replays"] == {"failed": 10, "tried": 10}
    assert json.loads((Path(finding["case"]) / "case.json").read_text())["story"]


@pytest.mark.parametrize("name", SPECIMENS)
def test_specimen_twin_is_clean(tmp_path, name):
    result = reproduce(tmp_path, name, "--fixed", "--runs", "150")
    assert (result["findings"], result["runs"]) == ([], 150)
