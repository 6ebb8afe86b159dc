"""Findings are repeatable, and cases replay wherever they are put."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

STUCK = BUILD / "programs" / "stuck"
RACY = ROOT / "tests" / "workloads" / "racy.py"


def find(jostle, *arguments, **options):
    common = ["--runs", 2000, "--seed", 1, "--jobs", 1, "--faults", "schedule", "--json"]
    result = jostle("run", *common, "--python", sys.executable, *arguments, expect=1, **options)
    return result.json["findings"][0]


def test_the_same_seed_and_one_job_give_the_same_findings(jostle, tmp_path):
    first, second = (find(jostle, "--out", out, f"{RACY}:lost_update") for out in ("a", "b"))
    assert (first["signature"], first["first_run"]) == (second["signature"], second["first_run"])
    for name in ("tape", "original.tape"):
        assert (tmp_path / first["case"] / name).read_bytes() == (
            tmp_path / second["case"] / name
        ).read_bytes()


def test_a_moved_case_replays_from_another_folder(jostle, tmp_path):
    finding = find(jostle, f"{RACY}:lost_update")
    moved = shutil.move(tmp_path / finding["case"], tmp_path / "élsewhere now")
    result = jostle("replay", moved, "--times", 3, "--json", cwd="/", expect=1)
    assert result.json["replays"] == {"failed": 3, "tried": 3}
    assert result.json["signature"] == finding["signature"] and not result.json["left_tape"]
    assert result.stderr.startswith(f"runs    {sys.executable} {RACY}:lost_update\n")


def test_replay_says_when_the_binary_differs_and_the_run_leaves_its_tape(jostle, tmp_path):
    program = shutil.copy(STUCK, tmp_path / "program")
    case = find(jostle, "--", program, "crash_after_a_lost_update")["case"]
    same = jostle("replay", case, expect=1)
    assert "note" not in same.stdout + same.stderr
    shutil.copy(shutil.which("true"), program)
    other = jostle("replay", case, expect=2)
    assert f"{program} is not the binary that the case was found with" in other.stderr
    assert "stale" in other.stdout


@pytest.mark.parametrize(
    ("scenario", "stop", "frame"),
    [
        ("crash_after_a_lost_update", "SIGABRT", "crash_after_a_lost_update"),
        ("crash_after_a_preemption", "SIGABRT", "crash_after_a_preemption"),
        ("deadlock", "SIGTRAP", "lock_crosswise"),
    ],
)
def test_gdb_stops_at_the_failure(jostle, tmp_path, scenario, stop, frame):
    case = find(jostle, "--", STUCK, scenario)["case"]
    result = jostle("replay", case, "--gdb", input="thread apply all bt\nkill\nquit\n", expect=1)
    assert f"received signal {stop}" in result.stdout
    assert f"{frame} (" in result.stdout.partition("(gdb)")[2]


def test_gdb_stops_at_a_python_failure(jostle):
    case = find(jostle, f"{RACY}:lost_update")["case"]
    result = jostle("replay", case, "--gdb", input="bt\nkill\nquit\n", expect=1)
    assert "AssertionError" in result.stderr and "failure_here" in result.stdout


def test_a_case_stores_only_the_variables_that_shape_the_run(jostle, tmp_path):
    env = {"SOME_TOKEN": "not-for-the-case", "PYTHONPATH": "/shaping/path"}
    python = tmp_path / find(jostle, "--env", "ASKED=for", f"{RACY}:lost_update", env=env)["case"]
    native = tmp_path / find(jostle, "--", STUCK, "crash_after_a_lost_update", env=env)["case"]
    for_python, for_native = (
        json.loads((c / "case.json").read_text())["target"]["env"] for c in (python, native)
    )
    assert {"ASKED=for", "PYTHONPATH=/shaping/path"} <= set(for_python)
    assert "PYTHONPATH=/shaping/path" not in for_native
    for file in (tmp_path / "jostle-out").rglob("*"):
        assert file.is_dir() or b"not-for-the-case" not in file.read_bytes()


def test_opening_a_case_runs_nothing(jostle, tmp_path):
    case = tmp_path / find(jostle, "--", STUCK, "deadlock")["case"]
    description = json.loads((case / "case.json").read_text())
    description["target"].update(path=shutil.which("touch"), args=[str(tmp_path / "ran")])
    (case / "case.json").write_text(json.dumps(description))
    jostle("explain", case, expect=0)
    jostle("report", "jostle-out", "--format", "html", "-o", "page.html")
    assert (tmp_path / "page.html").exists() and not (tmp_path / "ran").exists()
    jostle("replay", case, expect=0)
    assert (tmp_path / "ran").exists()


def test_a_virtual_environment_is_honoured(jostle, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = (tmp_path / "env").glob("lib/python*/site-packages")
    (packages / "only_here.py").write_text("")
    (tmp_path / "uses.py").write_text("import only_here, sys\nassert sys.prefix.endswith('/env')\n")
    activated = {"PATH": f"{tmp_path}/env/bin:{os.environ['PATH']}"}
    jostle("run", "--runs", 1, "--jobs", 1, "uses.py", env=activated, expect=0)
    jostle("run", "--runs", 1, "--jobs", 1, "--python", "env/bin/python", "uses.py", expect=0)
    outside = jostle("run", "--runs", 1, "--jobs", 1, "--python", sys.executable, "uses.py", expect=2)
    assert "No module named 'only_here'" in outside.stderr
