"""Removes one lock or one Py_INCREF at a time, and sees whether Jostle notices.

A mutant counts only if gcc's TSan or stress shows that it is broken. Jostle gets a stock build first. A race
need not change any result, so it then gets a build for `--sanitizer thread`. Each mutant that it catches is
built again with other options, which fixes nothing, and `jostle verify` judges that build. Searches are
bounded by their runs and timed by the processor, so that a busy machine gives the same result.

Arguments: jostle, a folder for the builds and results, an interpreter with the GIL, and a free-threaded one.
ONLY is a regular expression for the subjects. LIMIT is the seconds within which a catch counts, and JOBS the
mutants that are judged at once. A mutant that has a result in the folder is not judged again.
"""

from __future__ import annotations

import fcntl
import functools
import json
import os
import re
import resource
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
TARGETS = HERE.parents[1] / "targets"
JOSTLE, FOLDER, WITH_GIL, FREE_THREADED = sys.argv[1], Path(sys.argv[2]), sys.argv[3], sys.argv[4]
LIMIT = float(os.environ.get("LIMIT", 20))
STRESS_CALLS, TSAN_CALLS, HUNG_SECONDS = 300, 10, 10
CONTROL_RUNS, VERIFY_RUNS = 5, 60


class Subject(NamedTuple):
    name: str  # of the module, if it is one
    sources: str  # patterns under targets/, or a release
    workloads: tuple[str, ...] = ("",)  # a program has none
    python: str = ""

    @property
    def is_release(self) -> bool:
        return "==" in self.sources


def pattern(path: str) -> Subject:
    return Subject(Path(path).name, f"patterns/{path}.c patterns/pattern.c")


def specimen(module: str, sources: str, workload: str) -> Subject:
    return Subject(module, sources, (f"{TARGETS / workload}:scenario",), WITH_GIL)


def release(name: str, version: str) -> Subject:
    workloads = tuple(f"{HERE}/with_{name}.py:{function}" for function in ("alone", "shared"))
    return Subject(name, f"{name}=={version}", workloads, FREE_THREADED)


SUBJECTS = [
    *map(pattern, ["two_stage", "lost_wakeup", "lock_order", "deep/stale_length", "deep/double_collect"]),
    specimen("dependency_engine", "engine/**/*.c", "engine/recycled_operator.py"),
    specimen("sampling_heap", "heap_race/*.c", "heap_race/workload.py"),
    release("wrapt", "2.5.2"),
    release("bitarray", "3.13.0"),
]


class Build(NamedTuple):
    option: str
    sanitizer: str = "none"  # "thread" is Jostle's; "gcc" is TSan without Jostle


# An optimizer may remove the very access that races, so both builds for TSan do without one.
STOCK, GCC_TSAN, INSTRUMENTED = Build("-O2"), Build("-O0", "gcc"), Build("-O0", "thread")
SEARCHES = [(STOCK, 60), (INSTRUMENTED, 60), (STOCK, 400), (INSTRUMENTED, 200)]  # in turn, with their runs
REBUILT = {STOCK: Build("-O0"), INSTRUMENTED: Build("-fstack-protector-all", "thread")}


class Mutant(NamedTuple):
    subject: Subject
    workload: str
    operation: str
    site: str = ""  # FILE:LINE, or nothing for the unchanged code

    @property
    def folder(self) -> Path:
        return (
            FOLDER
            / self.subject.name
            / (self.site or f"unchanged-{self.operation}-{os.getpid()}").replace(":", "-")
        )

    @property
    def variables(self) -> dict[str, str]:
        return {"MUTANT": self.site, "OPERATION": self.operation}


class Row(NamedTuple):
    subject: str
    kind: str
    site: str
    operation: str
    shown_by: str  # empty if nothing showed the mutant to be broken
    sanitizer: str = ""  # under which it was caught
    caught: str = ""  # the finding's signature
    runs: int = 0
    seconds: float = 0
    verdict: str = ""  # of `jostle verify`


def output_of(*command: str, **variables: str) -> str:
    environment = {**os.environ, **variables}
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout.strip()


def compiler_for(subject: Subject, build: Build) -> tuple[str, str, str]:
    """The compiler, its flags and the linker's."""
    flags = f"{build.option} -g -w -D_GNU_SOURCE -DFIXED -include {HERE / 'mutate.h'}"
    if build.sanitizer != "thread":
        return "gcc", flags + (" -fsanitize=thread" if build is GCC_TSAN else ""), ""
    ask = [JOSTLE, "flags", "--sanitizer", "thread", *([] if subject.python else ["--program"])]
    return os.environ["CLANG"], f"{output_of(*ask, '--cflags')} {flags}", output_of(*ask, "--ldflags")


def built(subject: Subject, build: Build) -> Path:
    folder = FOLDER / "builds" / f"{subject.name}{build.option}-{build.sanitizer}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            compile_into(Path(f"{folder}.unfinished"), subject, build).rename(folder)
    return folder


def compile_into(unfinished: Path, subject: Subject, build: Build) -> Path:
    compiler, flags, link = compiler_for(subject, build)
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    if subject.is_release:
        pip = [
            subject.python,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--no-cache-dir",
            "--root-user-action=ignore",
            "--target",
        ]
        command = [*pip, str(unfinished), "--no-binary", subject.name, subject.sources]
        output_of(*command, CC=compiler, LDSHARED=f"{compiler} -shared", CFLAGS=flags, LDFLAGS=link)
    else:
        sources = [str(path) for each in subject.sources.split() for path in sorted(TARGETS.glob(each))]
        output = unfinished / subject.name
        if subject.python:
            headers = output_of(
                subject.python, "-c", "import sysconfig; print(sysconfig.get_path('include'))"
            )
            sources += ["-shared", "-fPIC", "-I", headers, "-I", str(HERE.parents[1] / "include")]
            output = output.with_suffix(".so")
        output_of(compiler, *flags.split(), "-pthread", *sources, *link.split(), "-o", str(output))
    return unfinished


def run_plainly(mutant: Mutant, build: Build, calls: int) -> tuple[bool, str]:
    """Whether the run failed, and its standard error."""
    subject, folder = mutant.subject, built(mutant.subject, build)
    variables = {
        "PYTHONPATH": str(folder),
        "PYTHONMALLOC": "debug",
        "TSAN_OPTIONS": "exitcode=0:atexit_sleep_ms=0",
    }
    command = [str(folder / subject.name), "4"]
    if subject.python:
        command = [subject.python, "-B", str(HERE / "call_often.py"), mutant.workload, str(calls)]
    if subject.python and build is GCC_TSAN:
        command = ["env", "LD_PRELOAD=" + output_of("gcc", "-print-file-name=libtsan.so"), *command]
    environment = {**os.environ, **variables, **mutant.variables}
    limited = ["prlimit", f"--cpu={HUNG_SECONDS}", "setarch", "-R", *command]
    with subprocess.Popen(
        limited, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        ticks = None
        while True:
            try:
                said = process.communicate(timeout=HUNG_SECONDS)[1]
                return process.returncode != 0, said.decode(errors="replace")
            except subprocess.TimeoutExpired:  # On a busy machine, only a process that stands still is hung.
                before, ticks = ticks, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
                if ticks == before:
                    process.kill()


def tsan_shows_race(mutant: Mutant) -> bool:
    """TSan cannot see the interpreter's own locks, so both accesses must be the subject's."""
    said = run_plainly(mutant, GCC_TSAN, TSAN_CALLS)[1]
    # The first frames may be TSan's own memcpy.
    own = (
        r"[^\n]*\n(?: +#\d [^\n]*libtsan[^\n]*\n)* +#\d [^\n]*\((?!python|libpython|libc\.|libtsan)[^(\n]*\n"
    )
    return bool(re.search(rf"ThreadSanitizer: data race[^\n]*\n{own}(?:[^\n]+\n)*\n +Previous {own}", said))


def shown_broken_by(mutant: Mutant, kind: str) -> str:
    if kind != "reference" and tsan_shows_race(mutant):
        return "TSan"
    return "stress" if run_plainly(mutant, STOCK, STRESS_CALLS)[0] else ""


def install(mutant: Mutant, build: Build) -> Path:
    """A case names its binaries by path, so each build takes the same place."""
    folder = mutant.folder / "installed"
    shutil.rmtree(folder, ignore_errors=True)
    return Path(shutil.copytree(built(mutant.subject, build), folder))


def processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def jostle(mutant: Mutant, command: str, runs: int, *arguments: str) -> dict[str, Any]:
    line = [JOSTLE, command, "--json", "--runs", str(runs), "--time", "600", "--out", command, *arguments]
    before = processor_seconds()
    done = subprocess.run(line, cwd=mutant.folder, capture_output=True, text=True)
    if not done.stdout:
        print(f"refused: {mutant.subject.name} {mutant.site}: {done.stderr}")
    result = json.loads(done.stdout or '{"runs": 0, "findings": [], "verdict": "refused"}')
    return {**result, "seconds": processor_seconds() - before}


def search(mutant: Mutant, build: Build, runs: int) -> dict[str, Any]:
    subject, folder = mutant.subject, install(mutant, build)
    target = ["--", str(folder / subject.name), "4"]
    if subject.python:
        target = ["--python", subject.python, "--env", f"PYTHONPATH={folder}", "--focus", subject.name]
        target += ["--leaks", mutant.workload] if build is STOCK else [mutant.workload]
    common = [
        "--faults",
        "schedule",
        "--seed",
        "1",
        "--jobs",
        "1",
        "--no-shrink",
        "--sanitizer",
        build.sanitizer,
    ]
    settings = [f"--env={name}={value}" for name, value in mutant.variables.items()]
    return jostle(mutant, "run", runs, *common, *settings, *target)


def judge(mutant: Mutant, kind: str) -> Row:
    row = Row(mutant.subject.name, kind, mutant.site, mutant.operation, shown_broken_by(mutant, kind))
    for build, runs in SEARCHES if row.shown_by else ():
        result = search(mutant, build, runs)
        row = row._replace(runs=row.runs + result["runs"], seconds=round(row.seconds + result["seconds"], 2))
        for finding in result["findings"][:1] if row.seconds <= LIMIT else ():
            install(mutant, REBUILT[build])
            return row._replace(
                sanitizer=build.sanitizer,
                caught=finding["signature"],
                verdict=jostle(mutant, "verify", VERIFY_RUNS, finding["case"])["verdict"],
            )
    return row


@functools.cache
def fails_unchanged(control: Mutant, is_instrumented: bool) -> bool:
    build = INSTRUMENTED if is_instrumented else STOCK
    return bool(shown_broken_by(control, "") or search(control, build, CONTROL_RUNS)["findings"])


def unchanged(subject: Subject) -> Iterator[Mutant]:
    for workload in subject.workloads:
        path, _, function = workload.rpartition(":")
        folder = str(built(subject, STOCK))
        names = (
            output_of(subject.python, "-B", path, PYTHONPATH=folder).split() if function == "shared" else [""]
        )
        yield from (Mutant(subject, workload, operation) for operation in names)


def mutants_of(subject: Subject) -> Iterator[tuple[Mutant, str]]:
    """One thread shows a lost reference. A lock gets the operation that takes it most often."""
    best: dict[tuple[str, str], tuple[tuple[bool, int], Mutant]] = {}
    for control in unchanged(subject):
        listed = run_plainly(control._replace(site="list"), STOCK, 1)[1]
        is_alone = control.workload.endswith(":alone")
        for (kind, site), count in Counter(re.findall(r"^site (\w+) (\S+)$", listed, re.MULTILINE)).items():
            fit = (is_alone, count)
            if not (kind == "lock" and is_alone) and fit > best.get((kind, site), ((False, 0),))[0]:
                best[kind, site] = fit, control._replace(site=site)
    return ((mutant, kind) for (kind, _), (_, mutant) in sorted(best.items()))


def row_of(mutant: Mutant, kind: str) -> Row:
    saved = mutant.folder / "row.json"
    if not saved.exists():
        shutil.rmtree(mutant.folder, ignore_errors=True)
        mutant.folder.mkdir(parents=True)
        row = judge(mutant, kind)
        if row.shown_by and fails_unchanged(mutant._replace(site=""), row.sanitizer == "thread"):
            row = row._replace(kind="left out")
        saved.write_text(json.dumps(row))
    return Row(*json.loads(saved.read_text()))


def summarize(rows: list[Row]) -> None:
    print("| removed | mutants | broken | caught | only under TSan | slowest, s | still fails, safe, other |")
    print("|---|---|---|---|---|---|---|")
    for kind in ("lock", "reference"):
        own = [row for row in rows if row.kind == kind]
        caught = [row for row in own if row.caught]
        fails, safe = (sum(row.verdict == verdict for row in caught) for verdict in ("still-fails", "safe"))
        counts = [len(own), sum(bool(row.shown_by) for row in own), len(caught)]
        counts.append(sum(row.sanitizer == "thread" for row in caught))
        slowest = max((row.seconds for row in caught), default=0)
        verdicts = f"{fails}, {safe}, {len(caught) - fails - safe}"
        print(f"| {kind} | {' | '.join(map(str, counts))} | {slowest:.1f} | {verdicts} |")
    for row in rows:
        if row.kind == "left out":
            print(f"left out: {row.subject} {row.site}: {row.operation} fails with nothing removed")
        elif row.shown_by and not row.caught:
            print(f"survived {row.runs} runs: {row.subject} {row.kind} {row.site} ({row.shown_by})")
        elif row.caught and row.verdict != "still-fails":
            print(f"verify said {row.verdict}: {row.subject} {row.kind} {row.site}")


def main() -> None:
    subjects = [subject for subject in SUBJECTS if re.search(os.environ.get("ONLY", ""), subject.name)]
    with ProcessPoolExecutor(int(os.environ.get("JOBS", 1))) as pool:
        pending = [pool.submit(row_of, *each) for subject in subjects for each in mutants_of(subject)]
        rows = [each.result() for each in pending]
    (FOLDER / "rows.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    summarize(rows)


if __name__ == "__main__":
    main()
