"""Plain runs: each test once, with nothing injected, in another process so that a crash costs one test."""

import json
import os
import random
import select
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from typing import Any, Callable, Dict, List, Optional, Type

import pytest

from .addresses import AddressBook
from .invocation import Json, describe_session, environment
from .plain_process import serve_after_fork

START_PROCESS = (
    "import sys; sys.path[0] = sys.argv[1]; import pytest_jostle; del sys.path[0]; "
    "from pytest_jostle.plain_process import main; main(list(map(int, sys.argv[2:])))"
)
POLL_SECONDS = 0.2
TEARDOWN_SECONDS = 10  # for fixtures, when the session ends early
RUNNER_FRAMES = ("/_pytest/", "/pluggy/", "/pytest_jostle/", '"<string>"', "runpy", "/pytest/__main__.py")


class PlainRun:
    def __init__(self) -> None:
        self.reports: List[pytest.TestReport] = []
        self.warnings: List[warnings.WarningMessage] = []
        self.has_threads = False
        self.libraries: List[str] = []
        self.crash: Optional[str] = None  # how the process ended, if it did
        self.exit: Optional[List[Any]] = None  # the arguments of the test's pytest.exit()

    @property
    def seconds(self) -> float:
        return sum(report.duration for report in self.reports)

    def dropped_coroutine(self, item: pytest.Item) -> bool:
        """unittest passes a test whose body returns a coroutine, and Python only warns."""
        ending = f"{getattr(item, 'originalname', item.name)}' was never awaited"
        return any(str(warning.message).endswith(ending) for warning in self.warnings)

    @property
    def passed(self) -> bool:
        """Subtests have reports of another class, and may be skipped in a test that passes."""
        own = [report for report in self.reports if type(report) is pytest.TestReport or report.failed]
        return any(report.when == "call" for report in own) and all(
            report.passed and not hasattr(report, "wasxfail") for report in own
        )


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


class PlainProcess:
    """A fork of this process, which has collected the tests, or else a new one."""

    def __init__(self) -> None:
        self.crash_log = tempfile.TemporaryFile()  # noqa: SIM115
        their_requests, requests = os.pipe()
        self.answers, their_answers = os.pipe()
        self.requests = os.fdopen(requests, "wb", buffering=0)
        self.their_ends = [their_requests, their_answers, self.crash_log.fileno()]
        self.unread = bytearray()
        self.pid = 0
        self.status: Optional[int] = None

    def fork(self, serve: Callable[[List[int]], None], spare_threads: int) -> bool:
        """False if the copy would lack a thread. Libraries such as OpenBLAS stop theirs for a fork."""
        sys.stdout.flush()
        sys.stderr.flush()
        random_state = random.getstate()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of the threads that are counted below.
            self.pid = os.fork()
        if not self.pid:
            self.requests.close()
            os.close(self.answers)
            random.setstate(random_state)  # A fork reseeds it, and a conftest may have chosen the seed.
            serve(self.their_ends)
        self.close_their_ends()
        if len(os.listdir("/proc/self/task")) <= 1 + spare_threads:
            return True
        self.finish(0)
        return False

    def start(self, config: pytest.Config, interpreter: List[str]) -> None:
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        self.started = subprocess.Popen(
            [*interpreter, *flags, "-c", START_PROCESS, packages, *map(str, self.their_ends)],
            cwd=config.rootpath,
            env=environment(config, is_driver=False),
            pass_fds=self.their_ends,
        )
        self.pid = self.started.pid
        self.started.returncode = 0  # It is waited for by its ID, as a fork is.
        self.close_their_ends()
        self.ask({**describe_session(config), "argv": sys.argv})

    def close_their_ends(self) -> None:
        for descriptor in self.their_ends[:2]:
            os.close(descriptor)

    def has_ended(self, wait: bool = False) -> bool:
        if self.status is None:
            pid, status = os.waitpid(self.pid, 0 if wait else os.WNOHANG)
            self.status = status if pid else None
        return self.status is not None

    def ask(self, request: object) -> None:
        try:
            self.requests.write(json.dumps(request).encode() + b"\n")
        except BrokenPipeError:  # listen() finds it gone.
            pass

    def listen(self) -> Optional[Json]:
        """None once it has ended. A test's child may hold the pipe open after that."""
        while b"\n" not in self.unread:
            had_ended = self.status is not None
            if select.select([self.answers], [], [], 0 if had_ended else POLL_SECONDS)[0]:
                more = os.read(self.answers, 1 << 16)
                if not more:
                    return None
                self.unread += more
            elif had_ended:
                return None
            else:
                self.has_ended()
        line, _, self.unread = self.unread.partition(b"\n")
        return dict(json.loads(line))

    def finish(self, patience: Optional[float] = None) -> str:
        """Lets it tear down its fixtures, and says how it ended."""
        self.requests.close()
        deadline = time.monotonic() + (patience or 0)
        try:
            while not self.has_ended(wait=patience is None) and time.monotonic() < deadline:
                time.sleep(0.005)
        finally:
            if not self.has_ended():
                os.kill(self.pid, signal.SIGKILL)
                self.has_ended(wait=True)
            os.close(self.answers)
        with self.crash_log as file:
            file.seek(0)
            lines = file.read().decode(errors="replace").splitlines()
        status = self.status or 0
        names = {int(number): number.name for number in signal.Signals}
        if os.WIFSIGNALED(status):
            ending = f"was killed by {names.get(os.WTERMSIG(status), os.WTERMSIG(status))}"
        else:
            ending = f"exited with status {os.WEXITSTATUS(status)}"
        return "\n".join(
            [ending, *(line for line in lines if not any(part in line for part in RUNNER_FRAMES))]
        )


class PlainRunner:
    def __init__(self, book: AddressBook, interpreter: List[str], plugin: object) -> None:
        self.book = book
        self.interpreter = interpreter
        self.plugin = plugin
        self.process: Optional[PlainProcess] = None
        self.categories: Dict[str, Type[Warning]] = {}
        self.can_fork: Optional[bool] = None

    def fork(self, session: pytest.Session) -> Optional[PlainProcess]:
        config: Any = session.config

        def serve(descriptors: List[int]) -> None:
            config.pluginmanager.unregister(self.plugin)
            serve_after_fork(descriptors, self.book, session)

        if self.can_fork is None:  # A fork would not be the parent of a process that the imports started.
            self.can_fork = not has_children()
        if not self.can_fork:
            return None
        if any("tmp_path_factory" in getattr(item, "fixturenames", ()) for item in session.items):
            config._tmp_path_factory.getbasetemp()  # Whoever makes the folder also cleans it up.
        process = PlainProcess()
        # An xdist worker has a thread that listens to the controller, which no test needs.
        self.can_fork = process.fork(serve, spare_threads=int(hasattr(config, "workerinput")))
        return process if self.can_fork else None

    def start(self, session: pytest.Session) -> PlainProcess:
        for item in session.items:
            self.book.address_of(item)
        process = self.process = self.fork(session) or PlainProcess()
        if not process.pid:
            process.start(session.config, self.interpreter)
        answer = process.listen() or {}
        if "ready" not in answer:
            self.give_up(answer.get("error"))
        return process

    def give_up(self, problem: Optional[str]) -> None:
        ending = self.stop(TEARDOWN_SECONDS)
        pytest.exit(
            f"--jostle runs tests in a second pytest process, which failed: {problem or f'it {ending}'}",
            pytest.ExitCode.INTERNAL_ERROR,
        )

    def stop(self, patience: Optional[float] = None) -> Optional[str]:
        process, self.process = self.process, None
        return process.finish(patience) if process else None

    def read_report(self, item: pytest.Item, data: Json) -> pytest.TestReport:
        config = item.config
        report: pytest.TestReport = config.hook.pytest_report_from_serializable(config=config, data=data)
        report.nodeid, report.location = item.nodeid, tuple(report.location)  # type: ignore[assignment]
        if isinstance(report.longrepr, list):  # JSON has no tuples.
            report.longrepr = tuple(report.longrepr)
        report.sections = [(title, text) for title, text in report.sections]
        report.user_properties = [(name, value) for name, value in report.user_properties]
        return report

    def run(self, item: pytest.Item, following: Optional[pytest.Item]) -> PlainRun:
        process = self.process or self.start(item.session)
        process.ask([each and self.book.address_of(each) for each in (item, following)])
        run = PlainRun()
        answer = process.listen()
        if not answer:
            run.crash = self.stop(TEARDOWN_SECONDS)
            return run
        if "error" in answer:
            self.give_up(answer["error"])
        run.reports = [self.read_report(item, report) for report in answer["reports"]]
        for text, name, file, line in answer["warnings"]:
            category = self.categories.setdefault(name, type(name, (Warning,), {}))
            run.warnings.append(warnings.WarningMessage(category(text), category, file, line))
        run.has_threads, run.libraries, run.exit = answer["has_threads"], answer["libraries"], answer["exit"]
        return run
