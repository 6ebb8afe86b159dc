"""jostle triage on samples of each format, whole and after the damage that pasting does."""

import base64
import html
import json
import quopri
import resource
import shlex
import textwrap
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "data" / "triage"

# The signature and the first lever of each sample.
EXPECTED = {
    "abseil": ("segv in store::Slot::ready < store::Table::wait_for < store_wait", "schedule"),
    "asan-unsymbolized": ("double-free in address", "schedule"),
    "asan-use-after-free": ("heap-use-after-free in entry_hits < cache_get < main", "schedule"),
    "assert": ("assertion in cache_check", "schedule"),
    "backtrace-symbols": ("crash in store::Slot::ready < store::Table::wait_for < main", "schedule"),
    "backward": ("segv in ready < wait_for < reader_main", "schedule"),
    "faulthandler": ("segv in lookup < <lambda> < <module>", "schedule"),
    "faulthandler-c-stack": ("segv in entry_hits < cache_get < _ctypes.so", "schedule"),
    "folly": ("segv in store::Slot::ready < store::Table::wait_for < store_wait", "schedule"),
    "gdb-crash-handler": ("crash in store::Slot::ready < store::Table::wait_for < main", "schedule"),
    "gdb-deadlock": ("deadlock in journal_append < main", "schedule"),
    "gdb-double-free": ("double-free in cache_evict < main", "schedule"),
    "gdb-profiler": ("segv in read_word < walk_frames < on_tick", "signal"),
    "gdb-python": ("segv in entry_hits < cache_get", "schedule"),
    "gdb-recursion": ("stack-overflow in walk_list < walk_node", "stack"),
    "gdb-threads": ("segv in entry_hits < cache_get < reader_main", "schedule"),
    "glog": ("segv in store::Slot::name < store::Table::find", "schedule"),
    "glog-check": ("assertion in store::Table::find < store_find", "schedule"),
    "glog-sigterm": ("killed in store::Table::wait_for < store_wait", "schedule"),
    "jostle-pool": ("pool-double-release in slot_put < task_finish", "schedule"),
    "jvm": ("segv in entry_hits < cache_get", "schedule"),
    "lldb": ("segv in entry_hits < cache_get < reader_main", "schedule"),
    "llvm": ("segv in jit::Block::parent < jit::compile", "schedule"),
    "lsan": ("memory-leak in cache_fill < main", "alloc"),
    "open-mpi": ("segv in entry_hits < cache_get", "alloc"),
    "paddle": ("segv in store::Slot::ready < store::Table::wait_for < store::Session::Run", "schedule"),
    "prose": ("segv near Cache::evict", "schedule"),
    "python-fatal-error": ("fatal-error in PyThreadState_Get", "schedule"),
    "python-object-assertion": ("fatal-error in PyObject_GC_Track", "schedule"),
    "rust-panic": ("panic in store::table::Table::find < store::Store::__pymethod_get__", "schedule"),
    "system-error": ("bad-error-return in load < <module>", "alloc"),
    "tsan-race": ("data-race in tally_add < main", "schedule"),
    "tvm": ("segv in store::Slot::ready < store::Table::wait_for", "schedule"),
    "ubsan": ("undefined-behavior in tally_add < main", "schedule"),
    "ucx": ("segv in store::Slot::ready < store_wait", "alloc"),
    "ucx-lines": ("segv in journal_close < store_close", "schedule"),
    "valgrind": ("heap-use-after-free in entry_hits < cache_get < main", "schedule"),
}


def sample(name):
    return (SAMPLES / f"{name}.txt").read_text()


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def word_wrapped(width, prefix=""):
    options = {"break_long_words": False, "break_on_hyphens": False}
    return each_line(
        lambda line: "\n".join(prefix + row for row in textwrap.wrap(line, width, **options) or [""])
    )


def cut_at_column(width):
    return each_line(lambda line: "\n".join(line[at : at + width] for at in range(0, len(line), width)))


def mail(encoding, encode):
    headers = f"From list Mon Jan  6 10:00:00 2025\nContent-Transfer-Encoding: {encoding}\n\n"
    return lambda text: headers.encode() + encode(text.encode())


DAMAGE = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16-unmarked": lambda text: text.encode("utf-16-le"),
    "no-indentation": each_line(str.strip),
    "collapsed-spaces": each_line(lambda line: " ".join(line.split())),
    "doubled-hash": lambda text: text.replace("#0 ", "##0 "),
    "double-spaced": each_line(lambda line: line + "\n"),
    "quoted-twice": each_line(lambda line: "> > " + line),
    "fenced": lambda text: f"It fails, see #12 (and #13).\n\n```text\n{text}```\n\nThanks!\n",
    "inline-fence": lambda text: f"```{text.strip()}```\n",
    "actions-log": each_line(lambda line: "2025-01-06T10:00:00.1234567Z " + line),
    "jenkins-log": each_line(lambda line: "[2025-01-06T10:00:00.123Z] [gw1] " + line),
    "syslog": each_line(lambda line: "Jan  6 10:00:00 host app[412]: " + line),
    "container-log": each_line(lambda line: "web-1  | " + line),
    "container-build": each_line(lambda line: "#14 3.217 " + line),
    "pytest-failure": each_line(lambda line: "E       " + line),
    "colours": each_line(lambda line: "\x1b[1m\x1b[31m" + line.replace(" in ", " in \x1b[33m") + "\x1b[0m"),
    "html": lambda text: "<pre><code>" + html.escape(text).replace("\n", "<br>\n") + "</code></pre>\n",
    "curly-quotes": lambda text: text.replace('File "', "File \u201c").replace('", line', "\u201d, line"),
    "json-string": lambda text: json.dumps({"body": text}),
    "quoted-printable": mail("quoted-printable", quopri.encodestring),
    "base64": mail("base64", base64.encodebytes),
    "twice": lambda text: f"{text}\nAnd again:\n\n{text}",
    "wrapped-60": word_wrapped(60),
    "wrapped-72": word_wrapped(72),
    "wrapped-100": word_wrapped(100),
    "wrapped-and-quoted": word_wrapped(70, "> "),
    "terminal-80": cut_at_column(80),
    "terminal-120": cut_at_column(120),
}


@pytest.fixture
def triage(jostle, tmp_path):
    def run(content):
        (tmp_path / "report.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
        return jostle("triage", "--json", "report.txt", expect=0).json["reports"]

    return run


def test_every_sample_has_an_expected_result():
    assert {path.stem for path in SAMPLES.iterdir()} == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_sample(triage, name):
    [report] = triage(sample(name))
    assert (report["signature"], report["faults"][0]) == EXPECTED[name]
    assert list(report["reasons"]) == report["faults"]
    assert report["signature"].startswith(report["kind"])


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_changes_no_signature(jostle, tmp_path, damage):
    for name in EXPECTED:
        content = DAMAGE[damage](sample(name))
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    reports = jostle("triage", "--json", *EXPECTED, expect=0).json["reports"]
    found = {(report["file"], report["signature"]) for report in reports}
    assert found == {(name, signature) for name, (signature, _) in EXPECTED.items()}


def test_a_cut_off_report_keeps_the_frames_that_it_has(triage):
    text = sample("asan-use-after-free")
    [report] = triage(text[: text.index("#2") + 8])
    assert report["signature"] == "heap-use-after-free in entry_hits < cache_get"


def test_a_report_without_its_first_line_takes_the_kind_from_its_last(triage):
    text = sample("asan-use-after-free")
    [report] = triage(text[text.index("    #0") :])
    assert report["signature"] == EXPECTED["asan-use-after-free"][0]


def test_a_cut_off_copy_counts_as_the_same_report(triage):
    text = sample("gdb-python")
    [report] = triage(text[: text.index("#1")] + "\nIn full:\n\n" + text)
    assert report["frames"][:2] == ["entry_hits", "cache_get"]


def test_different_reports_in_one_file_stay_apart(triage):
    names = ["tsan-race", "faulthandler", "ubsan", "valgrind", "gdb-double-free", "lsan", "assert"]
    reports = triage("\n".join(map(sample, names)))
    assert [report["signature"] for report in reports] == [EXPECTED[name][0] for name in names]


def test_a_python_dump_and_the_backtrace_after_it_are_one_report(triage):
    [report] = triage(sample("faulthandler") + "\nUnder gdb:\n\n" + sample("gdb-python"))
    assert (report["native"][0]["function"], report["python"][0]["function"]) == ("entry_hits", "lookup")


def test_a_thread_that_did_not_fail_is_not_blamed(triage):
    [report] = triage(sample("faulthandler").replace("Current thread", "Thread"))
    assert (report["signature"], report["python_of_other_thread"][0]["function"]) == ("segv", "lookup")


@pytest.mark.parametrize("name", ["asan-use-after-free", "valgrind"])
def test_who_freed_and_allocated(triage, name):
    [report] = triage(sample(name))
    assert [report[stack][1]["function"] for stack in ("freed", "allocated")] == ["cache_evict", "cache_fill"]


def test_a_frame_without_symbols_keeps_its_module_and_offset(triage):
    [report] = triage(
        "==1==ERROR: AddressSanitizer: SEGV on unknown address 0x0\n  #0 0x55  (/a b/c.so+0x1234)\n"
    )
    assert (report["native"][0]["module"], report["native"][0]["offset"]) == ("/a b/c.so", 0x1234)


def test_prose_is_marked_as_such(triage, jostle):
    [report] = triage(sample("prose"))
    assert (report["has_trace"], report["symptoms"]) == (False, ["segmentation fault"])
    assert report["frames"] == ["Cache::evict", "on_complete"]
    versions = {version["name"]: version["version"] for version in report["versions"]}
    assert versions == {"python": "3.12.4", "ubuntu": "22.04", "cachelib": "2.0.1"}
    assert "from the prose, not from a stack" in jostle("triage", "report.txt", expect=0).stdout


def test_duplicates_are_grouped_across_files_and_formats(jostle):
    names = ["ubsan", "lldb", "tsan-race", "gdb-threads", "faulthandler-c-stack", "faulthandler"]
    result = jostle("triage", "--json", *(SAMPLES / f"{name}.txt" for name in names), expect=0).json
    assert [group["reports"] for group in result["groups"]] == [[1, 3, 4, 5], [0], [2]]


def test_recursion_is_folded(jostle):
    shown = jostle("triage", SAMPLES / "gdb-recursion.txt", expect=0).stdout
    assert shown.count("bugs.c:") == 2
    assert "these 2 frames repeat, at least 12 times" in shown


def test_text_from_a_report_stays_text(triage, jostle):
    script = "a'; $(touch x) b.py"
    [report] = triage(f'Fatal Python error: \u009b2J\n  File "{script}", line 1 in <module>\n')
    assert shlex.split(report["command"])[-1] == script
    assert "\u009b" not in jostle("triage", "report.txt", expect=0).stdout


@pytest.mark.parametrize(
    "content",
    [
        "",
        "test_segfault PASSED\n3 passed, no segfaults\n#1 is fixed (see #2)\nThread 2: done\n",
        sample("system-error").replace("SystemError", "ValueError"),
    ],
)
def test_a_file_with_no_crash_says_so(jostle, tmp_path, content):
    (tmp_path / "log").write_text(content)
    result = jostle("triage", "--json", "log", expect=2)
    assert "no crash found in log" in result.stderr
    assert result.json["reports"] == []


def test_files_that_cannot_be_read(jostle, tmp_path):
    (tmp_path / "log.gz").write_bytes(b"\x1f\x8b\x08")
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate(2**30 + 1)
    for name, reason in [("log.gz", "zcat"), ("huge", "1 GiB"), ("absent", "No such file"), (".", "folder")]:
        assert reason in jostle("triage", name, expect=2).stderr


def test_a_log_larger_than_the_memory_limit_is_read(jostle):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (8 << 20, 8 << 20))

    log = "step finished in 0.2 s\n" * 300_000 + "x" * 10_000_000 + "\n" + sample("tsan-race")
    [report] = jostle("triage", "--json", "-", input=log, preexec_fn=limit_memory, expect=0).json["reports"]
    assert (report["kind"], report["line"]) == ("data-race", 300_003)


def test_reports_past_the_limit_are_counted(jostle):
    log = "".join(f"app: a.c:1: f{number}: Assertion `x' failed.\n" for number in range(1003))
    result = jostle("triage", "--json", "-", input=log, expect=0)
    assert len(result.json["reports"]) == 1000
    assert "the other 3" in result.stderr
