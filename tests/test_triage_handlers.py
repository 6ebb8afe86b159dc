"""jostle triage on what crash handlers print: which frames name a crash, and finding their lines."""

import ctypes.util
import os
import socket
import subprocess
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "data" / "triage"


def sample(name):
    return (SAMPLES / f"{name}.txt").read_text()


@pytest.fixture
def triage(jostle, tmp_path):
    def run(*texts, options=()):
        for number, text in enumerate(texts):
            (tmp_path / f"{number}.txt").write_text(text)
        names = [f"{number}.txt" for number in range(len(texts))]
        return jostle("triage", "--json", *names, *options, expect=0).json

    return run


def signatures(result):
    return [group["signature"] for group in result["groups"]]


def test_crashes_that_differ_only_in_abseils_pc_line_stay_apart(triage):
    result = triage(sample("abseil"), sample("abseil").replace("Slot::ready", "Index::grow"))
    assert [report["frames"][0] for report in result["reports"]] == [
        "store::Slot::ready",
        "store::Index::grow",
    ]
    assert len(result["groups"]) == 2


def test_a_pc_line_alone_names_the_crash(triage):
    assert signatures(triage("".join(sample("abseil").splitlines(True)[:2]))) == [
        "segv in store::Slot::ready"
    ]


def test_one_crash_is_one_group_whichever_handler_printed_it(triage):
    assert len(triage(*map(sample, ["abseil", "folly", "paddle", "tvm", "ucx"]))["groups"]) == 1


@pytest.mark.parametrize(("name", "kept"), [("glog", 6), ("ucx", 5), ("ucx-lines", 4), ("folly", 5)])
def test_frames_of_libc_and_handlers_neither_name_nor_merge(triage, name, kept):
    top = "".join(sample(name).splitlines(True)[:kept])
    result = triage(top, top)
    assert signatures(result) == ["segv", "segv"]
    assert result["reports"][0]["frames"] == []


WAITS = """\
#0  0x00007f51d3b25e2e in {} () from /lib/x86_64-linux-gnu/libc.so.6
#1  0x00007f51d2041b10 in serve (port=80) at server.c:12
"""


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (sample("glog-sigterm"), "killed"),
        (sample("abseil").split("[2025")[0].replace("SIGSEGV", "SIGTERM"), "killed"),
        (sample("folly").replace("11 (SIGSEGV)", "15 (SIGTERM)"), "killed"),
        ("Program received signal SIGTERM, Terminated.\n" + WAITS.format("__lll_lock_wait"), "killed"),
        ("Program terminated with signal SIGQUIT, Quit.\n" + WAITS.format("futex_wait"), "killed"),
        ('Stack (most recent call first):\n  File "a.py", line 1 in f\nTerminated\n', "killed"),
        ("Program received signal SIGINT, Interrupt.\n" + WAITS.format("epoll_wait"), "timeout"),
        ("Program received signal SIGINT, Interrupt.\n" + WAITS.format("__lll_lock_wait"), "deadlock"),
        (sample("glog") + "Killed\n", "segv"),
    ],
)
def test_a_killed_or_idle_job_is_no_deadlock(triage, text, kind):
    assert [report["kind"] for report in triage(text)["reports"]] == [kind]


def test_a_killed_job_is_told_as_such(jostle):
    shown = jostle("triage", SAMPLES / "glog-sigterm.txt", expect=0).stdout
    assert "SIGTERM" in shown
    assert "It did not crash" in shown


@pytest.mark.parametrize(
    "text",
    [
        "step 1\nKilled\nexit code 137\n",
        sample("paddle").split("FatalError")[0] + "InvalidArgumentError: no such axis\n",
        "ValueError: [10:00:00] src/data.cc:12: Check failed: rows > 0\n",
    ],
)
def test_what_is_no_crash(jostle, text):
    assert "no crash found" in jostle("triage", "-", input=text, expect=2).stderr


def test_panics_without_a_backtrace_are_told_apart_by_their_lines(triage):
    new = "thread 'main' (412) panicked at src/table.rs:{}:14:\nno such slot\n"
    old = "thread 'main' panicked at 'no such slot', src/table.rs:57:14\n"
    result = triage(new.format(57) + new.format(90), old, sample("rust-panic"))
    assert [group["reports"] for group in result["groups"]] == [[0, 2, 3], [1]]
    assert result["reports"][0]["message"].endswith("57:14: no such slot")


def test_a_panic_that_cannot_unwind_is_one_report(triage):
    first = sample("rust-panic").split("Traceback")[0]
    second = first.replace("src/table.rs:57:14:", "library/core/src/panicking.rs:226:5:").replace("find", "x")
    [report] = triage(first + second + "Aborted (core dumped)\n")["reports"]
    assert (report["kind"], report["frames"][0]) == ("panic", "store::table::Table::find")


def test_a_long_trace_printed_from_the_outside_keeps_its_inner_end(triage):
    frames = [f'#{n}    Object "/srv/lib.so", at 0x7f12, in f{n}()\n' for n in reversed(range(300))]
    result = triage("Stack trace (most recent call last):\n" + "".join(frames))
    assert signatures(result) == ["crash in f0 < f1 < f2"]
    assert result["losses"] == [{"limit": "report-frames", "count": 44}]


PROGRAM = """\
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>
static void on_signal(int number) {
    void *frames[16];
    backtrace_symbols_fd(frames, backtrace(frames, 16), 2);
    _exit(number);
}
static int read_slot(volatile int *slot) {
    return *slot; // line 10
}
void find_slot(void) {
    read_slot(0); // line 13
}
int main(void) {
    signal(SIGSEGV, on_signal);
    find_slot(); // line 17
    return 0;
}
"""
LINES = [("read_slot", 10), ("find_slot", 13), ("main", 17)]


@pytest.fixture
def crash(tmp_path):
    """Builds and runs a program whose handler prints its trace."""

    def run(*flags):
        (tmp_path / "app.c").write_text(PROGRAM)
        subprocess.run(["cc", "-g", "-rdynamic", *flags, "app.c", "-o", "app"], cwd=tmp_path, check=True)
        return subprocess.run([tmp_path / "app"], capture_output=True, text=True, check=False).stderr

    return run


def lines(result):
    frames = result["reports"][0]["native"]
    return [(frame["function"], frame["line"]) for frame in frames if frame["line"]][:3]


@pytest.mark.parametrize("flags", [["-pie", "-fPIE"], ["-no-pie"]])
def test_offsets_become_lines_where_the_binary_is_at_its_path(triage, crash, flags):
    assert lines(triage(crash(*flags))) == LINES


@pytest.mark.parametrize("options", [["app"], ["--binary", "app"]])
def test_a_binary_from_another_machine_is_given(triage, crash, tmp_path, options):
    text = crash().replace(str(tmp_path), "/elsewhere")
    assert lines(triage(text)) == []
    assert lines(triage(text, options=options)) == LINES


def test_another_build_is_not_used(triage, jostle, crash, tmp_path):
    text = crash("-Wl,--build-id=0x12ab12ab")
    offset = text.splitlines()[2].split("+")[1].split(")")[0]
    frame = f"==1==ERROR: AddressSanitizer: SEGV on unknown address 0x0\n  #0 0x55  (/x/app+{offset})"
    assert lines(triage(frame + " (BuildId: 12ab12ab)\n", options=["app"])) == LINES[:1]
    [report] = triage(frame + " (BuildId: 34cd)\n", options=["app"])["reports"]
    assert (report["signature"], report["notes"]) == (
        "segv in app",
        ["app is not the build that crashed, so it was not used"],
    )

    (tmp_path / "old.txt").write_text(text)
    os.utime(tmp_path / "old.txt", (1, 1))
    assert "is newer than the report" in jostle("triage", "old.txt", expect=0).stdout


def test_debuginfod_is_asked_only_on_request(triage, crash, tmp_path, monkeypatch):
    text = crash("-s")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
        monkeypatch.setenv("DEBUGINFOD_RETRY_LIMIT", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        triage(text)
        with pytest.raises(BlockingIOError):
            server.accept()
        if not ctypes.util.find_library("debuginfod"):
            pytest.skip("libdebuginfod is not installed, so nothing could have asked")
        monkeypatch.setenv("JOSTLE_DEBUGINFOD", "1")
        triage(text)
        server.accept()[0].close()
