"""Plain runs, made by a scout process so that a crash costs one test and not the suite."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import warnings
from typing import Any, List, Optional

import pytest

from .inner import Directory, Json, describe_session, worker_environment

START_SCOUT = (
    "import sys; sys.path[0] = sys.argv[1]; import pytest_jostle; del sys.path[0]; "
    "from pytest_jostle.scout import main; main(list(map(int, sys.argv[2:])))"
)
POLL_SECONDS = 0.2
GRACE_SECONDS = 10


class PlainRun:
    def __init__(self) -> None:
        self.reports: List[pytest.TestReport] = []
        self.warnings: List[warnings.WarningMessage] = []
        self.has_threads = False
        self.libraries: List[str] = []
        self.crash: Optional[str] = None  # how the process ended, if it did
        self.exit: Optional[List[Any]] = None  # the arguments of the test's pytest.exit()

    @property
    def passed(self) -> bool:
        return any(report.when == "call" for report in self.reports) and all(
            report.passed and not hasattr(report, "wasxfail") for report in self.reports
        )


class ScoutProcess:
    def __init__(self, config: pytest.Config) -> None:
        self.last_words = tempfile.TemporaryFile()  # noqa: SIM115
        their_requests, requests = os.pipe()
        self.answers, their_answers = os.pipe()
        self.requests = os.fdopen(requests, "wb", buffering=0)
        self.unread = bytearray()
        descriptors = [their_requests, their_answers, self.last_words.fileno()]
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        self.process = subprocess.Popen(
            [sys.executable, *flags, "-c", START_SCOUT, packages, *map(str, descriptors)],
            cwd=config.rootpath,
            env={**environment(config), **worker_environment(config, is_driver=False)},
            pass_fds=descriptors,
        )
        os.close(their_requests)
        os.close(their_answers)

    def ask(self, request: object) -> None:
        try:
            self.requests.write(json.dumps(request).encode() + b"\n")
        except BrokenPipeError:  # listen() finds it gone.
            pass

    def listen(self) -> Optional[Json]:
        """None once it has ended. A test's child may hold the pipe open after that."""
        while b"\n" not in self.unread:
            has_ended = self.process.poll() is not None
            if select.select([self.answers], [], [], 0 if has_ended else POLL_SECONDS)[0]:
                more = os.read(self.answers, 1 << 20)
                if not more:
                    return None
                self.unread += more
            elif has_ended:
                return None
        line, _, self.unread = self.unread.partition(b"\n")
        return dict(json.loads(line))

    def finish(self, patience: Optional[float] = None) -> str:
        """Lets it tear down its fixtures, and says how it ended."""
        self.requests.close()
        try:
            status = self.process.wait(patience)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            self.process.kill()
            status = self.process.wait()
        os.close(self.answers)
        with self.last_words as file:
            file.seek(0)
            lines = file.read().decode(errors="replace").splitlines()
        names = {-int(number): number.name for number in signal.Signals}
        ending = (
            f"was killed by {names.get(status, -status)}" if status < 0 else f"exited with status {status}"
        )
        plumbing = ("/_pytest/", "/pluggy/", "/pytest_jostle/", '"<string>"')
        return "\n".join([ending, *(line for line in lines if not any(part in line for part in plumbing))])


def environment(config: pytest.Config) -> Json:
    """For a process that starts in the rootdir."""
    variables = dict(os.environ)
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
        if variables.get(name):
            folders = (
                os.path.join(config.invocation_params.dir, part) for part in variables[name].split(":")
            )
            variables[name] = ":".join(map(os.path.normpath, folders))
    return variables


class PlainRunner:
    def __init__(self, config: pytest.Config, directory: Directory) -> None:
        self.config = config
        self.directory = directory
        self.scout: Optional[ScoutProcess] = None

    def start(self) -> ScoutProcess:
        scout = self.scout = ScoutProcess(self.config)
        scout.ask({**describe_session(self.config), "argv": sys.argv})
        answer = scout.listen() or {}
        if "ready" not in answer:
            self.give_up(answer.get("error"))
        return scout

    def give_up(self, problem: Optional[str]) -> None:
        ending = self.stop(GRACE_SECONDS)
        pytest.exit(
            f"--jostle runs tests in a second pytest process, which failed: {problem or f'it {ending}'}",
            pytest.ExitCode.INTERNAL_ERROR,
        )

    def stop(self, patience: Optional[float] = None) -> Optional[str]:
        scout, self.scout = self.scout, None
        return scout.finish(patience) if scout else None

    def revive_report(self, item: pytest.Item, data: Json) -> pytest.TestReport:
        report: pytest.TestReport = self.config.hook.pytest_report_from_serializable(
            config=self.config, data=data
        )
        report.nodeid, report.location = item.nodeid, item.location
        if isinstance(report.longrepr, list):  # JSON has no tuples.
            report.longrepr = tuple(report.longrepr)
        report.sections = [(title, text) for title, text in report.sections]
        report.user_properties = [(name, value) for name, value in report.user_properties]
        return report

    def run(self, item: pytest.Item, following: Optional[pytest.Item]) -> PlainRun:
        scout = self.scout or self.start()
        scout.ask([each and self.directory.address_of(each) for each in (item, following)])
        run = PlainRun()
        for answer in iter(scout.listen, None):
            if "report" in answer:
                run.reports.append(self.revive_report(item, answer["report"]))
            elif "warning" in answer:
                text, name, file, line = answer["warning"]
                category = type(name, (Warning,), {})
                run.warnings.append(warnings.WarningMessage(category(text), category, file, line))
            elif "exit" in answer:
                run.exit = answer["exit"]
            elif "error" in answer:
                self.give_up(answer["error"])
            else:
                run.has_threads, run.libraries = answer["done"]["has_threads"], answer["done"]["libraries"]
                return run
        run.crash = self.stop(GRACE_SECONDS)
        return run
