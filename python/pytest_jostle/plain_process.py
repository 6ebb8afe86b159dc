"""The process that makes the plain runs. It runs the tests that it is asked for, and may crash doing so.

Requests and answers are lines of JSON on two pipes. plain.py is the other end.
"""

import atexit
import faulthandler
import json
import os
import sys
import threading
import traceback
from typing import Any, Iterator, List, NoReturn, Optional

import pytest

from .activity import LibraryWatch, ThreadWatch
from .addresses import Address, AddressBook
from .invocation import Json, enter_session, override_options

# The user's process calls these, once it knows each test's outcome.
REPORTING_HOOKS = frozenset(
    (
        "pytest_runtest_logstart",
        "pytest_runtest_logreport",
        "pytest_runtest_logfinish",
        "pytest_warning_recorded",
    )
)


class Server:
    def __init__(self, descriptors: List[int], book: AddressBook) -> None:
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        requests, answers, self.crash_log = descriptors
        self.requests = os.fdopen(requests, "rb")
        self.answers = os.fdopen(answers, "wb")
        self.book = book
        self.pid = os.getpid()
        self.reports: List[Json] = []
        self.warnings: List[List[object]] = []

    def answer(self, **answer: Any) -> None:
        self.answers.write(json.dumps(answer, default=str).encode() + b"\n")
        self.answers.flush()

    def divert_reports(self, config: pytest.Config) -> None:
        plugins: Any = config.pluginmanager
        call_hook = plugins._inner_hookexec

        def call_or_forward(name: str, methods: Any, arguments: Any, first_result: bool) -> Any:
            if name not in REPORTING_HOOKS:
                return call_hook(name, methods, arguments, first_result)
            if os.getpid() != self.pid:  # A test forked, and its child returned.
                os._exit(0)
            if name == "pytest_runtest_logreport":
                report = arguments["report"]
                self.reports.append(config.hook.pytest_report_to_serializable(config=config, report=report))
            elif name == "pytest_warning_recorded" and arguments["when"] == "runtest":
                said = arguments["warning_message"]
                self.warnings.append([str(said.message), said.category.__name__, said.filename, said.lineno])
            return []

        plugins._inner_hookexec = call_or_forward

    def run(self, item: pytest.Item, following: Optional[pytest.Item]) -> None:
        self.reports, self.warnings, exit_arguments = [], [], None
        self.libraries.begin()
        self.threads.begin()
        try:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        except pytest.exit.Exception as ending:
            exit_arguments = [ending.msg, ending.returncode]
        self.answer(
            has_threads=self.threads.saw_threads(),
            libraries=self.libraries.libraries_run(),
            reports=self.reports,
            warnings=self.warnings,
            exit=exit_arguments,
        )

    def serve(self, session: pytest.Session) -> None:
        faulthandler.enable(self.crash_log)
        self.divert_reports(session.config)
        self.libraries, self.threads = LibraryWatch(str(session.config.rootpath)), ThreadWatch()
        self.answer(ready=True)
        for line in self.requests:
            addresses = json.loads(line)
            wanted, following = (address and self.book.find(Address(*address)) for address in addresses)
            if wanted:
                self.run(wanted, following)
            else:
                self.answer(error=f"a second collection did not find {Address(*addresses[0]).name}")


def serve_after_fork(descriptors: List[int], book: AddressBook, session: pytest.Session) -> NoReturn:
    """Undoes only what the tests set up. The session is the parent's to finish."""
    try:
        atexit._clear()
        server = Server(descriptors, book)
        try:
            server.serve(session)
        except Exception:
            server.answer(error=traceback.format_exc())
        finally:
            session._setupstate.teardown_exact(None)
            threading._shutdown()  # type: ignore[attr-defined]
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
    finally:
        os._exit(0)


class SecondSession:
    """The plugin of a newly started process, which has to collect the tests again."""

    def __init__(self, server: Server) -> None:
        self.server = server

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        override_options(config)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        terminal = session.config.pluginmanager.get_plugin("terminalreporter")
        if terminal:
            terminal._tw = type(terminal._tw)(open(os.devnull, "w"))  # noqa: SIM115
        faulthandler.enable(self.server.crash_log)

    def pytest_internalerror(self, excrepr: object) -> None:
        self.server.answer(error=str(excrepr))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            self.server.book.address_of(item)
        self.server.serve(session)
        return True


def main(descriptors: List[int]) -> None:
    server = Server(descriptors, AddressBook())
    description: Json = json.loads(server.requests.readline())
    args = enter_session(description)
    sys.argv[:] = description["argv"]
    pytest.main(args, plugins=[SecondSession(server), server.book])
