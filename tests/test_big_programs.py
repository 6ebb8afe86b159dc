"""Programs that are long, that start background threads, or that run commands."""

import json

from conftest import ROOT

BIG = ROOT / "tests" / "workloads" / "big.py"
COMMON = ("--json", "--seed", 1, "--jobs", 1, "--faults", "schedule")


def test_a_background_thread_that_starts_late_meets_what_the_function_left(jostle):
    options = (*COMMON, "--strategies", "starts", "--runs", 4, f"{BIG}:close_under_a_poller")
    (finding,) = jostle("run", *options, expect=1).json["findings"]
    assert finding["signature"].startswith("KeyError in poll")
    assert jostle("run", "--env", "FIXED=1", *options, expect=0).json["runs"] > 1


def test_a_quick_command_does_not_change_the_course(jostle):
    (finding,) = jostle("run", *COMMON, "--runs", 1, f"{BIG}:run_a_command", expect=1).json["findings"]
    assert jostle("replay", finding["case"], "--times", 10, "--json", expect=1).json["same_course"] == 10


def test_the_gil_is_not_offered_to_a_thread_that_cannot_run(jostle, tmp_path):
    (finding,) = jostle("run", *COMMON, "--runs", 1, f"{BIG}:work_beside_a_waiter", expect=1).json["findings"]
    # It is a hundred times the first run's points, which would be two for each round of the loop.
    assert json.loads((tmp_path / finding["case"] / "case.json").read_text())["target"]["step_limit"] < 20e6


def test_a_trace_is_cut_off_at_its_share_of_the_time(jostle):
    options = ("--strategies", "trace", "--env", "BLOCKS=120", "--time", 8)
    result = jostle("run", *COMMON, *options, f"{BIG}:compress_on_two_threads").json
    assert "trace-time" in [loss["limit"] for loss in result["tested"]["losses"]]


def test_a_night_ends_a_trace_that_outlasts_it(jostle, tmp_path):
    (tmp_path / "jostle.yaml").write_text(
        "time: 2\nfaults: schedule\ntargets:\n"
        f"  - name: slow\n    run: {BIG}:compress_on_two_threads\n    env:\n      BLOCKS: 120\n"
    )
    assert "did not end in time" in jostle("nightly", "--jobs", 1, "--json").stdout


def test_a_larger_stack_is_tried_only_after_an_overflow(jostle):
    options = ("--faults", "stack", "--strategies", "stack", "--runs", 20)
    result = jostle("run", "--json", "--jobs", 1, *options, f"{BIG}:compress_on_two_threads", expect=0).json
    assert result["runs"] == 1 + 3 * 2  # The plain run, and each thread with and without guard pages.
