"""The `jostle` package, and `jostle fuzz` on Python harnesses."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest
from conftest import ROOT
from flawed_module import OURS, build, case_of

COMMON = ["--python", sys.executable, "-seed=1", "-jobs=1", "--json"]


def test_outside_jostle_every_draw_is_the_plainest():
    source = """
        import jostle
        calls = []
        jostle.interleave([lambda: calls.append(1), lambda: calls.append(2)], threads=3)
        print(jostle.is_active(), jostle.choose("xy"), jostle.boolean(), jostle.bytes(9, 2), calls)
        print([jostle.integer(*ends) for ends in [(-5, 5), (3, 10**30), (-900, -7), (4, 4)]])
        print(jostle.concurrently(lambda: "a", lambda: "b"))
    """
    command = [sys.executable, "-B", "-c", textwrap.dedent(source)]
    assert subprocess.check_output(command, cwd=ROOT / "python", text=True).splitlines() == [
        "False x False b'\\x00\\x00' [1, 1, 1]",
        "[0, 3, -7, 4]",
        "['a', 'b']",
    ]


def test_integer_stays_in_its_range_for_any_bytes():
    source = """
        import jostle, random
        jostle._draw = lambda draws=random.Random(1): draws.randrange(256)
        for low, high in [(0, 256), (-300, 2), (-200, 200), (-130, 130), (-2**70, -2**69), (5, 9)]:
            drawn = [jostle.integer(low, high) for _ in range(2000)]
            assert (min(drawn), max(drawn)) == (low, high), (low, high)
    """
    subprocess.run([sys.executable, "-B", "-c", textwrap.dedent(source)], cwd=ROOT / "python", check=True)


def test_drawn_data_is_searched_and_replayed(jostle, tmp_path):
    (tmp_path / "harness.py").write_text(
        "import jostle\n"
        "def fuzz():\n"
        "    word, number = jostle.choose(['a', 'b', 'c']), jostle.integer(0, 9)\n"
        "    assert word != 'c' or number < 7, word\n"
    )
    (tmp_path / "corpus").mkdir()
    result = jostle(
        "fuzz", "harness.py:fuzz", "corpus", "-runs=300", "--faults", "schedule", *COMMON, expect=1
    )
    assert case_of(result.json, tmp_path)["message"] == "AssertionError: c"


def test_generic_harness_finds_reentry_and_saves_a_plain_script(jostle, tmp_path):
    env = {"PYTHONPATH": str(build())}
    arguments = ["--module", "flawed", "--make", "Shelf()", "-runs=9000", "--strategies", "data", *COMMON]
    result = jostle("fuzz", *arguments, env=env, expect=1)
    case = case_of(result.json, tmp_path)
    assert "shelf_get" in case["signature"]
    assert case["blame"] == OURS
    script = tmp_path / result.json["findings"][0]["case"] / "script.py"
    assert script.read_text() in result.stderr
    assert "jostle" not in script.read_text()
    plain = subprocess.run([sys.executable, script], env={**os.environ, **env, "TMPDIR": str(tmp_path)})
    assert plain.returncode == -signal.SIGSEGV


def test_generic_harness_passes_the_twin(jostle):
    arguments = ["--module", "flawed", "--make", "flawed.Shelf()", "-runs=150", *COMMON]
    assert (
        jostle("fuzz", *arguments, env={"PYTHONPATH": str(build(fixed=True))}, expect=0).json["runs"] == 150
    )


def test_waits_that_the_calls_asked_for_are_notes(jostle):
    arguments = ["--module", "threading", "--make", "Lock()", "-runs=40", "--faults", "schedule", *COMMON]
    assert any("generated arguments" in note for note in jostle("fuzz", *arguments, expect=0).json["notes"])


def test_generated_calls_are_confined(jostle, tmp_path):
    """The maker runs once unconfined, and then in each run, where it must be refused."""
    (tmp_path / "prober.py").write_text(
        textwrap.dedent(f"""
            import ctypes, os, socket
            LOADER = os.getpid()
            def is_refused(action):
                try:
                    action()
                except (PermissionError, MemoryError):
                    return True
            def make():
                open("own file", "w").close()
                if os.getpid() != LOADER:
                    assert is_refused(lambda: os.kill(LOADER, 0))
                    assert is_refused(lambda: os.execv("/bin/false", ["false"]))
                    assert is_refused(socket.socket)
                    assert is_refused(lambda: bytes(2**31))
                    has_landlock = ctypes.CDLL(None).syscall(444, None, 0, 1) > 0
                    assert not has_landlock or is_refused(lambda: open({str(tmp_path / "out")!r}, "w"))
                return [0]
        """)
    )
    jostle("fuzz", "--module", "prober", "--make", "make()", "-runs=1", *COMMON, expect=0)
    assert not (tmp_path / "own file").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--module", "absent_module", "--make", "1"], "cannot import absent_module"),
        (["--module", "os"], "say how to make an object"),
        (["--module", "collections", "--make", "deque("], "is not one"),
        (["--module", "collections", "--make", "deque(1)"], "raised TypeError"),
        (["--module", "collections", "--make", "object()"], "no method to call"),
        (["harness.py", "-dict=words"], "does not take libFuzzer's -dict=words"),
        (["harness.py", "absent"], "is not a folder"),
    ],
)
def test_bad_input_is_explained(jostle, arguments, words):
    assert words in jostle("fuzz", *arguments, *COMMON, expect=2).stderr
