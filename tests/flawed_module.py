"""Builds targets/oracles, and runs its workloads."""

import functools
import json
import sys
from pathlib import Path

from conftest import ROOT, build_extension

FOLDER = ROOT / "targets" / "oracles"
SOURCES = sorted(FOLDER.glob("*.c"))
OURS = {"module": "flawed.so", "owner": "target"}


@functools.lru_cache(maxsize=None)
def build(fixed=False, sanitizer=None, python=sys.executable):
    flags = ["-DJOSTLE", *["-DFIXED"] * fixed]
    return build_extension("flawed", *SOURCES, python=python, flags=flags, sanitizer=sanitizer)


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
