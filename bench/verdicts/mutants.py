"""Removes one lock or one Py_INCREF at a time, and sees whether Jostle notices.

A mutant counts only if TSan or stress shows that it is broken. Each one that Jostle catches is then built
again with other options, which fixes nothing, and `jostle verify` judges that build.

Arguments: jostle, a folder for the builds and results, an interpreter with the GIL, and a free-threaded one.
ONLY is a regular expression for the subjects, and LIMIT the seconds that Jostle gets.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
TARGETS = HERE.parents[1] / "targets"
JOSTLE, FOLDER, WITH_GIL, FREE_THREADED = sys.argv[1], Path(sys.argv[2]), sys.argv[3], sys.argv[4]
LIMIT = os.environ.get("LIMIT", "20")
STRESS_CALLS, TSAN_CALLS, TSAN_TRIES, CONTROL_RUNS, HUNG_SECONDS = 300, 10, 3, 100, 30
BUILDS = {"first": "-O2", "again": "-O1", "tsan": "-O1 -fsanitize=thread"}


class Subject(NamedTuple):
    name: str  # of the module, if it is one
    sources: str  # patterns under targets/, or a release
    workloads: tuple[str, ...] = ("",)  # under targets/; a program has none
    python: str = ""

    @property
    def is_release(self) -> bool:
        return "==" in self.sources


def pattern(name: str) -> Subject:
    return Subject(name, f"patterns/{name}.c patterns/pattern.c")


def release(name: str, version: str, *functions: str) -> Subject:
    workloads = tuple(f"trial/use_{name}.py:{function}" for function in functions)
    return Subject(name, f"{name}=={version}", workloads, FREE_THREADED)


SUBJECTS = [
    *map(pattern, ["two_stage", "lost_wakeup", "lock_order"]),
    Subject("dependency_engine", "engine/**/*.c", ("engine/recycled_operator.py:scenario",), WITH_GIL),
    Subject("sampling_heap", "heap_race/*.c", ("heap_race/workload.py:scenario",), WITH_GIL),
    release("wrapt", "2.5.2", "shared", "alone"),
    release("bitarray", "3.13.0", "shared", "alone"),
    release("simplejson", "4.3.0", "alone"),
]


class Row(NamedTuple):
    subject: str
    kind: str
    site: str
    shown_by: str  # empty if nothing showed the mutant to be broken
    caught: str = ""  # the finding's signature
    runs: int = 0
    seconds: float = 0
    verdict: str = ""  # of `jostle verify`


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def build(subject: Subject, variant: str) -> Path:
    folder = FOLDER / subject.name / variant
    flags = f"{BUILDS[variant]} -g -w -D_GNU_SOURCE -DFIXED -include {HERE / 'mutate.h'}"
    if folder.exists():
        return folder
    unfinished = folder.with_name("unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    if subject.is_release:
        pip = [subject.python, "-m", "pip", "install", "-q", "--no-deps", "--no-cache-dir", "--target"]
        command = [*pip, str(unfinished), "--no-binary", subject.name, subject.sources]
        subprocess.run(command, check=True, env={**os.environ, "CFLAGS": flags, "CC": "gcc"})
    else:
        sources = [str(path) for each in subject.sources.split() for path in sorted(TARGETS.glob(each))]
        output = unfinished / subject.name
        if subject.python:
            headers = output_of(
                subject.python, "-c", "import sysconfig; print(sysconfig.get_path('include'))"
            )
            sources += ["-shared", "-fPIC", "-I", headers, "-I", str(HERE.parents[1] / "include")]
            output = output.with_suffix(".so")
        output_of("gcc", *flags.split(), "-pthread", *sources, "-o", str(output))
    return unfinished.rename(folder)


def run_plainly(subject: Subject, workload: str, variant: str, site: str, calls: int) -> tuple[bool, str]:
    """Whether the run failed, and its standard error."""
    folder = build(subject, variant)
    environment = {**os.environ, "MUTANT": site, "PYTHONPATH": str(folder), "PYTHONMALLOC": "debug"}
    command = [str(folder / subject.name), "4"]
    if subject.python:
        command = [subject.python, "-B", str(HERE / "call_often.py"), str(TARGETS / workload), str(calls)]
    if subject.python and variant == "tsan":
        command = ["env", "LD_PRELOAD=" + output_of("gcc", "-print-file-name=libtsan.so"), *command]
    try:
        done = subprocess.run(
            ["setarch", "-R", *command], env=environment, capture_output=True, timeout=HUNG_SECONDS
        )
    except subprocess.TimeoutExpired:
        return True, ""
    return done.returncode != 0, done.stderr.decode(errors="replace")


def shown_broken_by(subject: Subject, workload: str, site: str) -> str:
    if not subject.is_release:  # TSan cannot follow a free-threaded interpreter that was built without it.
        for _ in range(TSAN_TRIES):
            failed, said = run_plainly(subject, workload, "tsan", site, TSAN_CALLS)
            if failed:
                return "TSan" if "WARNING: ThreadSanitizer" in said else "stress"
    return "stress" if run_plainly(subject, workload, "first", site, STRESS_CALLS)[0] else ""


def install(subject: Subject, variant: str) -> Path:
    """A case names its binaries by path, so each build takes the same place."""
    folder = FOLDER / subject.name / "installed"
    shutil.rmtree(folder, ignore_errors=True)
    return Path(shutil.copytree(build(subject, variant), folder))


def jostle(subject: Subject, command: str, *arguments: str) -> dict[str, object]:
    line = [JOSTLE, command, "--json", "--time", LIMIT, "--out", "out", *arguments]
    done = subprocess.run(line, cwd=FOLDER / subject.name, capture_output=True, text=True)
    return dict(json.loads(done.stdout)) if done.stdout else {"refused": done.stderr.partition("\n")[0]}


def search(subject: Subject, workload: str, site: str, *options: str) -> dict[str, object]:
    folder = install(subject, "first")
    target = ["--", str(folder / subject.name), "4"]
    if subject.python:
        target = ["--python", subject.python, "--env", f"PYTHONPATH={folder}", "--focus", subject.name]
        target += ["--leaks", str(TARGETS / workload)]
    common = ["--faults", "schedule", "--seed", "1", "--jobs", "1", "--no-shrink", "--env", f"MUTANT={site}"]
    return jostle(subject, "run", *common, *options, *target)


def judge(subject: Subject, workload: str, kind: str, site: str) -> Row:
    row = Row(subject.name, kind, site, shown_broken_by(subject, workload, site))
    if not row.shown_by:
        return row
    result = search(subject, workload, site)
    findings = result.get("findings")
    if not isinstance(findings, list) or not findings:
        return row._replace(runs=int(str(result.get("runs", 0))), verdict=str(result.get("refused", "")))
    install(subject, "again")
    verdict = jostle(subject, "verify", findings[0]["case"]).get("verdict", "refused")
    return row._replace(
        caught=findings[0]["signature"],
        runs=findings[0]["first_run"],
        seconds=findings[0]["first_seconds"],
        verdict=str(verdict),
    )


def rows_of(subject: Subject) -> Iterator[Row]:
    settled = set()
    for workload in subject.workloads:
        control = search(subject, workload, "", "--runs", str(CONTROL_RUNS))
        if control.get("findings") != [] or shown_broken_by(subject, workload, ""):
            print(f"left out: {subject.name} {workload} fails with nothing removed")
            continue
        listed = run_plainly(subject, workload, "first", "list", 1)[1]
        for kind, site in sorted(set(re.findall(r"^site (\w+) (\S+)$", listed, re.MULTILINE))):
            if site not in settled and not (kind == "lock" and workload.endswith(":alone")):
                settled.add(site)
                yield judge(subject, workload, kind, site)


def summarize(rows: list[Row]) -> None:
    print("| removed | mutants | shown broken | caught | slowest, s | `verify`: still fails, safe, other |")
    print("|---|---|---|---|---|---|")
    for kind in ("lock", "reference"):
        own = [row for row in rows if row.kind == kind]
        caught = [row for row in own if row.caught]
        fails, safe = (sum(row.verdict == verdict for row in caught) for verdict in ("still-fails", "safe"))
        broken = sum(bool(row.shown_by) for row in own)
        slowest = max((row.seconds for row in caught), default=0)
        print(
            f"| {kind} | {len(own)} | {broken} | {len(caught)} | {slowest:.1f} "
            f"| {fails}, {safe}, {len(caught) - fails - safe} |"
        )
    for row in rows:
        if row.shown_by and not row.caught:
            print(f"survived {row.runs} runs: {row.subject} {row.site} ({row.shown_by}) {row.verdict}")
        elif row.verdict == "safe":
            print(f"called safe: {row.subject} {row.kind} {row.site}")


def main() -> None:
    rows = []
    FOLDER.mkdir(parents=True, exist_ok=True)
    with open(FOLDER / "rows.tsv", "w") as file:
        for subject in SUBJECTS:
            for row in rows_of(subject) if re.search(os.environ.get("ONLY", ""), subject.name) else ():
                rows.append(row)
                print(*row, sep="\t", file=file, flush=True)
    summarize(rows)


main()
