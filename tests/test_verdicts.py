"""A finding is the target's fault, an excuse has a cause, and a pass says what was tested."""

import json
import resource
import subprocess
import sys
import textwrap

import pytest
from conftest import ROOT, headers_of

THREADS = """
import threading, time

def together(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

def plus(a, b):
    return a + b
"""


@pytest.fixture
def build(tmp_path):
    """Compiles tests/data/verdicts/SOURCE.txt in the test's folder."""

    def build(source, output, *flags, python=sys.executable):
        (tmp_path / source).write_text((ROOT / "tests/data/verdicts" / f"{source}.txt").read_text())
        compiler = "clang" if source.endswith(".c") else "clang++"
        shared = ["-shared", "-fPIC", "-isystem", headers_of(python)] if output.endswith(".so") else []
        subprocess.run(
            [compiler, "-g", "-O1", *shared, *flags, source, "-o", output], cwd=tmp_path, check=True
        )

    return build


@pytest.fixture
def run(jostle, tmp_path):
    """Searches the source's main(). The result's JSON also has what was printed."""

    def run(source, *options, expect, runs=60, python=sys.executable):
        (tmp_path / "target.py").write_text(textwrap.dedent(source) + THREADS)
        limit = ["--runs", runs] if runs else []
        arguments = ["--python", python, "--seed", 1, "--jobs", 1, *limit, "--json", *options]
        done = jostle("run", "target.py:main", *arguments, expect=expect)
        return {**done.json, "printed": done.stderr} if done.stdout else {"printed": done.stderr}

    return run


def excused(result, rule):
    return [failure for failure in result["excused"] if failure["rule"] == rule]


WATCHDOG = """
    import os, signal
    def main():
        signal.signal(signal.SIGALRM, lambda *_: os.abort())
        signal.alarm(600)
        assert len([str(n) for n in range(10)]) == 10
        signal.alarm(0)
"""


def test_a_watchdogs_abort_is_a_note_unless_the_lever_is_named(run):
    assert excused(run(WATCHDOG, expect=0), "abort-in-handler")[0]["place"] == "target.py:4"
    (finding,) = run(WATCHDOG, "--faults", "signal", expect=1)["findings"]
    assert finding["blame"] == {"module": "target.py", "owner": "target"}


EARLY_COLLECTION = """
    import ctypes, gc, weakref
    set_timer, timer = ctypes.CDLL(None).timerfd_settime, ctypes.CDLL(None).timerfd_create(1, 0)
    class Node:
        pass
    def main():
        {first}
        node = Node()
        node.cycle, alive = node, weakref.ref(node)
        del node
        padding = [Node(), Node()]
        assert alive(), padding
"""


@pytest.mark.parametrize("first", ["gc.collect()", "set_timer(timer, 0, bytes(32), None)"])
def test_code_that_times_its_own_collections_may_assert_on_them(run, first):
    timed = EARLY_COLLECTION.format(first=first)
    assert excused(run(timed, expect=0), "assert-after-early-collection")
    run(timed, "--faults", "gc", expect=1)
    run(EARLY_COLLECTION.format(first="pass"), "--strategies", "gc", expect=1)


def test_a_watchdog_thread_that_a_stall_sets_off_is_a_note(run):
    source = """
        import os
        def main():
            done = threading.Event()
            together(done.set, lambda: done.wait(0.2) or os.abort())
    """
    assert excused(run(source, "--faults", "schedule", expect=0), "abort-after-timeout")


def test_recursion_that_may_have_a_limit_is_a_note_unless_the_lever_is_named(run, build):
    build("bounded.c", "libdepth.so", "-O0")
    source = """
        import ctypes
        library = ctypes.CDLL("./libdepth.so")
        def main():
            assert library.nesting(b"[" * 100_000) == -1
    """
    result = run(source, expect=0)
    assert excused(result, "small-stack-recursion")[0]["signature"] == "stack-overflow in parse"
    assert "not a finding without --faults stack" in result["printed"]
    run(source, "--faults", "stack", expect=1)


def test_an_uncaught_bad_alloc_is_a_note_unless_the_lever_is_named(run, build):
    build("words.cpp", "libwords.so")
    source = """
        import ctypes
        library = ctypes.CDLL("./libwords.so")
        def main():
            assert library.count_words(3) == 3
    """
    assert "bad_alloc" in excused(run(source, expect=0), "abort-after-alloc")[0]["message"]
    run(source, "--faults", "alloc", expect=1)


@pytest.mark.parametrize(
    ("flags", "status"),
    [([], 1), (['-DNAME="memory corruption"'], 1), (['-DNAME="out of memory"'], 0), (["-DFIXED"], 0)],
)
def test_only_a_message_about_running_out_excuses_an_abort(jostle, build, flags, status):
    build("excused_by_a_word.c", "program", *flags)
    jostle("run", "--faults", "alloc", "--runs", 20, "--jobs", 1, "--", "./program", expect=status)


def test_an_assertion_that_memory_came_is_a_note_unless_the_lever_is_named(jostle, build):
    build("asserted.c", "program")
    options = ("--runs", 20, "--jobs", 1, "--json", "--", "./program")
    assert excused(jostle("run", *options, expect=0).json, "assert-after-alloc")
    jostle("run", "--faults", "alloc", *options, expect=1)


def test_a_caught_cxx_exception_is_no_failure_under_asan(run, build):
    build("thrower.cc", "libthrower.so")
    source = """
        import ctypes
        library = ctypes.CDLL("./libthrower.so")
        def main():
            assert library.parse(-1) == 0
    """
    run(source, "--sanitizer", "address", "--faults", "schedule", runs=2, expect=0)


LOST_UPDATE = """
    def main():
        box, never, stop = [0], threading.Event(), threading.Event()
        def add(delay):
            {wait}(delay)
            box[0] = plus(box[0], 1)
        def poll():
            while not stop.wait(0.002):
                pass
        poller = threading.Thread(target=poll if {polls} else int)
        poller.start()
        together(lambda: add({0}), lambda: add({1}))
        stop.set()
        poller.join()
        assert box[0] == 2, "an update was lost"
"""


@pytest.mark.parametrize(
    ("wait", "delays", "polls"),
    [
        ("time.sleep", (0.01, 0.01), False),
        ("time.sleep", (0.001, 0.002), False),
        ("never.wait", (0.01, 0.01), False),
        ("time.sleep", (0.01, 0.01), True),
    ],
)
def test_a_race_that_merely_follows_a_wait_is_a_finding(run, wait, delays, polls):
    source = LOST_UPDATE.format(*delays, wait=wait, polls=polls)
    (finding,) = run(source, "--faults", "schedule", runs=1500, expect=1)["findings"]
    assert finding["message"] == "AssertionError: an update was lost"


@pytest.mark.parametrize(
    "check", ["done.wait(0.05)", "done.wait(0.002)", "time.sleep(0.05) or done.is_set()"]
)
def test_an_exception_that_needs_a_stall_is_a_note_that_replays(jostle, run, check):
    source = f"""
        def main():
            done = threading.Event()
            threading.Thread(target=done.set).start()
            assert {check}, "too slow"
    """
    result = run(source, "--faults", "schedule", expect=0)
    (note,) = result["excused"]
    assert (note["rule"], note["place"]) == ("exception-after-timeout", "target.py:5")
    assert result["printed"].count("AssertionError: too slow (target.py:5)") == 1
    replay = jostle("replay", note["case"], "--json", expect=1)
    assert replay.json["replays"] == {"failed": 1, "tried": 1}
    assert "not a finding" in replay.stderr
    assert jostle("report", "jostle-out", "--format", "markdown", expect=0).stdout.startswith("**No findings")


def test_a_faults_own_exception_is_one_note(run):
    source = """
        def main():
            first = bytearray(1000)
            second = bytearray(2000)
    """
    notes = excused(run(source, "--faults", "alloc", expect=0), "exception-after-fault")
    # An early 3.11 can also lose the error, and raises SystemError then.
    (note,) = [each for each in notes if each["message"] != "SystemError"]
    assert note["message"] == "MemoryError" and note["runs"] > 2


def test_a_file_that_an_earlier_run_left_is_no_finding(run):
    source = """
        import os
        def main():
            os.mkdir("results")
    """
    result = run(source, expect=2)
    assert result["findings"] == []
    assert "FileExistsError" in result["tested"]["nothing"] and "left: results/" in result["printed"]


@pytest.mark.parametrize("failure", ["raise ValueError", "os.abort()"])
def test_a_failure_that_only_jostle_brings_about_is_not_blamed_on_the_target(run, failure):
    source = f"""
        import os, sys
        def main():
            if "_jostle" in sys.modules:
                {failure}
    """
    assert "passes without Jostle" in run(source, expect=2)["printed"]


def test_a_failure_that_needs_no_lever_is_also_run_without_jostle(run):
    result = run("import os\ndef main():\n    os.abort()\n", expect=1)
    assert result["findings"][0]["without_jostle"] == {"failed": 1, "tried": 1}
    assert "and without Jostle too" in result["printed"]


QUEUED_JOBS = """
    import os, tempfile
    PATH = {path}
    if {fills}:
        with open(PATH, "w") as file:
            file.write("1 2")
    def main():
        with open(PATH, "r+") as file:
            amounts, balance = list(map(int, file.read().split())), [0]
            file.truncate(0)
        {check}
        def add(amount):
            balance[0] = plus(balance[0], amount)
        together(*[lambda amount=amount: add(amount) for amount in amounts])
        assert balance[0] == sum(amounts), "an update was lost"
"""


@pytest.mark.parametrize("check", ["pass", "assert amounts"])
def test_imports_are_repeated_when_the_first_run_uses_up_their_work(run, check):
    source = QUEUED_JOBS.format(path="os.path.join(tempfile.mkdtemp(), 'jobs')", fills=True, check=check)
    # A slow first run leaves a checkpoint that still has the work.
    result = run(source, "--faults", "schedule", "--no-checkpoints", runs=300, expect=1)
    assert result["findings"][0]["message"] == "AssertionError: an update was lost"
    assert "Each run repeats the imports" in result["printed"]


def test_a_search_whose_runs_have_no_work_left_tested_nothing(run, tmp_path):
    (tmp_path / "jobs").write_text("1 2")
    result = run(
        QUEUED_JOBS.format(path="'jobs'", fills=False, check="pass"), "--faults", "schedule", expect=2
    )
    assert "on 3 threads" in result["tested"]["nothing"] and "left: jobs" in result["tested"]["nothing"]


def test_a_search_whose_time_ends_before_any_lever_fires_tested_nothing(run):
    result = run("def main():\n    together(list, list)\n", "--time", 0.001, runs=None, expect=2)
    assert result["runs"] == 1 and "before any lever could fire" in result["tested"]["nothing"]


def test_a_pass_names_the_interpreter_and_counts_its_leads(jostle, run, python, tmp_path):
    result = run("def main():\n    together(list, list)\n", runs=20, python=python, expect=0)
    probe = "import sys; print(sys.version.split()[0], getattr(sys, '_is_gil_enabled', lambda: True)())"
    version, gil = subprocess.check_output([python, "-c", probe], text=True).split()
    tested = result["tested"]
    assert (tested["python"], str(tested["gil"])) == (version, gil)
    assert 0 < tested["leads"]["tried"] < 20 and tested["leads"]["left"] > 0
    assert json.loads((tmp_path / "jostle-out/campaign.json").read_text())["tested"] == tested
    assert "nothing was left to try" not in result["printed"]
    documents = [
        jostle("report", "jostle-out", "--format", name).stdout for name in ("html", "junit", "markdown")
    ]
    for text in (result["printed"], *documents):
        assert version in text and ("GIL on" if gil == "True" else "GIL off") in text
        assert f"{tested['leads']['tried']} tried" in text


def test_an_import_that_turns_the_gil_back_on_is_named_first(run, build, free_threaded_python):
    build("slot.c", "slot.so", "-DNEEDS_GIL", python=free_threaded_python)
    result = run("import slot\ndef main():\n    slot.get()\n", runs=2, python=free_threaded_python, expect=0)
    assert (result["tested"]["gil"], result["tested"]["gil_enabled_by"]) == (True, "slot")
    first_row = result["printed"].split("nothing found")[1].splitlines()[1]
    assert "slot turned the GIL back on" in first_row and "PYTHON_GIL=0" in first_row


def test_a_function_in_focus_that_allocates_nothing_is_seen_to_run(run, build):
    build("over.c", "over.so")
    source = """
        import over
        KEPT = [object()] * 1000
        def main():
            over.drop(KEPT[0])
    """
    result = run(source, "--focus", "over", "--faults", "schedule", runs=2, expect=0)
    assert result["tested"]["functions"] == {"ran": ["drop"], "concurrent": []}
    assert "No code of --focus" not in result["printed"]


def test_a_limit_on_file_size_is_named(jostle):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    assert "ulimit -f" in jostle("run", "--", "true", preexec_fn=limit, expect=2).stderr


def test_failed_allocations_keep_to_an_extension_if_one_is_loaded(run, build):
    build("pair.c", "pair.so")
    source = """
        import pair
        def main():
            ballast = [bytearray(n) for n in range(9)]
            pair.make(1, 2)
    """
    result = run(source, expect=1)
    assert result["findings"][0]["blame"]["module"] == "pair.so" and not excused(
        result, "exception-after-fault"
    )


def test_a_library_that_jostle_brings_is_no_extension(run, tmp_path):
    library = tmp_path / "lib/jostle/bundled/runtime/libdecoder.so"
    library.parent.mkdir(parents=True)
    subprocess.run(["clang", "-shared", "-xc", "/dev/null", "-o", library], check=True)
    source = "def main():\n    return [bytearray(n) for n in range(9)]\n"
    result = run(source, "--env", f"LD_PRELOAD={library}", runs=20, expect=0)
    assert excused(result, "exception-after-fault")


def test_a_bug_of_cpythons_own_does_not_end_the_search(run, build):
    build("pair.c", "pair.so")
    source = """
        import faulthandler, pair
        def main():
            order = []
            together(lambda: order.append(1), lambda: order.append(2))
            if order == [2, 1]:
                faulthandler._sigsegv()
    """
    result = run(source, "--faults", "schedule", runs=30, expect=1)
    assert result["findings"][0]["blame"]["owner"] == "cpython" and result["runs"] == 30
    alone = run(source.replace(", pair", ""), "--faults", "schedule", runs=30, expect=1)
    assert alone["runs"] < 30


RECENT = """
    from recent import Recent
    def main():
        cache = Recent()
        def handle(n):
            for i in range(3):
                key = (i + n) % 4
                if not cache.get(key):
                    cache.put(key)
            cache.keys()
        together(lambda: handle(0), lambda: handle(1))
"""


def test_verify_does_not_call_half_a_fix_safe(jostle, run, build, free_threaded_python):
    build("recent.c", "recent.so", python=free_threaded_python)
    found = run(RECENT, "--faults", "schedule", runs=2000, python=free_threaded_python, expect=1)
    build("recent.c", "recent.so", "-DHALF", python=free_threaded_python)
    result = jostle("verify", found["findings"][0]["case"], "--runs", 60, "--json").json
    assert result["verdict"] in ("still-fails", "not-seen")
    assert any("keys (recent.c" in pair for pair in result["tested"]["unlocked_conflicts"])


def test_the_cause_of_half_a_fix_is_the_function_without_a_lock(run, build, free_threaded_python):
    build("recent.c", "recent.so", "-DHALF", python=free_threaded_python)
    found = run(RECENT, "--faults", "schedule", runs=3000, python=free_threaded_python, expect=1)
    assert "keys (recent.c)" in found["findings"][0]["identity"]
