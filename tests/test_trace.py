"""No race hides behind a long run, a large access, a crowd of threads or the way that a run ends."""

import pytest
from conftest import BUILD, ROOT

HIDDEN = BUILD / "tests" / "preemption" / "hidden"
CROWDED = ROOT / "tests" / "workloads" / "crowded.py"
SEARCH = ["run", "--json", "--seed", 1, "--jobs", 1, "--faults", "schedule", "--no-shrink"]
TRACES_ONLY = ["--strategies", "trace,conflicts"]
PLACES = [
    "exit",
    "raw-exit",
    "other-locks",
    "read-lock",
    "semaphore",
    "long-range",
    "long-loop",
    "libc",
    "many-points",
    "windows",
    "last-round",
]


def only_finding(result):
    (finding,) = result.json["findings"]
    assert finding["replays"] == {"failed": 10, "tried": 10}
    return finding


def losses(result):
    return {loss["limit"] for loss in result.json["tested"]["losses"]}


@pytest.mark.parametrize("place", PLACES)
def test_a_trace_leads_straight_to_the_race(jostle, place):
    only_finding(jostle(*SEARCH, *TRACES_ONLY, "--runs", 12, "--", HIDDEN, place, expect=1))


@pytest.mark.parametrize("place", PLACES)
def test_twin_is_clean(jostle, place):
    assert jostle(*SEARCH, "--runs", 12, "--", HIDDEN, place, "fixed", expect=0).json["runs"] == 12


def test_late_points_of_a_long_run_are_offered(jostle):
    only_finding(
        jostle(*SEARCH, "--strategies", "points", "--runs", 20, "--", HIDDEN, "last-round", expect=1)
    )


@pytest.mark.parametrize(
    ("place", "limit"), [("many-points", "untraced-steps"), ("windows", "kept-accesses")]
)
def test_what_a_trace_leaves_out_is_counted(jostle, place, limit):
    assert limit in losses(jostle(*SEARCH, *TRACES_ONLY, "--runs", 2, "--", HIDDEN, place, "fixed", expect=0))


def test_a_long_computation_runs_on_untraced(jostle):
    result = jostle(*SEARCH, "--runs", 40, f"{CROWDED}:beside_a_kernel", expect=1)
    assert "an update was lost" in only_finding(result)["message"]
    assert "spanned-accesses" in losses(result)
    assert "traced-accesses" not in losses(result)


def test_the_places_that_few_threads_reach_come_first(jostle, python):
    options = ["--python", python, "--env", "THREADS=60", "--runs", 30]
    result = jostle(*SEARCH, *options, f"{CROWDED}:only_the_last_two_race", expect=1)
    assert "an update was lost" in only_finding(result)["message"]
