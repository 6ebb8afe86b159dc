"""Runs that start in mid-run: they skip the work before their first choice, and nothing else changes."""

import pytest
from conftest import ROOT

LATE = ROOT / "tests" / "workloads" / "late.py"


@pytest.fixture
def search(jostle, tmp_path):
    """Returns the campaign's JSON, and how often the early work was done."""

    def run(function, *options, expect):
        tally = tmp_path / "tally"
        tally.write_text("")
        common = ("--json", "--seed", 1, "--jobs", 1, "--faults", "schedule", "--strategies", "points")
        result = jostle(
            "run", *common, "--env", f"TALLY={tally}", *options, f"{LATE}:{function}", expect=expect
        )
        return result.json, len(tally.read_text())

    return run


def losses(campaign):
    return {loss["limit"] for loss in campaign["tested"]["losses"]}


def test_early_work_is_not_repeated(search, python):
    campaign, worked = search("correct", "--python", python, "--runs", 60, expect=0)
    assert campaign["runs"] == 60
    assert worked < 12  # Runs with guard pages start from the beginning.


@pytest.mark.parametrize("function", ["racy", "racy_on_another_thread"])
def test_a_late_race_is_found_and_replays_from_the_start(search, function):
    campaign, worked = search(function, "--runs", 400, expect=1)
    (finding,) = campaign["findings"]
    assert "an update was lost" in finding["message"]
    assert finding["replays"] == {"failed": 10, "tried": 10}
    assert worked >= 10


def test_the_search_is_the_same_without_checkpoints(search, tmp_path):
    # An interpreter may list the working folder as it starts, so both must find the same entries there.
    for name in ("with", "without", "jostle-out"):
        (tmp_path / name).mkdir()
    (quick, _), (slow, worked) = (
        search("correct", "--runs", 20, "--corpus", name, *option, expect=0)
        for name, option in (("with", ()), ("without", ("--no-checkpoints",)))
    )
    assert worked == slow["runs"] == quick["runs"]
    kept = [sorted(path.name for path in (tmp_path / name).iterdir()) for name in ("with", "without")]
    assert kept[0] and kept[0] == kept[1]


def test_a_checkpoint_outlives_the_thread_that_made_it(search):
    campaign, _ = search("works_on_a_stack_that_is_then_unmapped", "--runs", 30, expect=0)
    assert "spoiled-checkpoints" not in losses(campaign)


def test_an_open_file_is_put_back_for_each_run(search):
    campaign, worked = search("reads_an_open_file", "--runs", 30, expect=0)
    assert worked < 10 and "spoiled-checkpoints" not in losses(campaign)


@pytest.mark.parametrize(
    "function, limit", [("removes_its_folder", "spoiled-checkpoints"), ("keeps_a_socket", "uncopied-state")]
)
def test_what_copies_cannot_share_costs_time_and_is_told(search, function, limit):
    campaign, worked = search(function, "--runs", 8, expect=0)
    assert limit in losses(campaign)
    assert worked == campaign["runs"] == 8
