"""Traits of released libraries, each in a small library of our own."""

import json
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import build_extension

UNCHECKED = """
#include <stdlib.h>
void work(void) { *(volatile char *)malloc(8) = 1; }
"""

# The unwind table omits the push, so an unwinder takes 16 for the return address and faults on it.
WRONG_TABLE = r"""
__attribute__((used)) static void crash(void) { *(volatile char *)8 = 1; }
__attribute__((used)) static void middle(void) { crash(); }
__asm__(".text; .globl work; .type work, @function; work: .cfi_startproc;"
        "push $16; call middle; pop %rax; ret; .cfi_endproc; .size work, . - work");
"""

CORE = """
#include <stdlib.h>
void fill(char *at) { *at = 1; }
void allocate_and_fill(void) { fill(malloc(8)); }
"""

UNCAUGHT = """
static void first() { delete new int; }
static void second() { delete new long; }
extern "C" void work() { first(), second(); }
"""


def write_target(folder, library, source, compiler=("clang", "-xc")):
    command = [*compiler, "-g", "-shared", "-fPIC", "-", "-o", folder / library]
    subprocess.run(command, input=source, text=True, check=True)
    (folder / "use.py").write_text(f"import ctypes\nwork = ctypes.CDLL('./{library}').work\n")
    return "use.py:work"


@pytest.mark.parametrize(
    ("library", "is_named"),
    [
        ("libgrid_cpu.so", True),
        ("_grid_backend.so", True),
        ("grid_other.so", False),
        ("libgridlock.so", False),
    ],
)
def test_focus_reaches_the_parts_of_a_split_library(jostle, tmp_path, library, is_named):
    target = write_target(tmp_path, library, UNCHECKED)
    result = jostle("run", target, "--focus=grid", "--faults=alloc", "--runs=20", "--seed=1", "--jobs=1")
    assert ("segv in work" in result.stdout) == is_named, result.stdout + result.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the library is x86-64 assembly")
def test_frames_above_a_wrong_unwind_table_are_kept(jostle, tmp_path):
    target = write_target(tmp_path, "libkernel.so", WRONG_TABLE)
    (finding,) = jostle("run", target, "--runs=1", "--jobs=1", "--json", expect=1).json["findings"]
    (thread,) = json.loads((tmp_path / Path(finding["case"]) / "case.json").read_text())["threads"]
    assert [frame["function"] for frame in thread["native"][:3]] == ["crash", "middle", "work"]


def test_an_uncaught_bad_alloc_is_one_finding_for_each_library(jostle, tmp_path):
    target = write_target(tmp_path, "libgrid.so", UNCAUGHT, ("g++", "-xc++"))
    options = ["--focus=grid", "--faults=alloc", "--runs=20", "--seed=1", "--jobs=1", "--keep-going"]
    findings = jostle("run", target, *options, "--json", expect=1).json["findings"]
    assert [each["signature"] for each in findings] == ["abort in libgrid.so from an uncaught std::bad_alloc"]


def test_the_entry_point_of_a_stripped_program_is_not_shown(jostle, tmp_path):
    source = "int main(void) { return *(volatile int *)8; }"
    command = ["clang", "-s", "-xc", "-", "-o", tmp_path / "program"]
    subprocess.run(command, input=source, text=True, check=True)
    result = jostle("run", "--runs=1", "--jobs=1", "--", "./program", expect=1)
    assert result.stdout.split("failed here")[1].count("program+0x") == 1, result.stdout


def test_a_bad_alloc_that_nothing_injected_keeps_its_place(jostle, tmp_path):
    source = 'extern "C" void work() { delete[] new char[1L << 60]; }'
    target = write_target(tmp_path, "libgrid.so", source, ("g++", "-xc++"))
    (finding,) = jostle("run", target, "--runs=1", "--jobs=1", "--json", expect=1).json["findings"]
    assert finding["signature"].startswith("abort in work")


@pytest.mark.parametrize(
    ("work", "blamed"), [("fill(malloc(8))", "libuser.so"), ("allocate_and_fill()", "libcore.so")]
)
def test_cpython_is_blamed_for_its_own_unchecked_allocation(jostle, tmp_path, work, blamed):
    (tmp_path / "lib-dynload").mkdir()  # Libraries there count as CPython's.
    write_target(tmp_path, "lib-dynload/libcore.so", CORE)
    user = f"#include <stdlib.h>\nvoid fill(char *), allocate_and_fill(void); void work(void) {{ {work}; }}"
    target = write_target(tmp_path, "libuser.so", user, ("clang", tmp_path / "lib-dynload/libcore.so", "-xc"))
    search = ["--focus=user", "--faults=alloc", "--runs=20", "--seed=1", "--jobs=1", "--json"]
    (finding,) = jostle("run", target, *search, expect=1).json["findings"]
    assert finding["blame"]["module"] == blamed


def test_focus_can_name_a_module_inside_the_interpreter(jostle, tmp_path):
    (tmp_path / "use.py").write_text("import itertools\ndef work(): itertools.count()")
    result = jostle(
        "run", "use.py:work", "--focus=itertools", "--faults=alloc", "--runs=3", "--json", expect=0
    )
    assert not [note for note in result.json["notes"] if "focus" in note]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="a trap is another signal elsewhere")
@pytest.mark.parametrize(("between", "status"), [("", 0), ("free(malloc(8));", 1)])
def test_a_trap_on_a_failed_allocation_is_a_deliberate_abort(jostle, tmp_path, between, status):
    source = f"#include <stdlib.h>\nvoid work(void) {{ if (!malloc(8)) {{ {between} __builtin_trap(); }} }}"
    search = ["--focus=grid", "--faults=alloc", "--runs=20", "--seed=1", "--jobs=1"]
    result = jostle("run", write_target(tmp_path, "libgrid.so", source), *search, expect=status)
    assert status or "aborted on purpose" in result.stderr + result.stdout


NAMESAKE = """
#include <Python.h>
static PyObject *calcsize(PyObject *module, PyObject *unused) { return NULL; }
static PyMethodDef methods[] = {{"calcsize", calcsize, METH_NOARGS}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "bits", NULL, -1, methods};
PyMODINIT_FUNC PyInit_bits(void) { return PyModule_Create(&definition); }
"""


@pytest.mark.parametrize("use", ["import bits\nbits.calcsize()", "from bits import calcsize\ncalcsize()"])
def test_a_bad_return_is_not_blamed_on_a_function_of_the_same_name(jostle, tmp_path, use):
    (tmp_path / "bits.c").write_text(NAMESAKE)
    (tmp_path / "use.py").write_text("import struct\n" + use)
    env = {"PYTHONPATH": str(build_extension("bits", tmp_path / "bits.c"))}
    options = ["--python", sys.executable, "--runs=1", "--jobs=1", "--json"]
    (finding,) = jostle("run", "use.py", *options, env=env, expect=1).json["findings"]
    assert (finding["kind"], finding["blame"]["module"]) == ("bad-error-return", "bits.so")
