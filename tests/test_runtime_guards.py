"""What keeps Jostle's own faults, and a target's wild writes, from passing for something else."""

import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, output_of

MEDDLING = ROOT / "tests" / "workloads" / "meddling.py"
QUICKLY = ("--jobs", 1, "--seed", 1, "--faults", "schedule")


def test_a_failed_assertion_is_an_error_and_no_finding(jostle, tmp_path):
    symbols = output_of("nm", BUILD / "lib" / "jostle" / "libjostle-runtime.so").splitlines()
    offset = next(line.split()[0] for line in symbols if line.endswith(" runtime_leave"))
    target = f"{MEDDLING}:unbalance_the_runtime"
    result = jostle("run", *QUICKLY, "--runs", 3, target, env={"RUNTIME_LEAVE": offset}, expect=2)
    assert "internal error in Jostle" in result.stderr and "runtime_leave" in result.stderr
    assert not list(tmp_path.rglob("case.json"))


def test_a_late_run_is_ended_whatever_id_it_leaves_in_shared_memory(jostle):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        target, env = f"{MEDDLING}:plant_an_id_and_hang", {"BYSTANDER": str(bystander.pid)}
        result = jostle("run", *QUICKLY, "--runs", 1, "--run-timeout", 0.5, "--no-shrink", target, env=env)
        assert "did not end in 0.5 s" in result.stdout + result.stderr
        assert bystander.poll() is None


def test_private_layouts_are_left_alone_on_a_newer_python(jostle, tmp_path, free_threaded_python):
    ask = "import platform, sys; print(platform.python_version(), sys.base_prefix)"
    version, home = output_of(free_threaded_python, "-c", ask).split(None, 1)
    newer = tmp_path / "python"
    program = Path(free_threaded_python).read_bytes()
    newer.write_bytes(program.replace(f"{version}\0".encode(), f"3.99{version[4:]}\0".encode()))
    newer.chmod(0o755)
    (tmp_path / "lists.py").write_text("def scenario():\n    return [[] for _ in range(9)]\n")
    options = (
        "--python",
        newer,
        "--env",
        f"PYTHONHOME={home}",
        "--runs",
        5,
        "--jobs",
        1,
        "lists.py:scenario",
    )
    assert "the gc lever cannot work here" in jostle("run", "--faults", "gc", *options, expect=2).stderr
    assert jostle("run", "--json", "--faults", "alloc", *options, expect=0).json["runs"] == 5


@pytest.mark.parametrize(
    "includes, status",
    [
        ({"a/x.c": "b/y.h", "b/y.c": "c/z.h"}, 0),
        ({"a/x.c": "b/y.h", "b/y.c": "a/x.h"}, 1),
        ({"a/x.c": "b/y.h", "b/y.c": "c/z.h", "c/z.c": "a/x.h"}, 1),
        ({"r/a/x.c": "r/b/y.h", "r/b/y.c": "r/a/x.h"}, 1),
        ({"r/a/x.c": "b/y.h", "b/y.c": "r/c/z.h"}, 1),
        ({"r/x.c": "r/a/y.h", "r/a/y.c": "r/x.h"}, 1),
    ],
)
def test_the_lint_refuses_folders_that_include_each_other(tmp_path, includes, status):
    for name, included in includes.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{included}"\n')
    script = 'source "$0" && check_layers "$1"'
    assert (
        subprocess.run(["bash", "-c", script, ROOT / "scripts/lib/layers.sh", tmp_path]).returncode == status
    )
