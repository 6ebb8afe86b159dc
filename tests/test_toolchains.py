"""Binaries as other tools make them: fortified, optimized by BOLT, or rewritten by patchelf."""

import json
import os
import platform
import re
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, get_python, output_of

SOURCES = ROOT / "tests" / "data" / "toolchains"
REPEATABLE = ["--seed", 1, "--jobs", 1, "--json"]
WAITS = ["read", "recv", "recvfrom", "poll", "ppoll"]
LONG_PATH = ":".join(f"/no/such/folder/{number}" for number in range(200))


@pytest.fixture(scope="session")
def fortified(tmp_path_factory):
    program = tmp_path_factory.mktemp("fortified") / "fortified"
    output_of("clang", "-g", SOURCES / "fortified.c", "-o", program)
    return program


@pytest.mark.parametrize("call", WAITS)
def test_a_fortified_wait_takes_virtual_time(jostle, fortified, call):
    result = jostle("run", *REPEATABLE, "--runs", 1, "--", fortified, call, expect=0).json
    assert result["runs"] == 1 and not [note for note in result["notes"] if "real time" in note]


@pytest.mark.parametrize("call", WAITS)
def test_a_fortified_call_still_checks_its_buffer(jostle, fortified, tmp_path, call):
    result = jostle("run", *REPEATABLE, "--runs", 1, "--no-shrink", "--", fortified, call, "over", expect=1)
    case = json.loads((tmp_path / result.json["findings"][0]["case"] / "case.json").read_text())
    assert "buffer overflow detected" in case["output"]


def test_fortified_printing_in_a_handler_is_unsafe(jostle, fortified):
    result = jostle("run", *REPEATABLE, "--runs", 50, "--faults=signal", "--", fortified, "print", expect=1)
    assert result.json["findings"][0]["kind"] == "signal-unsafe-call"


needs_bolt = pytest.mark.skipif(platform.machine() != "x86_64", reason="BOLT has been tried only on x86-64")


def bolt(binary, *options):
    tool = shutil.which("llvm-bolt-19") or shutil.which("llvm-bolt") or pytest.skip("BOLT is not installed")
    output_of(tool, binary, "-o", f"{binary}.new", *options)
    os.replace(f"{binary}.new", binary)
    kinds = re.findall(r"^ +LOAD .* (R[ W][ E]) ", output_of("readelf", "-lW", binary), re.M)
    assert "R E" in kinds[kinds.index("RW ") :], "no code was put after the data"


def patchelf(binary):
    output_of("patchelf", "--add-rpath", LONG_PATH, binary)


@needs_bolt
@pytest.mark.parametrize("form", ["program", "library"])
@pytest.mark.parametrize("tools", [[bolt], [patchelf], [bolt, patchelf]], ids=["bolt", "patchelf", "both"])
def test_a_thread_is_stopped_inside_a_rewritten_binary(jostle, tmp_path, tools, form):
    program, library = tmp_path / "program", tmp_path / "libcounter.so"
    (tmp_path / "main.c").write_text("int count_twice(void); int main(void) { return count_twice(); }")
    compiler = ["clang", "-O1", "-fPIC", "-pthread", "-Wl,--emit-relocs"]
    output_of(*compiler, "-shared", SOURCES / "counter.c", "-o", library)
    counter = library if form == "library" else SOURCES / "counter.c"
    output_of(*compiler, tmp_path / "main.c", counter, "-o", program)
    for tool in tools:
        tool(library if form == "library" else program)
    result = jostle("run", *REPEATABLE, "--runs", 50, "--faults=schedule", "--", program, expect=1)
    (finding,) = result.json["findings"]
    (choice,) = json.loads((tmp_path / finding["case"] / "case.json").read_text())["choices"]
    assert choice["at_instruction"] and choice["native"][0]["function"] == "add"


def copy_of_python(version, folder):
    original = Path(get_python(version)).resolve()
    (folder / "bin").mkdir()
    (folder / "lib").symlink_to(original.parents[1] / "lib")
    return shutil.copy(original, folder / "bin")


@needs_bolt
def test_the_readmes_race_is_found_in_an_interpreter_that_bolt_rewrote(jostle, tmp_path):
    python = copy_of_python("3.13.0t", tmp_path)
    # Parts of thousands of functions move behind the data. CPython's own build skips the computed gotos too.
    skipped = "_PyEval_EvalFrameDefault.*,sre_ucs[124]_match.*"
    bolt(python, "--lite=0", "--split-functions", "--split-strategy=random2", f"--skip-funcs={skipped}")
    workload = ROOT / "targets" / "cases" / "dict-lookup-insert" / "workload.py"
    options = ["--python", python, "--runs", 100, "--faults=schedule", "--no-shrink"]
    (finding,) = jostle("run", *REPEATABLE, *options, f"{workload}:scenario", expect=1).json["findings"]
    assert (finding["kind"], finding["replays"]) == ("segv", {"failed": 10, "tried": 10})


def test_the_collector_and_the_gil_are_found_after_patchelf(jostle, tmp_path):
    python = copy_of_python("3.11.17", tmp_path)
    patchelf(python)
    checks = jostle("doctor", "--python", python, expect=0).stdout
    assert re.search(r"^ok +GIL hand-over", checks, re.M) and re.search(r"^ok +--faults gc", checks, re.M)


@pytest.mark.parametrize(
    ("installed", "chosen"),
    [({"clang": 14, "clang-15": 15}, "clang-15"), ({"clang-30": 30}, "clang-30"), ({"clang": 21}, "clang")],
)
def test_flags_name_any_recent_clang(jostle, tmp_path, installed, chosen):
    for name, version in installed.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho {version}.0.1\n")
        (tmp_path / name).chmod(0o755)
    result = jostle("flags", env={"PATH": str(tmp_path)}, expect=0)
    assert f"export CC={chosen}\n" in result.stdout and not result.stderr
    (tmp_path / chosen).unlink()
    assert "need clang 15 or later" in jostle("flags", env={"PATH": str(tmp_path)}, expect=0).stderr
