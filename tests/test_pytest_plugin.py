"""`pytest --jostle`, run on small suites as a user would run it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from xml.etree import ElementTree

import pytest
from conftest import FREE_THREADED, JOSTLE, ROOT, build_extension, get_python
from slab_extension import SLAB, build_slab

LOST_UPDATE = """
import threading

def test_total():
    total, lock = [0], threading.Lock()

    def add():
        with lock:
            seen = total[0]
        with lock:
            total[0] = seen + 1

    threads = [threading.Thread(target=add) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert total[0] == 2
"""

TWO_SWAPS = """
import slot, threading

def test_swap():
    slot.swap(1)
    threads = [threading.Thread(target=slot.swap, args=(number,)) for number in (2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
"""


def with_pytest(version):
    if version == "host":
        return sys.executable
    if version == "free-threaded":
        return get_python(FREE_THREADED, "pytest>=7", "libpython")
    return get_python(version, "pytest>=7")


class Suite:
    def __init__(self, folder):
        self.folder = folder
        self.python = sys.executable
        unwanted = ("PYTEST_", "PYTHONDONTWRITEBYTECODE")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
        self.env.update(
            PYTHONPATH=str(ROOT / "python"),
            PATH=f"{JOSTLE.parent}:{os.environ['PATH']}",
            PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        )

    def write(self, text, name="test_it.py"):
        (self.folder / name).write_text(textwrap.dedent(text))

    def build(self, name, **options):
        source = ROOT / "tests" / "data" / "pytest" / f"{name}.c"
        shutil.copy(build_extension(name, source, python=self.python, **options) / f"{name}.so", self.folder)

    def command(self, *words, expect):
        done = subprocess.run(
            words, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    def run(self, *args, expect):
        plugin = ["-p", "pytest_jostle", "--jostle-seed=1", "--junitxml=junit.xml"]
        return self.command(self.python, "-m", "pytest", *plugin, *args, expect=expect)

    @property
    def cases(self):
        return {
            case.get("name"): case for case in ElementTree.parse(self.folder / "junit.xml").iter("testcase")
        }

    @property
    def outcomes(self):
        return {
            name: next((child.tag for child in case if child.tag != "properties"), "passed")
            for name, case in self.cases.items()
        }

    def runs(self, name):
        found = self.cases[name].find("properties/property[@name='jostle_runs']")
        return 0 if found is None else int(found.get("value"))

    def failure(self, name):
        return self.cases[name].find("failure").text


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "project").mkdir()
    return Suite(tmp_path / "project")


def test_a_finding_fails_one_test_and_is_replayed_first_until_it_is_fixed(suite, tmp_path):
    build_slab(suite.folder)
    suite.write("""
        import pytest, slab

        @pytest.mark.parametrize("text", [pytest.param(b"abc", id="../$(odd) 'name'")])
        def test_reverse(text):
            assert slab.reverse(text) == b"cba"

        def test_python():
            pass
    """)
    name, options = "test_reverse[../$(odd) 'name']", ["--jostle", "--jostle-runs=60"]
    output = suite.run(*options, expect=1)
    assert suite.outcomes == {name: "failure", "test_python": "passed"}
    assert "Jostle found segv in reverse" in suite.failure(name)
    assert "slab.c:" in suite.failure(name)
    assert "1 test used no thread and no third-party native code" in output
    replay = shlex.split(re.search(r"jostle replay .*", suite.failure(name)).group())
    assert json.loads((suite.folder / replay[2] / "case.json").read_text())["target"]["label"].endswith(name)
    for count in (1, 40):  # pytest's own work grows with the environment.
        suite.env.update({f"UNRELATED_{number}": "1" for number in range(count)})
        assert "failed again in 1 of 1" in suite.command(*replay, expect=1)

    suite.folder = suite.folder.rename(tmp_path / "moved")
    suite.run("--jostle", "--jostle-runs=1", expect=1)
    assert "A saved case still fails: segv in reverse" in suite.failure(name)

    build_slab(suite.folder, "-DFIXED")
    suite.run(*options, expect=0)
    assert suite.runs(name) > 10

    next(suite.folder.glob("jostle-out/pytest/*/*/tape")).write_text("damaged")
    assert "is stale: " in suite.run("--jostle", "--jostle-runs=2", expect=0)
    assert suite.outcomes[name] == "skipped"
    suite.run("--jostle", "--jostle-runs=60", "--jostle-strict", expect=1)
    assert "is stale: " in suite.failure(name)


def test_ordinary_outcomes_are_kept(suite):
    suite.write("""
        import pytest, sys, unittest, warnings
        pytestmark = pytest.mark.jostle(runs=3)
        seen = []

        @pytest.fixture
        def broken():
            raise OSError("no database")

        def test_fails(record_property):
            record_property("own", "property")
            print("its own output")
            assert [1, 2] == [1, 3]

        def test_errors(broken): pass
        def test_skips(): pytest.skip("not today")

        @pytest.mark.xfail
        def test_xfails(): assert False

        def test_warns():
            seen.append(1)
            warnings.warn("mind the gap", DeprecationWarning)

        def test_needs_the_one_before():
            assert seen

        class Old(unittest.TestCase):
            def test_unittest_fails(self): self.assertEqual(1, 2)
    """)
    suite.run("-rs", expect=1)
    plain = suite.outcomes
    output = suite.run("--jostle", "-rs", expect=1)
    assert suite.outcomes == plain
    assert "At index 1 diff: 2 != 3" in suite.failure("test_fails")
    assert suite.cases["test_fails"].find("properties/property[@name='own']") is not None
    for text in ("its own output", "DeprecationWarning: mind the gap", "not today", "no database"):
        assert text in output
    assert "test_needs_the_one_before: nothing was tested: it fails on every run" in output
    for options in (["-x"], ["-x", "--jostle"]):
        assert "= 1 failed, 1 warning in" in suite.run(*options, expect=1)


def test_a_plain_crash_does_not_end_the_suite(suite):
    suite.write("""
        import ctypes, pytest

        def test_crashes(): ctypes.string_at(8)

        @pytest.mark.no_jostle
        def test_crashes_unexplored(): ctypes.string_at(8)

        def test_after(): pass
    """)
    suite.run("--jostle", "--jostle-runs=2", expect=1)
    assert suite.outcomes == {
        "test_crashes": "failure",
        "test_crashes_unexplored": "failure",
        "test_after": "passed",
    }
    assert "jostle replay" in suite.failure("test_crashes")
    assert "was killed by SIGSEGV" in suite.failure("test_crashes_unexplored")
    assert "in test_crashes_unexplored" in suite.failure("test_crashes_unexplored")


def test_every_run_has_fresh_fixtures_and_tears_them_down(suite):
    build_slab(suite.folder, "-DFIXED")
    suite.write("""
        import os, pytest, random, slab, unittest

        def log(word):
            with open("log", "a") as file:
                print(word, file=file)

        @pytest.fixture(scope="session")
        def model():
            log("model")

        @pytest.fixture(scope="module")
        def folder():
            os.mkdir("shared")
            yield
            os.rmdir("shared")

        @pytest.fixture
        def stack():
            log("stack")
            yield []
            log("unstack")

        @pytest.mark.parametrize("number", [random.getrandbits(20)], ids=lambda number: f"id{number}")
        def test_fresh(model, folder, stack, tmp_path, capsys, monkeypatch, number):
            stack.append(slab.reverse(b"ab"))
            assert stack == [b"ba"]
            (tmp_path / "once").mkdir()
            print("said")
            assert capsys.readouterr().out == "said\\n"

        class Old(unittest.TestCase):
            def setUp(self): self.stack = []

            def test_unittest(self):
                self.stack.append(slab.square(3))
                self.assertEqual(self.stack, [9])
    """)
    suite.run("--jostle", "--jostle-runs=20", "--basetemp=base", "-Werror", "--strict-markers", expect=0)
    assert [suite.runs(name) for name in suite.cases] == [20, 20]
    log = (suite.folder / "log").read_text().split()
    assert log.count("model") == 2
    # Besides the 20 there are the plain run, the suite's first look, and any runs that check an excuse.
    assert log.count("stack") == log.count("unstack") >= 22
    assert not (suite.folder / "shared").exists()
    assert list(suite.folder.glob("base/*/once")), "a driver emptied the plain run's folder"


def test_threads_are_seen_without_native_code(suite, python, request):
    suite.python = with_pytest(request.node.callspec.params["python"])
    suite.write(LOST_UPDATE + "def test_alone(): pass")
    output = suite.run("--jostle", "--jostle-faults=schedule", "--jostle-runs=200", expect=1)
    assert suite.outcomes == {"test_total": "failure", "test_alone": "passed"}
    assert "1 test used no thread" in output


def test_a_search_ends_when_nothing_is_left(suite):
    build_slab(suite.folder, "-DFIXED")
    suite.write("import slab\ndef test_small(): slab.square(3)")
    suite.run("--jostle", "--jostle-runs=400", expect=0)
    assert 1 < suite.runs("test_small") < 400


def test_a_suite_is_collected_twice_and_tests_that_add_nothing_are_skipped(suite):
    suite.build("pair")
    suite.write("""
        import pair, pytest

        with open("imports", "a") as file:
            file.write("x")

        @pytest.mark.parametrize("number", range(30))
        def test_same(number): pair.reversed_list((number, number))

        def test_other_caller(): pair.reversed_list((1, 2))
        def test_new_path(): pair.reversed_list(range(1000, 1002))
    """)
    output = suite.run("--jostle", "--jostle-runs=40", expect=0)
    assert (suite.folder / "imports").read_text() == "xx", "once by pytest, and once by the driver"
    assert sum(bool(suite.runs(f"test_same[{number}]")) for number in range(30)) == 1
    assert "29 tests reached no native code that other tests had not" in output
    assert suite.runs("test_new_path") == 40
    assert sorted(map(suite.runs, suite.cases))[-3:] == [24, 40, 40], "one caller has nothing native to add"


def test_a_suite_that_needs_no_search_is_collected_once_and_keeps_its_state(suite):
    suite.write("""
        import random

        with open("imports", "a") as file:
            file.write("x")
        random.seed(5)

        def test_seeded(): assert random.random() == random.Random(5).random()
    """)
    suite.run("--jostle", expect=0)
    assert (suite.folder / "imports").read_text() == "x"


def test_a_thread_that_the_imports_started_serves_the_plain_run(suite):
    suite.write("""
        import concurrent.futures, pytest

        pool = concurrent.futures.ThreadPoolExecutor(1)
        pool.submit(int).result()

        @pytest.mark.no_jostle
        def test_it(): assert pool.submit(int, "3").result(30) == 3
    """)
    suite.run("--jostle", expect=0)


def test_one_bug_in_many_tests_is_confirmed_once_and_can_be_suppressed(suite):
    suite.build("pair")
    suite.write("""
        import pair, pytest

        @pytest.mark.parametrize("n", range(4))
        def test_make(n): assert pair.make(n, n) == (n, n)

        def test_both(): assert pair.first(pair.make(1, 2)) == 1
    """)
    options = ["--jostle", "--jostle-runs=30", "--jostle-faults=alloc"]
    suppress = "suppress:\n  - signature: segv in {}*\n    reason: reported upstream\n"
    suite.write(suppress.format("first"), "jostle.yaml")
    output = suite.run(*options, expect=1)
    assert set(suite.outcomes.values()) == {"failure"}
    assert "1 finding in 5 tests" in output
    assert sum("jostle replay" in suite.failure(name) for name in suite.cases) == 1
    assert sum("is explained under" in suite.failure(name) for name in suite.cases) == 4
    assert len(list(suite.folder.glob("jostle-out/pytest/*/*/case.json"))) == 1
    assert "suppressed in 1 test: segv in first" in output, "the search goes on past a finding"

    suite.write(suppress.format("make"), "jostle.yaml")
    output = suite.run(*options, expect=1)
    assert [name for name, outcome in suite.outcomes.items() if outcome != "passed"] == ["test_both"]
    assert "Jostle found segv in first" in suite.failure("test_both")
    assert re.search(r"suppressed in 5 tests: segv in make.*\(reported upstream\)", output)


@pytest.mark.parametrize("budget", ["--jostle-runs=1", "--jostle-total-time=1e-9", "--jostle-time=1e-9"])
def test_a_test_in_which_nothing_was_tested_is_named(suite, budget):
    suite.build("pair")
    suite.write("import pair\ndef test_make(): pair.make(1, 2)")
    output = suite.run("--jostle", budget, expect=0)
    assert "explored 0 tests" in output
    assert "test_it.py::test_make: nothing was tested: " in output
    suite.run("--jostle", budget, "--jostle-strict", expect=1)
    assert "nothing was tested" in suite.failure("test_make")


def test_a_dropped_coroutine_is_awaited_after_its_class_is_set_up(suite):
    suite.build("pair")
    suite.write("""
        import asyncio, pair, unittest

        def logged(function):
            return lambda self: function(self)

        class Test(unittest.TestCase):
            @classmethod
            def setUpClass(cls): cls.numbers = (1, 2)

            @logged
            async def test_make(self):
                await asyncio.sleep(0)
                pair.make(*self.numbers)
    """)
    output = suite.run("--jostle", "--jostle-runs=8", "--jostle-faults=alloc", expect=1)
    assert "Jostle found segv in make" in suite.failure("test_make")
    assert "pytest never awaited its coroutine" in output


def test_the_summary_names_the_import_that_turned_the_gil_on(suite):
    suite.python = with_pytest("free-threaded")
    suite.build("slot", flags=["-DNEEDS_GIL", "-DFIXED"])
    suite.write(TWO_SWAPS)
    options = ["--jostle", "--jostle-faults=schedule", "--jostle-runs=6"]
    output = suite.run(*options, expect=0)
    assert "slot turned the GIL back on" in output
    assert re.search(r"tested on CPython 3[.\d]+, with the GIL", output)
    suite.env["PYTHON_GIL"] = "0"
    output = suite.run(*options, expect=0)
    assert "without the GIL" in output and "back on" not in output


def test_a_sanitizer_build_works_from_collection_on(suite):
    suite.python = with_pytest("free-threaded")
    suite.build("slot", sanitizer="thread")
    suite.write(TWO_SWAPS)
    assert "add --jostle-sanitizer thread" in suite.run("--jostle", expect=2)
    suite.write("import slot", "conftest.py")
    options = ["--jostle", "--jostle-sanitizer=thread", "--jostle-faults=schedule", "--jostle-runs=40"]
    suite.build("slot", sanitizer="thread", flags=["-DFIXED"])
    assert "explored 1 test in 40 runs" in suite.run(*options, expect=0)
    suite.build("slot", sanitizer="thread")
    suite.run(*options, expect=1)
    assert "Jostle found data-race in swap" in suite.failure("test_swap")


def test_xdist_workers_get_the_sanitizer_too(suite):
    suite.build("pair", sanitizer="address")
    suite.write("import pair\ndef test_it(): pair.reversed_list((1, 2))")
    options = ["--jostle", "--jostle-sanitizer=address", "--jostle-runs=3", "-p", "xdist.plugin", "-n", "1"]
    output = suite.run(*options, expect=0)
    assert "explored 1 test in 3 runs" in output
    assert output.count("The stack lever is off") == 1


def test_a_case_takes_its_variables_and_paths_from_the_session(suite, tmp_path):
    suite.write("[pytest]", "pytest.ini")
    suite.write("import ctypes\ndef test_it(): ctypes.string_at(8)")
    suite.write("import os\ndef test_it(): __debug__ or os.abort()", "test_optimized.py")
    suite.env["PYTHONOPTIMIZE"] = "1"
    suite.run(
        "--jostle", "--jostle-runs=1", "-c", str(suite.folder / "pytest.ini"), str(suite.folder), expect=1
    )
    del suite.env["PYTHONOPTIMIZE"]
    suite.folder = suite.folder.rename(tmp_path / "moved")
    suite.run("--jostle", "--jostle-runs=1", "test_it.py", expect=1)
    assert "A saved case still fails" in suite.failure("test_it")
    output = suite.run("--jostle", "--jostle-runs=1", "test_optimized.py", expect=0)
    assert "is stale: it was found with PYTHONOPTIMIZE=1" in output
    assert suite.outcomes == {"test_it": "skipped"}

    # As release 0.1.0 described the test to its driver.
    (path,) = suite.folder.glob("jostle-out/pytest/test_it.py-*/*/case.json")
    case = json.loads(path.read_text())
    test = {"function": ["test_it.py", "test_it"], "name": "test_it", "index": 0}
    session = {"args": ["-p", "pytest_jostle", "--jostle"], "folder": ".", "imports_from_folder": True}
    released = {"format": 1, "test": test, "is_function": True, "threads": 1, "options": [], **session}
    case["target"]["args"] = [json.dumps(released)]
    path.write_text(json.dumps(case))
    suite.run("--jostle", "--jostle-runs=1", "test_it.py", expect=1)
    assert "A saved case still fails" in suite.failure("test_it")


def test_markers_select_tests_and_budgets_under_xdist(suite):
    build_slab(suite.folder)
    shutil.copy(SLAB / "two_threads.py", suite.folder)
    suite.write("""
        import pytest, slab, two_threads

        @pytest.mark.jostle(runs=400, faults="schedule")
        def test_race(): two_threads.test_two_threads()

        @pytest.mark.jostle(runs=50, faults="gc")
        class TestBudget:
            @pytest.mark.jostle(runs=4)
            def test_closest_marker_wins(self, worker_id):
                assert worker_id.startswith("gw")
                slab.reverse(b"ab")

        def test_unmarked(): slab.reverse(b"ab")
    """)
    output = suite.run("--jostle-marked", "-p", "xdist.plugin", "-n", "2", expect=1)
    assert suite.outcomes == {
        "test_race": "failure",
        "test_closest_marker_wins": "passed",
        "test_unmarked": "passed",
    }
    assert "segv in slab_take" in suite.failure("test_race")
    assert (suite.runs("test_closest_marker_wins"), suite.runs("test_unmarked")) == (4, 0)
    assert "explored 2 tests" in output


def test_a_single_threaded_body_runs_on_several_threads(suite):
    build_slab(suite.folder)
    suite.write("""
        import pytest, slab, unittest

        class Old(unittest.TestCase):
            def test_square(self): slab.square(3)

        def test_patches(monkeypatch): pass

        def test_counts(stack=[]):
            stack.append(1)
            assert len(stack) == 1
    """)
    options = ["--jostle", "--jostle-faults=schedule", "--jostle-runs=400"]
    suite.run(*options, expect=0)
    output = suite.run(*options, "--jostle-threads=2", expect=1)
    assert suite.outcomes == {"test_square": "failure", "test_patches": "passed", "test_counts": "passed"}
    assert "segv in slab_take" in suite.failure("test_square")
    assert "test_patches: its body ran on one thread: it uses monkeypatch" in output
    assert "test_counts: its body ran on one thread: on 2, it fails on every run" in output


@pytest.mark.parametrize(
    ("option", "marker", "message"),
    [
        ("--jostle-time=0", "", "--jostle-time takes a number of seconds above 0, not 0.0"),
        ("--jostle-faults=gc,luck", "", "unknown lever 'luck'; choose from schedule, gc,"),
        ("-q", "faults='luck'", "test_it.py::test_it: Jostle cannot run:\njostle: unknown lever 'luck'"),
        ("--jostle-out=test_it.py/out", "", "use --jostle-out"),
        ("--jostle-total-time=-1", "", "--jostle-total-time takes a number of seconds above 0"),
        ("--jostle-sanitizer=memory", "", "unknown sanitizer 'memory'; choose none, address or thread"),
        ("--jostle-config=test_it.py", "", "test_it.py:"),
        ("--pdb", "", "jostle replay --gdb"),
        ("-q", "tiem=3", "test_it.py::test_it: the jostle marker's tiem is unknown; choose from time,"),
        ("-q", "3", "settings need names"),
    ],
)
def test_bad_usage_is_named(suite, option, marker, message):
    suite.write(f"import pytest\n@pytest.mark.jostle({marker})\ndef test_it(): pass")
    assert message in suite.run("--jostle", option, expect=4)


def test_the_plugin_is_idle_until_asked(suite):
    suite.write("""
        import pytest, sys

        @pytest.mark.jostle(time=30)
        def test_it():
            assert [name for name in sys.modules if "jostle" in name] == ["pytest_jostle"]
    """)
    suite.run("--strict-markers", expect=0)
