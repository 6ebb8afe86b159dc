"""Runs Jostle, with every lever on and none named, on tests that others wrote and that pass without it.

Arguments: jostle, a folder for the results, CPython's `test` package, and the interpreters.
RUNS is the runs that each test gets, MOST the tests of one module, and ONLY a regular expression for modules.
JOBS modules are searched at once. A module that has results in the folder is not searched again.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

# How many tests of each module. Threads, clocks, files and randomness are what Jostle changes most.
MODULES = {
    "test.test_queue": 12,
    "test.test_threading": 20,
    "test.test_threading_local": 5,
    "test.test_thread": 5,
    "test.test_concurrent_futures.test_future": 5,
    "test.test_asyncio.test_locks": 6,
    "test.test_asyncio.test_timeouts": 5,
    "test.test_sched": 5,
    "test.test_time": 5,
    "test.test_selectors": 5,
    "test.test_tempfile": 8,
    "test.test_shutil": 6,
    "test.test_os": 8,
    "test.test_filecmp": 3,
    "test.test_uuid": 4,
    "test.test_secrets": 3,
    "test.test_weakref": 6,
    "test.test_gc": 5,
    "test.test_list": 4,
    "test.test_tuple": 4,
    "test.test_dict": 5,
    "test.test_deque": 4,
    "test.test_functools": 5,
    "test.test_itertools": 5,
    "test.test_contextlib": 4,
    "test.test_struct": 4,
    "test.test_csv": 4,
    "test.test_re": 4,
    "test.test_zlib": 4,
    "test.test_memoryio": 4,
    "bitarray.test_bitarray": 20,
    "regex.tests.test_regex": 10,
    "simplejson.tests.test_decode": 6,
    "simplejson.tests.test_dump": 6,
    "simplejson.tests.test_unicode": 4,
}
RUNS = int(os.environ.get("RUNS", 20))
MOST = int(os.environ.get("MOST", max(MODULES.values())))


class Row(NamedTuple):
    python: str
    test: str
    verdict: str  # clean, finding or refused
    runs: int
    detail: str


def pick(python: str, module: str, folder: Path) -> list[str]:
    command = [
        python,
        str(Path(__file__).with_name("pick_tests.py")),
        module,
        str(min(MODULES[module], MOST)),
    ]
    done = subprocess.run(
        command, cwd=folder, env={**os.environ, "PYTHONPATH": str(folder)}, capture_output=True, text=True
    )
    lines = done.stdout.splitlines()
    return [f"{lines[0]}:{name}" for name in lines[1:] if re.fullmatch(r"\w+\.\w+", name)]


def search(jostle: str, python: str, target: str, folder: Path) -> Row:
    label, test = Path(python).parents[1].name, Path(target).name
    work = folder / label / test.replace(":", "-")
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    options = [
        "--python",
        python,
        "--runs",
        str(RUNS),
        "--jobs",
        "1",
        "--seed",
        "1",
        "--json",
        "--faults",
        "all",
    ]
    done = subprocess.run([jostle, "run", *options, target], cwd=work, capture_output=True, text=True)
    (work / "log").write_text(done.stderr)
    if done.returncode not in (0, 1):
        return Row(label, test, "refused", 0, done.stderr.partition("\n")[0][:300])
    result = json.loads(done.stdout)
    findings = [f"{each['signature']} [{', '.join(each['faults'])}]" for each in result["findings"]]
    return Row(label, test, "finding" if findings else "clean", result["runs"], "; ".join(findings))


def summarize(rows: list[Row]) -> None:
    print("| interpreter | programs | clean | findings | refused | runs of each clean one: least, median |")
    print("|---|---|---|---|---|---|")
    for python in dict.fromkeys(row.python for row in rows):
        own = [row for row in rows if row.python == python]
        counts = Counter(row.verdict for row in own)
        runs = [row.runs for row in own if row.verdict == "clean"] or [0]
        cells = [python, len(own), counts["clean"], counts["finding"], counts["refused"]]
        print("|", " | ".join(map(str, cells)), f"| {min(runs)}, {statistics.median(runs):g} |")
    for row in rows:
        if row.verdict != "clean":
            print(f"{row.verdict}: {row.python} {row.test}: {row.detail}")


def rows_of(jostle: str, python: str, module: str, folder: Path) -> list[Row]:
    saved = folder / f"{Path(python).parents[1].name}-{module}.json"
    if not saved.exists():
        rows = [search(jostle, python, target, folder) for target in pick(python, module, folder)]
        if not rows:
            print(f"left out: {python} {module} has no test that passes quickly")
        saved.write_text(json.dumps(rows))
    return [Row(*row) for row in json.loads(saved.read_text())]


def main() -> None:
    jostle, folder, tests, pythons = sys.argv[1], Path(sys.argv[2]), sys.argv[3], sys.argv[4:]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Compiling a module takes longer than searching a test.
    if not (folder / "test").exists():
        shutil.copytree(tests, folder / "test", ignore=shutil.ignore_patterns("__pycache__"))
    modules = filter(re.compile(os.environ.get("ONLY", "")).search, MODULES)
    with ThreadPoolExecutor(int(os.environ.get("JOBS", 1))) as pool:
        pending = [
            pool.submit(rows_of, jostle, python, module, folder) for module in modules for python in pythons
        ]
    rows = [row for each in pending for row in each.result()]
    (folder / "rows.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    summarize(rows)


main()
