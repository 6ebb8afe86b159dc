"""A run sees time, files and randomness much as they really are, so that correct code passes."""

import json
import subprocess
import sys
import textwrap

import pytest
from conftest import ROOT, build_extension, get_python

DATA = ROOT / "tests" / "data" / "world"


@pytest.fixture
def run(jostle, tmp_path):
    def run(source, *options, target="main", python=sys.executable, runs=1, expect=0, env=None):
        (tmp_path / "target.py").write_text(textwrap.dedent(source))
        arguments = ["--python", python, "--seed", 1, "--jobs", 1, "--runs", runs, "--json", *options]
        return jostle("run", f"target.py:{target}", *arguments, expect=expect, env=env)

    return run


@pytest.mark.parametrize("clock", ["monotonic", "process_time"])
@pytest.mark.parametrize(("work", "jobs"), [("hashlib.sha256(DATA)", 3), ("zlib.compress(DATA, 1)", 20)])
def test_timed_work_takes_time(run, python, clock, work, jobs):
    source = f"""
        import hashlib, time, zlib
        DATA = bytes(100_000)
        def now():
            return time.{clock}()
        def main():
            for _ in range({jobs}):
                began = now()
                {work}
                assert now() - began > 0.0009
    """
    run(source, python=python)


def test_one_thread_uses_no_more_processor_time_than_passes(run):
    source = """
        import time
        def main():
            began, used = time.perf_counter(), time.thread_time()
            sum(range(30_000))
            assert time.thread_time() - used <= time.perf_counter() - began
    """
    run(source)


def test_reading_the_clock_uses_up_no_timeout(run, python):
    source = """
        import asyncio, time
        async def spin():
            for _ in range(40):
                await asyncio.sleep(0)
        async def main():
            await asyncio.wait_for(spin(), 0.01)
            began = time.monotonic()
            assert all(time.monotonic() - began < 0.05 for _ in range(500))
    """
    run(source, python=python)


def test_file_times_follow_the_clock(run, python):
    source = """
        import os, pathlib, tempfile, time
        def age(path):
            return round(time.time() - path.stat().st_mtime)
        def main():
            folder = pathlib.Path(tempfile.mkdtemp())
            written, touched = folder / "written", folder / "touched"
            time.sleep(600)
            written.write_text("one")
            touched.touch()
            time.sleep(60)
            assert (age(written), age(touched)) == (60, 60)
            with open(str(written), "a") as file:
                file.write("two")
            time.sleep(5)
            assert (age(written), age(touched)) == (5, 65)
            touched.touch()
            os.utime(str(written), (1000, 1000))
            assert (written.stat().st_mtime, age(touched)) == (1000, 0)
    """
    run(source, python=python)


def test_random_names_differ_between_runs_and_campaigns(run, tmp_path):
    source = """
        import os, uuid
        def main():
            os.makedirs(os.path.join("results", uuid.uuid4().hex))
    """
    runs = sum(run(source, "--faults", "gc", runs=5).json["runs"] for _ in range(2))
    assert len(list((tmp_path / "results").iterdir())) >= runs == 10


def test_a_failure_that_needs_certain_random_bytes_replays(run, jostle, tmp_path):
    source = """
        import gc, os
        class Cycle:
            def __del__(self):
                if self.is_early and self.name[0] % 2:
                    print(self.name.hex(), flush=True)
                    os.abort()
        def main():
            for cycle in [Cycle()]:
                cycle.me, cycle.name, cycle.is_early = cycle, os.urandom(8), True
            del cycle
            [[[] for _ in range(3)], {}, set(), dict(a=[]), sorted({1: []})]
    """
    (finding,) = run(source, "--faults", "gc", runs=200, expect=1).json["findings"]
    assert finding["replays"] == {"failed": 10, "tried": 10}
    case = json.loads((tmp_path / finding["case"] / "case.json").read_text())
    assert "random" in [choice["kind"] for choice in case["choices"]]
    assert case["output"].split()[0] in jostle("replay", finding["case"], expect=1).stdout


def test_the_collectors_own_thread_is_not_raced_against_shutdown(run):
    source, python = "def main():\n    pass", get_python("3.12.1")
    run(source, "--faults", "finalizer,shutdown", python=python, runs=400)


def test_the_runtime_leaves_dlerror_alone(jostle, tmp_path):
    subprocess.run(
        ["cc", "-pthread", DATA / "dlerror_kept.c", "-o", tmp_path / "program", "-ldl"], check=True
    )
    jostle("run", "--runs", 1, "--", "./program", expect=0)


def test_recursion_in_c_alone_is_not_the_interpreters(run, python, tmp_path):
    subprocess.run(
        ["cc", "-O1", "-shared", "-fPIC", DATA / "depth.c", "-o", tmp_path / "depth.so"], check=True
    )
    source = """
        import ctypes
        library = ctypes.CDLL("./depth.so")
        def main(levels=70):
            return main(levels - 1) if levels else library.nesting(b"[" * 200)
    """
    result = run(source, "--faults", "stack", python=python, runs=6, expect=1).json
    assert result["findings"][0]["signature"].startswith("stack-overflow in nesting")


FORMS = """
    import asyncio, contextlib, functools, unittest
    def logged(function):
        return lambda *arguments: function(*arguments)
    async def fail():
        await asyncio.sleep(0)
        raise ValueError('the body ran')
    wrapped, partial = logged(fail), functools.partial(fail)
    class Plain:
        async def test(self):
            await fail()
    class Case(unittest.TestCase):
        test = logged(Plain.test)
    class AsyncCase(unittest.IsolatedAsyncioTestCase):
        test = Plain.test
    @logged
    def generator():
        yield
    async def async_generator():
        yield
    context = contextlib.contextmanager(generator)
    async def nested():
        return fail()
"""


@pytest.mark.parametrize(
    "target", ["wrapped", "partial", "nested", "Plain.test", "Case.test", "AsyncCase.test"]
)
def test_a_coroutine_is_awaited_however_it_is_wrapped(run, target):
    assert "ValueError: the body ran" in run(FORMS, target=target, expect=2).stderr


@pytest.mark.parametrize("target", ["generator", "async_generator", "context"])
def test_a_generator_is_refused(run, target):
    assert "calling it runs nothing" in run(FORMS, target=target, expect=2).stderr


@pytest.mark.parametrize("target", ["Case.test", "TestPlain.test"])
def test_the_module_and_the_class_are_set_up(run, target):
    source = """
        import unittest
        done = []
        def setUpModule():
            done.append("module")
        class TestPlain:
            @classmethod
            def setup_class(cls):
                done.append("class")
            def setup_method(self, method=None):
                done.append("method")
            def test(self):
                assert done == ["module", "class", "method"]
        class Case(unittest.TestCase):
            setUpClass, setUp, test = TestPlain.setup_class, TestPlain.setup_method, TestPlain.test
    """
    run(source, "--faults", "gc", target=target, runs=3)


@pytest.mark.parametrize("source", ["import slot\ndef main():\n    pass", "def main():\n    import slot"])
def test_the_import_that_turns_the_gil_on_is_named(run, free_threaded_python, source):
    folder = build_extension("slot", DATA / "slot.c", python=free_threaded_python, flags=["-DNEEDS_GIL"])
    tested = run(source, python=free_threaded_python, env={"PYTHONPATH": str(folder)}).json["tested"]
    assert (tested["gil"], tested["gil_enabled_by"]) == (True, "slot")


def test_a_pass_says_which_functions_ran_and_which_at_once(run, free_threaded_python):
    source = """
        import slot, threading
        def main():
            slot.get()
            threads = [threading.Thread(target=slot.set, args=(None,)) for _ in range(2)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
    """
    env = {"PYTHONPATH": str(build_extension("slot", DATA / "slot.c", python=free_threaded_python))}
    options = ["--focus", "slot", "--faults", "schedule"]
    tested = run(source, *options, python=free_threaded_python, runs=25, env=env).json["tested"]
    functions = tested["functions"]
    assert (tested["gil"], sorted(functions["ran"]), functions["concurrent"]) == (
        False,
        ["get", "set"],
        ["set"],
    )
