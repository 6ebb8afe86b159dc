"""Runs rounds of the workload in child processes, and decides whether one showed the failure."""

import argparse
import faulthandler
import functools
import gc
import os
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from typing import Any

from .common import Job, at_window, provocations
from .load_file import load
from .settings import ENVIRONMENT, EXCEPTION, FAILS_IN, FAILURE, FINALIZES, FOLDER, ONE_ROUND_A_PROCESS

# An exported script takes what follows.
CRASHES = [signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP]
HUNG = -signal.SIGKILL
PRELOADED = set(sys.modules)


def provoke(run: Job, seconds: float) -> None:
    for provocation in reversed(provocations):
        run = functools.partial(provocation, run)
    getattr(gc, "freeze", gc.collect)()  # so that collections have little else to look at
    deadline = time.monotonic() + seconds
    while True:
        del at_window[:]
        run()
        if time.monotonic() >= deadline:
            return


def in_child(job: Job, patience: float) -> "tuple[int, str]":
    """The exit status, or minus the signal, of a new process that does the job; and what it printed."""
    with tempfile.TemporaryFile() as output:
        child = os.fork()
        if child == 0:
            os.setpgid(0, 0)
            os.dup2(os.open(os.devnull, os.O_RDWR), 1)
            os.dup2(output.fileno(), 2)
            faulthandler.enable(2)
            faulthandler.register(signal.SIGRTMAX, 2)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.alarm(int(patience) + 10)  # in case this script is killed
            random.seed()
            status: Any = 0
            try:
                job()
                if FINALIZES:
                    raise Finalize
                threading._shutdown()  # type: ignore[attr-defined]
            except SystemExit as request:
                status = request.code if isinstance(request.code, int) else int(request.code is not None)
            except Finalize:
                raise
            except BaseException:
                traceback.print_exc()
                status = 1
            sys.stderr.flush()
            os._exit(status)
        start, status = time.monotonic(), None
        try:
            while status is None and time.monotonic() < start + patience:
                time.sleep(min(0.02, (time.monotonic() - start) / 4 + 0.0005))
                ended, how = os.waitpid(child, os.WNOHANG)
                if ended:
                    status = -os.WTERMSIG(how) if os.WIFSIGNALED(how) else os.WEXITSTATUS(how)
            if status is None:
                os.kill(child, signal.SIGRTMAX)  # for the stacks
                time.sleep(0.1)
        finally:
            try:
                os.killpg(child, signal.SIGKILL)
                os.waitpid(child, 0)
            except (ProcessLookupError, ChildProcessError):
                pass
        output.seek(0)
        return HUNG if status is None else status, output.read().decode("utf-8", "replace")


class Finalize(BaseException):
    """Takes a child out of main(), to end as any Python program does."""


def failure_in(status: int, output: str) -> str:
    """Only a crash counts, or the very kind of failure that was found. Faults make correct code raise."""
    innermost = re.search(r"Current thread .*\n(?:  Garbage.*\n)?.* in (.*)", output)
    if -status in CRASHES and (FAILURE != "crash in" or (innermost and innermost.group(1) == FAILS_IN)):
        return "crashed with " + signal.Signals(-status).name
    raised = r", in {}\n(    .*\n)*([\w.<>]*\.)?{}\b".format(re.escape(FAILS_IN), re.escape(EXCEPTION))
    if FAILURE == "exception" and re.search(raised, output):
        return "raised " + EXCEPTION
    if FAILURE == "leak" and "Each call leaks" in output:
        return "leaked"
    if FAILURE == "hang" and status == HUNG:
        return "hung"
    return "exited with status %d" % status if FAILURE == "exit" and status > 0 else ""


def versions() -> str:
    found = ["Python " + sys.version.split()[0] + getattr(sys, "abiflags", "").strip("m")]
    for name, module in sorted(sys.modules.items()):
        members = getattr(module, "__dict__", {})
        is_public = not ("." in name or name.startswith("_") or name in PRELOADED)
        if is_public and "-packages/" in str(members.get("__file__")) and "__version__" in members:
            found.append("{} {}".format(name, members["__version__"]))
    return ", ".join(found)


def without_notes(output: str) -> str:
    return re.sub("\n(versions|threads after import): .*\n", "", output)[-4000:]


def search(workload: str, seconds: float) -> int:
    start = time.monotonic()

    def run_plainly(rounds: int) -> None:
        run = load(workload)
        print("\nthreads after import:", len(os.listdir("/proc/self/task")), file=sys.stderr)
        for _ in range(rounds):
            print("\nversions:", versions(), file=sys.stderr, flush=True)
            run()
        print("\nversions:", versions(), file=sys.stderr)

    for _ in range(3):  # The bug may also show by itself, in some other form.
        before = time.monotonic()
        status, output = in_child(lambda: run_plainly(1), 30)
        failure, patience = failure_in(status, output), 5 + 5 * (time.monotonic() - before)
        if failure or status in (0, HUNG):
            break
    print([versions(), *re.findall("\nversions: (.*)", output)][-1], flush=True)
    if status and not failure:
        print(without_notes(output), "The workload does not run here, even when left alone.", file=sys.stderr)
        return 2
    # Threads do not survive a fork, and some workloads cannot run twice in one process.
    loaded = load(workload) if "after import: 1\n" in output else None
    repeats = not (failure or ONE_ROUND_A_PROCESS or in_child(lambda: run_plainly(2), patience)[0])
    cpus, spent = sorted(os.sched_getaffinity(0)), {0.0: 0.0, 0.3: 0.0}
    while not failure and time.monotonic() < start + seconds:
        # A first round has its own bugs, so those get a quarter of the time.
        length, before = 0.3 if repeats and spent[0.3] <= 3 * spent[0] else 0, time.monotonic()
        os.sched_setaffinity(0, cpus if random.random() < 0.8 else [random.choice(cpus)])
        allowed = min(patience, start + seconds + 10 - before)
        status, output = in_child(lambda: provoke(loaded or load(workload), length), allowed)  # noqa: B023
        failure = "" if status == HUNG and allowed < patience else failure_in(status, output)
        spent[length] += min(time.monotonic() - before, 1)
    if failure:
        print(without_notes(output), file=sys.stderr)
    print(
        "{} after {:.1f} s".format(
            "FAILED: " + failure if failure else "No failure", time.monotonic() - start
        )
    )
    return 1 if failure else 0


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seconds", type=float, default=45, help="how long to try")
    parser.add_argument("--workload", default="", help="use this one in place of the script's own")
    parser.add_argument("--under-gdb", action="store_true", help="stay in one process, and trap when loaded")
    options = parser.parse_args()
    if not set(ENVIRONMENT) <= set(os.environ):
        os.execve(sys.executable, [sys.executable, *sys.argv], {**ENVIRONMENT, **os.environ})
    workload = os.path.abspath(options.workload) if os.path.isfile(options.workload) else options.workload
    if os.path.isdir(FOLDER):
        os.chdir(FOLDER)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    owner, scratch = os.getpid(), tempfile.mkdtemp()
    os.environ["TMPDIR"] = tempfile.tempdir = scratch
    try:
        if not options.under_gdb:
            return search(workload, options.seconds)
        run = load(workload)
        os.kill(owner, signal.SIGTRAP)
        provoke(run, options.seconds)
    except Finalize:
        pass
    finally:
        if os.getpid() == owner:
            shutil.rmtree(scratch, ignore_errors=True)
    return 0


if __name__ == "__main__":
    this_module = sys.modules[__name__]  # A workload that is a script takes its place in sys.modules.
    sys.exit(main())
