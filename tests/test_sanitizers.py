"""Instrumented builds: `jostle flags`, and runs under ASan, UBSan, LSan and TSan."""

import os
import subprocess
import sys
import sysconfig

import pytest
from conftest import JOSTLE, ROOT, build_extension
from flawed_module import OURS, build, case_of, failed_thread, functions, search

SCHEDULE = ["--faults", "schedule"]

EXTENSION = """
#include <Python.h>
static PyObject *poke(PyObject *module, PyObject *unused) {
    char *volatile block = malloc(8);
    block[8] = 1;
    free(block);
    Py_RETURN_NONE;
}
static PyMethodDef methods[] = {{"poke", poke, METH_NOARGS}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tiny", NULL, -1, methods};
PyMODINIT_FUNC PyInit_tiny(void) { return PyModule_Create(&definition); }
"""

PROGRAM = """
#include <assert.h>
#include <pthread.h>
static volatile long total;
static void *add(void *unused) { long seen = total; total = seen + 1; return unused; }
int main(void) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, add, 0);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
    assert(total == 2);
}
"""


def build_with_flags(folder, options, command):
    """As the docs say to."""
    script = f'eval "$("$0" flags {options})" && {command}'
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-c", script, JOSTLE],
        cwd=folder,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def run_tiny(jostle, tmp_path):
    (tmp_path / "tiny.c").write_text(EXTENSION)
    (tmp_path / "use.py").write_text("import tiny\ntiny.poke()\n")
    return lambda *options, expect: jostle(
        "run", "use.py", "--python", sys.executable, "--runs", 1, "--jobs", 1, *options, expect=expect
    )


@pytest.mark.parametrize(
    "command",
    [
        "python setup.py -q build_ext --inplace",
        "meson setup out && ninja -C out && cp out/tiny*.so .",
    ],
    ids=["setuptools", "meson"],
)
def test_flags_build_an_extension(run_tiny, tmp_path, command):
    (tmp_path / "setup.py").write_text(
        "from setuptools import Extension, setup\n"
        "setup(name='tiny', py_modules=[], ext_modules=[Extension('tiny', ['tiny.c'])])\n"
    )
    (tmp_path / "meson.build").write_text(
        "project('tiny', 'c')\nimport('python').find_installation().extension_module('tiny', 'tiny.c')\n"
    )
    build_with_flags(tmp_path, "--sanitizer address", command)
    assert "add --sanitizer address" in run_tiny(expect=2).stderr
    finding = run_tiny("--sanitizer", "address", "--json", expect=1).json["findings"][0]
    assert finding["signature"].startswith("heap-buffer-overflow in poke")


@pytest.mark.parametrize(("built", "asked"), [("address", "address"), ("thread", "thread")])
def test_gcc_sanitizer_is_explained(run_tiny, tmp_path, built, asked):
    command = [
        "gcc",
        "-shared",
        "-fPIC",
        f"-fsanitize={built}",
        "-I",
        sysconfig.get_path("include"),
        "tiny.c",
    ]
    subprocess.run([*command, "-o", "tiny.so"], cwd=tmp_path, check=True)
    assert "built with gcc's sanitizers" in run_tiny("--sanitizer", asked, expect=2).stderr


@pytest.mark.parametrize(
    ("sanitizer", "kinds"),
    [("none", ["assertion"]), ("address", ["assertion"]), ("thread", ["data-race", "assertion"])],
)
def test_loads_and_stores_of_a_program_are_scheduling_points(jostle, tmp_path, sanitizer, kinds):
    (tmp_path / "add.c").write_text(PROGRAM)
    build_with_flags(tmp_path, f"--program --sanitizer {sanitizer}", "$CC -O1 $CFLAGS add.c $LDFLAGS -o add")
    # This strategy switches only at scheduling points, and add() calls nothing.
    options = ["--sanitizer", sanitizer, "--strategies", "points", "--runs", 60, "--seed", 1, "--jobs", 1]
    result = jostle("run", *options, *SCHEDULE, "--json", "--", "./add", expect=1).json
    assert [finding["kind"] for finding in result["findings"]] == kinds


@pytest.mark.parametrize(
    ("workload", "kind", "function"),
    [
        ("read_freed", "heap-use-after-free", "record_read"),
        ("overflow_integer", "undefined-behavior", "overflow_integer"),
        ("leak_memory", "memory-leak", "record_new"),
    ],
)
def test_address_driver_reports(jostle, tmp_path, workload, kind, function):
    result = search(jostle, workload, *["--leaks"] * ("leak" in kind), sanitizer="address", runs=1, expect=1)
    case = case_of(result, tmp_path)
    assert (case["kind"], case["blame"]) == (kind, OURS)
    assert functions(failed_thread(case))[0] == function
    if workload == "read_freed":
        assert functions(case["memory"]["allocated"])[0] == "record_new"
        assert functions(case["memory"]["freed"])[0] == "record_free"


LOSES_ONE_BLOCK = """
import ctypes, flawed
malloc, sizes = ctypes.CDLL(None).malloc, [8]
def scenario():
    if sizes:
        malloc(sizes.pop())
    flawed.leak_memory()
"""


def test_a_block_that_is_lost_once_is_not_taken_for_the_leak_of_each_call(jostle, tmp_path):
    (tmp_path / "loses.py").write_text(LOSES_ONE_BLOCK)
    options = ["--python", sys.executable, "--sanitizer", "address", "--leaks", "--runs", 1, "--jobs", 1]
    env = {"PYTHONPATH": str(build(sanitizer="address"))}
    result = jostle("run", "loses.py:scenario", *options, "--json", env=env, expect=1).json
    assert functions(failed_thread(case_of(result, tmp_path)))[0] == "record_new"


def test_threads_and_the_leak_check_itself_are_no_leak(jostle):
    search(jostle, "count_locked", "--leaks", sanitizer="address", runs=1, expect=0)


def test_race_is_reported_and_then_made_to_crash(jostle, tmp_path):
    """The race shows only if TSan cannot see the scheduler's own hand-offs."""
    result = search(jostle, "race_on_setting", *SCHEDULE, sanitizer="thread", runs=100, expect=1)
    race, crash = case_of(result, tmp_path), case_of(result, tmp_path, 1)
    assert (race["kind"], race["blame"]) == ("data-race", OURS)
    sides = {functions(failed_thread(race))[0], functions(race["memory"]["raced"])[0]}
    assert sides == {"setting_read", "setting_clear"}
    assert {failed_thread(race)["id"], race["memory"]["raced"]["thread"]} == {1, 2}  # not TSan's numbers
    assert crash["signature"].startswith("segv in setting_read")
    jostle("replay", result["findings"][1]["case"], expect=1)


def test_locked_code_is_not_reported(jostle):
    search(jostle, "count_locked", *SCHEDULE, sanitizer="thread", runs=30, expect=0)
    search(jostle, "race_on_setting", *SCHEDULE, sanitizer="thread", fixed=True, runs=30, expect=0)


LOST_WAKE_UP = """
import threading
never = threading.Event()
def scenario():
    thread = threading.Thread(target=never.wait)
    thread.start()
    thread.join()
"""


@pytest.mark.parametrize("imports", ["", "threading.Thread(target=int).start()"])
def test_tsans_own_threads_hide_no_deadlock(jostle, tmp_path, imports):
    (tmp_path / "waits.py").write_text(LOST_WAKE_UP + imports)
    options = ["--python", sys.executable, "--sanitizer", "thread", "--runs", 1, "--jobs", 1, "--no-shrink"]
    result = jostle("run", "waits.py:scenario", *options, "--json", expect=1).json
    assert [finding["kind"] for finding in result["findings"]] == ["deadlock"]


def test_free_threaded_locks_are_not_taken_for_races(jostle, free_threaded_python):
    options = {"sanitizer": "thread", "python": free_threaded_python}
    search(jostle, "count_locked", *SCHEDULE, runs=100, expect=0, **options)
    result = search(jostle, "count_unlocked", *SCHEDULE, runs=40, expect=1, **options)
    assert result["findings"][0]["signature"].startswith("data-race in count_call")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "usage"), (["memory", "."], "address or thread"), (["thread", "."], "not a CPython source folder")],
)
def test_build_python_checks_its_arguments(tmp_path, arguments, words):
    done = subprocess.run(
        [ROOT / "scripts/build-python", *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert words in done.stderr


def test_a_trace_through_tsans_own_code_ends_and_lists_only_the_targets_functions(jostle):
    engine = ROOT / "targets" / "engine"
    flags = ["-O0", "-D_GNU_SOURCE", "-DFIXED"]
    folder = build_extension(
        "dependency_engine", *sorted(engine.rglob("*.c")), flags=flags, sanitizer="thread"
    )
    options = ["--python", sys.executable, "--sanitizer", "thread", "--runs", 4, "--seed", 1, "--jobs", 1]
    target = f"{engine}/recycled_operator.py:scenario"
    result = jostle("run", *options, *SCHEDULE, "--json", target, env={"PYTHONPATH": str(folder)}, expect=0)
    tested = result.json["tested"]
    assert "trace-time" not in [loss["limit"] for loss in tested["losses"]]
    assert {"engine_push", "serve"} <= set(tested["functions"]["concurrent"])
    assert not [name for name in tested["functions"]["ran"] if name.startswith(("__", "Py_"))]
