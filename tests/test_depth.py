"""Bugs that no plain interleaving shows: the real GIL, long sleeps, misused locks and store buffers."""

import json
import platform
import sys
import textwrap

import pytest
from conftest import BUILD, ROOT, get_python, output_of

DATA = ROOT / "tests" / "data" / "depth"
ALWAYS = {"failed": 10, "tried": 10}
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="store buffers are modelled on x86-64")


@pytest.fixture
def search(jostle):
    def search(*arguments, runs=60, expect):
        return jostle(
            "run", "--json", "--seed", 1, "--jobs", 1, "--runs", runs, *arguments, expect=expect
        ).json

    return search


@pytest.fixture
def build(tmp_path):
    def build(name, *flags):
        output_of("cc", "-O2", "-g", "-pthread", *flags, DATA / f"{name}.c", "-o", tmp_path / name)
        return tmp_path / name

    return build


def story_of(finding, folder):
    return " / ".join(
        step["text"] for step in json.loads((folder / finding["case"] / "case.json").read_text())["story"]
    )


def test_a_request_for_the_gil_outlives_its_thread(search):
    options = ["--faults", "shutdown", DATA / "daemon.py"]
    (finding,) = search("--python", get_python("3.10.4"), *options, runs=150, expect=1)["findings"]
    assert (finding["kind"], finding["replays"]) == ("deadlock", ALWAYS)
    search("--python", get_python("3.10.8"), *options, runs=150, expect=0)


def test_a_long_sleep_ends_before_the_thread_that_it_waits_for(search, build, tmp_path):
    (finding,) = search("--faults", "schedule", "--", build("sleeper"), expect=1)["findings"]
    assert (finding["signature"].split(" (")[0], finding["replays"]) == ("segv in count", ALWAYS)
    assert "sleeps have ended" in story_of(finding, tmp_path)
    search("--faults", "schedule", "--", build("sleeper", "-DFIXED"), expect=0)


def test_an_exception_after_a_long_sleep_is_a_note(search, tmp_path):
    source = """
        import threading, time
        def main():
            done = []
            threading.Thread(target=done.append, args=(1,)).start()
            time.sleep(5)
            assert done
    """
    (tmp_path / "target.py").write_text(textwrap.dedent(source))
    result = search("--python", sys.executable, "--strategies", "sleeps", "target.py:main", expect=0)
    assert any("early timeout explains" in note and "AssertionError" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("destroyed", "after it was destroyed"),
        ("held", "a mutex is destroyed while it is held"),
        ("read", "a read-write lock is destroyed while it is held"),
        ("foreign", "a mutex is unlocked while another thread holds it"),
        ("awaited", "a condition variable is destroyed while a thread waits on it"),
    ],
)
def test_a_misused_lock_is_a_finding(search, build, scenario, message):
    finding = search("--until", message, "--", build("locks"), scenario, expect=1)["findings"][-1]
    assert (finding["kind"], finding["replays"]) == ("mutex-misuse", ALWAYS)
    assert message in finding["message"]
    search("--", build("locks", "-DFIXED"), scenario, expect=0)


def test_a_librarys_habit_is_a_note_unless_it_is_in_focus(search, build, tmp_path):
    build("sloppy", "-O0", "-shared", "-fPIC").rename(tmp_path / "libsloppy.so")
    (tmp_path / "target.py").write_text("import ctypes\nmain = ctypes.CDLL('./libsloppy.so').reset\nmain()")
    options = ["--python", sys.executable, "--faults", "gc", "target.py"]
    result = search(*options, runs=5, expect=0)
    assert any("no thread holds it, in" in note and "libsloppy.so" in note for note in result["notes"])
    assert search("--focus", "sloppy", *options, expect=1)["findings"][0]["kind"] == "mutex-misuse"


def test_a_program_with_a_status_of_its_own_is_searched(search, build, jostle):
    (finding,) = search("--", build("status"), expect=1)["findings"]
    assert (finding["message"], finding["replays"]) == ("the process exited with status 6", ALWAYS)
    jostle("replay", finding["case"], expect=1)
    assert "exits with status 7" in search("--", build("status", "-DFIXED"), expect=0)["notes"][0]


@on_x86
def test_dekkers_lock_needs_its_fence(search, tmp_path):
    (finding,) = search("--", BUILD / "patterns" / "weak" / "dekker", runs=100, expect=1)["findings"]
    assert (finding["kind"], finding["replays"]) == ("assertion", ALWAYS)
    assert "store buffer" in story_of(finding, tmp_path)
    search("--", BUILD / "patterns" / "weak" / "dekker-fixed", runs=300, expect=0)


@on_x86
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_store_is_held_only_where_x86_could_hold_it(search, build, level):
    options = ["--strategies", "trace,store-buffers", "--", build("fences", level)]
    (finding,) = search(*options, "none", expect=1)["findings"]
    assert "seen[0] || seen[1]" in finding["message"]
    for kind in ("mfence", "membarrier", "mprotect"):
        search(*options, kind, expect=0)
