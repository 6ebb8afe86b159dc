"""Builds targets/oracles, and runs its workloads."""

import functools
import json
import os
import shlex
import subprocess
import sys
import zlib
from pathlib import Path

from conftest import BUILD, JOSTLE, ROOT

FOLDER = ROOT / "targets" / "oracles"
SOURCES = sorted(FOLDER.glob("*.c"))
OURS = {"module": "flawed.so", "owner": "target"}


def output_of(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout.strip()


@functools.lru_cache(maxsize=None)
def build(fixed=False, sanitizer=None, python=sys.executable):
    """The folder of the extension. Without a sanitizer it is built as any wheel would be."""
    flags = ["-DJOSTLE", "-I", ROOT / "include"]
    if sanitizer:
        flags = shlex.split(output_of(JOSTLE, "flags", "--sanitizer", sanitizer, "--cflags", "--ldflags"))
    headers = output_of(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))")
    command = ["clang-19", "-O1", "-g", "-shared", "-fPIC", "-Qunused-arguments", "-isystem", headers]
    command += [*flags, *["-DFIXED"] * fixed, *SOURCES]
    inputs = [*FOLDER.glob("*.[ch]"), *(ROOT / "include" / "jostle").glob("*.h")]
    key = zlib.crc32(repr(command).encode() + b"".join(path.read_bytes() for path in sorted(inputs)))
    folder = BUILD / "tests" / "oracles" / f"{key:08x}"
    if not (folder / "flawed.so").exists():
        folder.mkdir(parents=True, exist_ok=True)
        output_of(*command, "-o", folder / str(os.getpid()))
        (folder / str(os.getpid())).rename(folder / "flawed.so")
    return folder


def search(jostle, workload, *options, expect, runs=200, fixed=False, sanitizer=None, python=sys.executable):
    return jostle(
        *["run", f"{FOLDER}/workloads.py:{workload}", "--python", python, "--sanitizer", sanitizer or "none"],
        *["--seed", 1, "--jobs", 1, "--runs", runs, "--json", *options],
        env={"PYTHONPATH": str(build(fixed, sanitizer, python))},
        expect=expect,
    ).json


def case_of(result, tmp_path, index=0):
    case = json.loads((Path(tmp_path) / result["findings"][index]["case"] / "case.json").read_text())
    assert case["replays"] == {"failed": 10, "tried": 10}
    return case


def functions(stack):
    return [frame.get("function") for frame in stack["native"]]


def failed_thread(case):
    return next(thread for thread in case["threads"] if thread["failed"])
