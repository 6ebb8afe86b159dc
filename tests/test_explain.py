"""jostle explain, and through it the text that run, replay and shrink print."""

import os
import pty
import re
import shlex
import subprocess

import pytest
import report_samples as samples
from conftest import JOSTLE


@pytest.fixture
def explain(jostle, tmp_path):
    def run(case, *options, name="case"):
        samples.write_case(tmp_path / name, case)
        return jostle("explain", *options, "--", name, expect=0).stdout

    return run


def failing_in(*native):
    return samples.minimal(threads=[{"id": 1, "failed": True, "native": list(native)}])


def test_brief_tells_the_story_and_the_three_stacks(explain):
    assert explain(samples.use_after_free(), "--brief") == (
        "found   heap-use-after-free in cache_get (cache.c:21)    run 41, 0.3 s, replays 10/10\n"
        "        read of 8 bytes from freed memory\n"
        "needs   one thread switch and one garbage collection\n"
        "        T1  cache_get    cache.c:19  test_cache.py:7   has read the entry, and is stopped\n"
        "        T2  cache_evict  cache.c:36  test_cache.py:11  frees it\n"
        "        T1  cache_get    cache.c:21  test_cache.py:7   reads it again\n"
        "memory  8 bytes into a block of 48 bytes\n"
        "blame   cache (the code under test)\n"
        "replay  jostle replay case\n"
        "\n"
        "T1 failed here\n"
        "  native  cache_get  cache.c:21\n"
        "  Python  reader     test_cache.py:7\n"
        "\n"
        "T2 freed the block here\n"
        "  native  free         libc.so.6+0x891f5\n"
        "          cache_evict  cache.c:36  (inlined)\n"
        "          cache_put    cache.c:44\n"
        "  Python  writer       test_cache.py:11\n"
        "\n"
        "T0 allocated the block here\n"
        "  native  malloc            libc.so.6+0x891f5\n"
        "          entry_new         cache.c:7\n"
        "          cache_put         cache.c:46\n"
        "  Python  test_two_writers  test_cache.py:15\n"
    )


def test_each_level_adds_to_the_last(explain):
    full, everything = explain(samples.use_after_free()), explain(samples.use_after_free(), "--all")
    for text in (full, everything):
        assert "T0 waits for T1 to end" in text
        assert text.endswith("  warming the cache\n\n  reader started\n")
        assert '.py", line' not in text
    for plumbing in ("_PyEval_EvalFrameDefault", "_bootstrap_inner", "clone3"):
        assert plumbing in everything
        assert plumbing not in full


def test_recursion_is_folded_unless_all_is_asked_for(explain):
    folded = explain(samples.stack_overflow())
    assert re.search(
        r"400 times over \(800 frames\):\n +\| node_dealloc .*\n +\| node_clear .*\n +tree_drop", folded
    )
    assert explain(samples.stack_overflow(), "--all").count("node_dealloc") == 400


def test_an_overflow_in_the_interpreter_shows_its_cycle(explain):
    text = explain(failing_in(*samples.CALLS * 100))
    assert "100 times over" in text
    assert all(f"| {frame['function']}" in text for frame in samples.CALLS)


def test_a_gap_between_frames_is_counted(explain):
    text = explain(failing_in(samples.ours("inner", 1), *samples.CALLS, samples.ours("outer", 2)))
    assert re.search(r"inner .*\n +\.\.\. 3 frames hidden\n +outer", text)


def test_brief_cuts_a_long_stack_and_says_so(explain):
    text = explain(failing_in(*(samples.ours(f"level_{n}", n + 1) for n in range(20))), "--brief")
    assert "level_7 " in text and "level_8 " not in text
    assert "... 12 more frames" in text


def test_a_frame_without_a_symbol_shows_its_module_and_offset(explain):
    text = explain(failing_in({"module": "/opt/libzip.so", "offset": 0x1234}))
    assert text.startswith("found   segv in libzip.so+0x1234\n")


def test_a_deadlock_puts_the_cycle_first_and_merges_the_crowd(explain):
    text = explain(samples.deadlock(bystanders=498), "--brief")
    assert re.findall(r"^T\d.*", text, re.M) == [
        "T499 waits for a mutex that T500 holds",
        "T500 waits for the GIL, which T499 holds",
        "T1, T2, T3, T4 and 494 more: each waits for a mutex that T499 holds",
    ]


def test_brief_stays_short_for_a_huge_case_and_full_has_every_thread(explain):
    hung = {**samples.crowded(), "kind": "deadlock"}
    brief = explain(hung, "--brief")
    assert len(brief.splitlines()) < 50
    assert "... 288 more rows" in brief and "and 494 more threads" in brief
    assert len(re.findall(r"^T\d+ ", explain(hung), re.M)) == 500


def test_a_crash_that_never_replayed_has_no_replay_command(explain):
    text = explain(samples.stress_only())
    assert "replay  seen only under stress, and not replayable\n" in text
    assert "jostle replay" not in text and "needs" not in text


def test_a_failure_on_the_empty_tape_needs_no_lever(explain):
    assert "needs   no lever" in explain(samples.minimal(faults=[], replays={"failed": 10, "tried": 10}))


@pytest.mark.parametrize(
    ("offset", "words"),
    [
        (-1, "1 byte before"),
        (0, "the start of"),
        (48, "just past the end of"),
        (50, "2 bytes past the end of"),
    ],
)
def test_the_place_in_the_block(explain, offset, words):
    text = explain(samples.minimal(memory={"size": 48, "offset": offset}))
    assert f"memory  {words} a block of 48 bytes\n" in text


@pytest.mark.parametrize(("name", "operand"), [("it's $(a) b", "it's $(a) b"), ("-x", "./-x")])
def test_the_replay_command_can_be_pasted(explain, name, operand):
    command = explain(samples.minimal(), name=name).splitlines()[-1]
    assert shlex.split(command) == ["replay", "jostle", "replay", operand]


def test_hostile_text_cannot_drive_the_terminal_or_forge_a_line(explain):
    text = explain(samples.with_hostile_text(samples.use_after_free()), "--all")
    assert not re.search("[\x00-\x08\x0b-\x1f\u202e]", text)
    assert r"\x1b[31m" in text
    assert re.findall(r"^replay .*", text, re.M) == ["replay  jostle replay case"]


@pytest.mark.parametrize(
    ("env", "coloured"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_on_a_terminal(tmp_path, env, coloured):
    case = samples.write_case(tmp_path / "case", samples.minimal())
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stdout:
        subprocess.run([JOSTLE, "explain", case], stdout=stdout, env={"TERM": "xterm", **env}, check=True)
        assert (b"\x1b[" in os.read(shown.fileno(), 4096)) == coloured


def test_what_is_not_a_case_is_refused(jostle, tmp_path):
    assert "No such file" in jostle("explain", "missing", expect=2).stderr
    assert "holds no case" in jostle("explain", ".", expect=2).stderr
    assert "one case folder" in jostle("explain", expect=2).stderr
    samples.write_case(tmp_path / "newer", samples.minimal(format=99))
    assert "upgrade Jostle" in jostle("explain", "newer", expect=2).stderr
