"""Real bugs in released interpreters and packages, from targets/cases: one or more for each lever."""

import json

import pytest
from conftest import ROOT, get_python

CASES = [
    "bytesio-write",
    "dict-lookup-insert",
    "exception-args",
    "frame-teardown-sampler",
    "contextvar-set-gc",
    "print-stdout-signal",
    "exception-chain-stack",
    "greenlet-daemon-shutdown",
    "simplejson-constant-oom",
    "tkinter-dealloc-thread",
]
MOST_RUNS_TO_FIND, CLEAN_RUNS = 1000, 100


def search(jostle, name, side, runs, expect, more=()):
    folder = ROOT / "targets" / "cases" / name
    about = json.loads((folder / "about.json").read_text())
    options = ["--python", get_python(*about[side]), "--faults", about["lever"], "--runs", runs]
    options += ["--seed", 1, "--jobs", 1, "--json", *more]
    return jostle("run", *options, f"{folder}/workload.py:scenario", expect=expect).json


@pytest.mark.parametrize("name", CASES)
def test_bug_is_found_and_replays(jostle, name):
    (finding,) = search(jostle, name, "buggy", MOST_RUNS_TO_FIND, expect=1)["findings"]
    replayed = jostle("replay", "--times", 3, "--json", finding["case"], expect=1).json
    assert replayed["replays"] == {"failed": 3, "tried": 3}


@pytest.mark.parametrize("name", CASES)
def test_fixed_release_is_clean(jostle, name):
    result = search(jostle, name, "fixed", CLEAN_RUNS, expect=0)
    assert result["findings"] == []
    assert result["runs"] == CLEAN_RUNS or result["tested"]["leads"]["left"] == 0


# Nothing shows who unmapped LMDB's file, so a crash on that memory can stay apart.
@pytest.mark.parametrize(("name", "runs", "most"), [("exception-args", 200, 1), ("lmdb-close-reader", 30, 2)])
def test_the_forms_of_one_bug_are_one_finding(jostle, name, runs, most):
    findings = search(jostle, name, "buggy", runs, expect=1, more=["--keep-going"])["findings"]
    assert len(findings) <= most and any(finding["forms"] for finding in findings)
