"""jostle export: each script fails on the buggy code and passes on its twin."""

import ast
import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import JOSTLE, ROOT, build_extension
from flawed_module import FOLDER, build

TARGETS = ROOT / "targets"

# A script stops at its first failure, so a long limit costs nothing on buggy code.
TO_FAIL, TO_PASS = "120", "0.7"


def find(jostle, *options, env=None):
    result = jostle("run", "--json", "--seed", 1, "--jobs", 1, "--runs", 3000, *options, env=env, expect=1)
    return result.json["findings"][0]["case"]


def export(jostle, case, *options, env=None):
    command = ["export", "--json", case, "-o", "bug.py", "--tries", 1, "--time", TO_FAIL, *options]
    return jostle(*command, env=env, expect=0).json


def run_script(tmp_path, *options, python=sys.executable, env=None):
    command = [python, tmp_path / "bug.py", *options]
    return subprocess.run(command, env={**os.environ, **(env or {})}, capture_output=True, text=True, cwd="/")


@pytest.mark.parametrize(
    ("folder", "module", "workload", "lever"),
    [
        ("deep_teardown", "autograd", "workload.py", "stack"),
        ("engine", "dependency_engine", "finalized_handle.py", "finalizer"),
        ("signal_unwind", "stack_sampler", "workload.py", "signal"),
    ],
)
def test_a_specimens_script_fails_and_passes_on_the_twin(jostle, tmp_path, folder, module, workload, lever):
    if lever == "signal" and os.uname().machine != "x86_64":
        pytest.skip("the specimen needs x86-64")
    sources = sorted((TARGETS / folder).rglob("*.[cS]"))
    buggy = {
        "PYTHONPATH": str(
            build_extension(module, *sources, flags=["-O2", "-D_GNU_SOURCE", "-DFIXED_OPERATOR"])
        )
    }
    fixed = {"PYTHONPATH": str(build_extension(module, *sources, flags=["-O2", "-D_GNU_SOURCE", "-DFIXED"]))}
    case = find(
        jostle, "--faults", lever, "--focus", module, f"{TARGETS / folder / workload}:scenario", env=buggy
    )
    assert export(jostle, case, env=buggy)["tries"] == {"failed": 1, "tried": 1}
    assert run_script(tmp_path, "--seconds", TO_FAIL).returncode == 1  # by the PYTHONPATH that it remembers
    assert run_script(tmp_path, "--seconds", TO_PASS, env=fixed).returncode == 0


@pytest.mark.parametrize(
    ("workload", "options", "result"),
    [
        ("read_freed", [], "crashed with SIGSEGV"),
        ("leak_memory", ["--leaks"], "leaked"),
        ("leak_reference", ["--leaks"], "leaked"),
    ],
)
def test_a_silent_bug_is_made_to_show(jostle, tmp_path, workload, options, result):
    buggy, fixed = ({"PYTHONPATH": str(build(is_fixed))} for is_fixed in (False, True))
    export(jostle, find(jostle, *options, f"{FOLDER}/workloads.py:{workload}", env=buggy), env=buggy)
    assert f"Measured: {result} in 1 of 1" in (tmp_path / "bug.py").read_text()
    assert run_script(tmp_path, "--seconds", TO_PASS, env=fixed).returncode == 0


SHOP = """\
import threading


def sell(shop):
    with GUARD:
        if shop["stock"]:
            shop["sold"].append(str(shop["stock"]))
            shop["stock"] -= 1


def scenario():
    shop = {"stock": 1, "sold": []}
    threads = [threading.Thread(target=sell, args=(shop,)) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(shop["sold"]) == 1


GUARD = threading.Semaphore(2)
"""

LOCKS = """\
import threading


def hold(first, second):
    first.acquire()
    second.acquire()
    second.release()
    first.release()


def scenario():
    one, two = threading.Lock(), threading.Lock()
    thread = threading.Thread(target=hold, args=(one, two))
    thread.start()
    hold(two, one)
    thread.join()
"""

CYCLE = """\
import gc

names = {}


class Entry:
    def __init__(self, name):
        self.name, self.cycle, names[name] = name, self, None

    def __del__(self):
        names.pop(self.name, None)


def scenario():
    for name in "abc":
        Entry(name)
    return [[[name] for _ in "12"] for name in names]
"""


def test_a_race_shows_on_real_threads(jostle, tmp_path, python):
    (tmp_path / "shop.py").write_text(SHOP)
    (tmp_path / "fixed.py").write_text(SHOP.replace("Semaphore(2)", "Semaphore(1)"))
    result = export(jostle, find(jostle, "--python", python, "--env", "SHOP=open", "shop.py:scenario"))
    assert (result["tries"]["failed"], result["gdb_script"]) == (1, None)
    header = (tmp_path / "bug.py").read_text().split("\nimport ")[0]
    assert "raised AssertionError in 1 of 1 try" in header
    assert "SHOP=open" in header
    assert f"Versions: {result['versions']}" in header
    (tmp_path / "shop.py").unlink()
    assert run_script(tmp_path, "--seconds", TO_FAIL, python=python).returncode == 1
    fixed = run_script(tmp_path, "--seconds", TO_PASS, "--workload", tmp_path / "fixed.py", python=python)
    assert fixed.returncode == 0, fixed.stderr


def test_a_case_from_pytest_needs_only_pytest(jostle, tmp_path):
    test = SHOP + "\nclass TestShop:\n    def test_sale(self, tmp_path):\n        scenario()\n"
    (tmp_path / "test_shop.py").write_text(test)
    variables = {"PYTHONPATH": str(ROOT / "python"), "PATH": f"{JOSTLE.parent}:{os.environ['PATH']}"}
    options = ["-p", "pytest_jostle", "--jostle", "--jostle-runs=300", "--jostle-faults=schedule"]
    subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, env={**os.environ, **variables})
    [case] = tmp_path.rglob("case.json")
    assert export(jostle, case)["tries"]["failed"] == 1
    assert "WINDOW_LINES = []" not in (tmp_path / "bug.py").read_text()
    (tmp_path / "test_shop.py").write_text(test.replace("Semaphore(2)", "Semaphore(1)"))
    assert run_script(tmp_path, "--seconds", TO_PASS).returncode == 0
    (tmp_path / "test_shop.py").unlink()
    assert run_script(tmp_path, "--seconds", TO_FAIL, env={"PYTHONPATH": ""}).returncode == 1


def test_a_deadlock_shows_as_a_hang(jostle, tmp_path):
    (tmp_path / "locks.py").write_text(LOCKS)
    export(jostle, find(jostle, "locks.py:scenario"))
    assert "hung in 1 of 1 try" in (tmp_path / "bug.py").read_text()


def test_a_collection_is_brought_about_by_thresholds(jostle, tmp_path):
    (tmp_path / "cycle.py").write_text(CYCLE)
    export(jostle, find(jostle, "--faults", "gc", "cycle.py:scenario"))
    assert "raised RuntimeError in 1 of 1 try" in (tmp_path / "bug.py").read_text()


def test_a_harness_draws_what_it_drew_in_the_case(jostle, tmp_path):
    (tmp_path / "draw.py").write_text(
        "import jostle\n\ndef scenario():\n    assert jostle.integer(0, 9) != 7\n"
    )
    result = jostle("fuzz", "--json", "--seed", 1, "--jobs", 1, "--runs", 3000, "draw.py:scenario", expect=1)
    assert export(jostle, result.json["findings"][0]["case"])["tries"]["failed"] == 1


# The window is one instruction, which real threads that start one after the other all but never meet.
NARROW = """\
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static volatile int is_ready, *volatile slot, value;
static void *publish(void *unused) {
    is_ready = 1;
    slot = &value;
    return unused;
}
int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, publish, NULL);
    usleep(3000);
    int seen = is_ready ? *slot : 0;
    pthread_join(thread, NULL);
    return seen;
}
"""


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_where_no_script_fails_gdb_forces_the_switch(jostle, tmp_path):
    (tmp_path / "narrow.c").write_text(NARROW)
    subprocess.run(["cc", "-g", "-pthread", "narrow.c", "-o", "narrow"], cwd=tmp_path, check=True)
    case = find(jostle, "--", "./narrow")
    result = export(jostle, case, "--time", 0.001)
    assert (result["tries"], result["gdb_failed"]) == ({"failed": 0, "tried": 1}, True)
    assert "did NOT fail" in (tmp_path / "bug.py").read_text()
    assert "break -source narrow.c -line 7" in jostle("report", case, "--format", "markdown", expect=0).stdout


@pytest.fixture
def case(jostle, tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    return tmp_path / find(jostle, "--env", "SHOP=open", "shop.py:scenario")


def test_text_from_a_case_stays_text(jostle, tmp_path, case):
    hostile = "x\nraise SystemExit(9)\r'''\"\"\"\\N{coding: rot13\u2028\u202e\x0c" + "`" * 50 + "\\"
    export(jostle, case, "--tries", 0)
    plain = ast.parse((tmp_path / "bug.py").read_bytes())

    stored = json.loads((case / "case.json").read_text())
    stored.update(signature=hostile, message="AssertionError" + " " + hostile)
    stored["target"].update(env=["SHOP=" + hostile], function=hostile)
    for step in stored["story"]:
        step.update(text=hostile, python={"function": hostile, "file": hostile, "line": 1})
    (case / "case.json").write_text(json.dumps(stored))
    source = b"# coding: latin-1\n# \xe9 " + hostile.encode() + b"\n''''"
    (tmp_path / "shop.py").write_bytes(source)
    export(jostle, case, "--tries", 0)

    script = (tmp_path / "bug.py").read_text()
    assert all(line.isprintable() for line in script.split("\n"))
    tree = ast.parse(script)
    assert [type(node) for node in tree.body] == [type(node) for node in plain.body]
    values = {node.targets[0].id: node.value for node in tree.body if isinstance(node, ast.Assign)}
    assert values["FUNCTION"].value == ast.literal_eval(values["ENVIRONMENT"])["SHOP"] == hostile
    assert values["WORKLOAD"].value.encode("utf-8", "surrogateescape") == source


def test_the_markdown_report_is_enough_for_a_stranger(jostle, tmp_path, case):
    def report():
        return jostle("report", case, "--format", "markdown", expect=0).stdout

    assert "Not measured" in report() and f"- Python: `{sys.version.split()[0]}`" in report()
    export(jostle, case)
    markdown = report()
    assert "- Variable: `SHOP=open`" in markdown
    assert f"Versions: Python {sys.version.split()[0]}" in markdown
    assert "build ID ` `" not in markdown
    (tmp_path / "shop.py").unlink()
    (tmp_path / "bug.py").write_text(markdown.split("```python\n")[1].split("```")[0])
    assert run_script(tmp_path, "--seconds", TO_FAIL).returncode == 1


def test_what_cannot_be_exported_says_why(jostle, tmp_path, case):
    assert "-o FILE.py" in jostle("export", case, expect=2).stderr
    assert "own workload" in jostle("export", case, "-o", "shop.py", expect=2).stderr
    assert "cannot write" in jostle("export", case, "-o", "absent/bug.py", expect=2).stderr
    assert "is not a case" in jostle("export", ".", "-o", "bug.py", expect=2).stderr
    (tmp_path / "shop.py").write_text("import absent_package\n" + SHOP)
    assert "No module named 'absent_package'" in jostle("export", case, "-o", "bug.py", expect=2).stdout
