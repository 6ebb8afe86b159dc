"""Races between two instructions of a stock binary, whatever else the binary does."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD

AWKWARD = BUILD / "tests" / "preemption" / "awkward"
BURIED = AWKWARD.with_name("buried")
SEARCH = ["run", "--json", "--seed", 1, "--jobs", 1, "--faults", "schedule"]
OBSTACLES = ["none", "instructions", "generated", "unloaded", "handlers", "long"]


def only_finding(result):
    (finding,) = result.json["findings"]
    assert finding["replays"] == {"failed": 10, "tried": 10}
    return json.loads((Path(finding["case"]) / "case.json").read_text())


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_lost_update_is_found_at_an_instruction(jostle, tmp_path, obstacle):
    case = only_finding(jostle(*SEARCH, "--out", tmp_path, "--runs", 100, "--", AWKWARD, obstacle, expect=1))
    assert "counter == 2" in case["message"]
    assert case["choices"][-1]["at_instruction"]
    assert case["choices"][-1]["native"][0]["function"] == "work"


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_atomic_twin_is_clean(jostle, obstacle):
    runs = 8 if obstacle == "long" else 80
    assert jostle(*SEARCH, "--runs", runs, "--", AWKWARD, obstacle, "fixed", expect=0).json["runs"] > 3


@pytest.mark.parametrize(("way", "kind"), [("locked", "assertion"), ("checked", "segv")])
def test_a_buried_race_is_among_the_first_leads(jostle, tmp_path, way, kind):
    search = [*SEARCH, "--out", tmp_path, "--strategies", "trace,conflicts"]
    assert only_finding(jostle(*search, "--runs", 8, "--", BURIED, way, expect=1))["kind"] == kind
    jostle(*search, "--runs", 60, "--", BURIED, way, "fixed", expect=0)


def test_stripped_binary_is_preempted_and_told_by_offset(jostle, tmp_path):
    stripped = shutil.copy(AWKWARD, tmp_path / "stripped")
    subprocess.run(["strip", stripped], check=True)
    result = jostle(*SEARCH, "--out", tmp_path, "--runs", 100, "--", stripped, "none", expect=1)
    assert only_finding(result)["signature"] == "assertion in stripped"
    assert "stripped+0x" in result.stderr


def limits_met(jostle, obstacle, runs):
    result = jostle(*SEARCH, "--runs", runs, "--", AWKWARD, obstacle, "fixed", expect=0)
    return [loss["limit"] for loss in result.json["tested"]["losses"]]


def test_generated_code_is_a_warning(jostle):
    assert "generated-code" in limits_met(jostle, "generated", 10)


def test_unwritable_code_is_a_warning_and_no_finding(jostle):
    if subprocess.run([AWKWARD, "unwritable", "fixed"]).returncode == 77:
        pytest.skip("this kernel cannot forbid writable code")
    assert "unwritable-code" in limits_met(jostle, "unwritable", 30)


def test_places_of_one_build_never_land_in_another(jostle, tmp_path):
    program = shutil.copy(AWKWARD, tmp_path / "program")
    case = jostle(*SEARCH, "--runs", 100, "--", program, "none", expect=1).json["findings"][0]["case"]
    shutil.copy(BUILD / "patterns" / "aba-fixed", program)
    description = tmp_path / case / "case.json"
    description.write_text(description.read_text().replace('"none"\n', '"2"\n', 1))
    result = jostle("replay", "--json", case, expect=0)
    assert result.json["left_tape"]
    assert "is not the binary that the case was found with" in result.stderr
