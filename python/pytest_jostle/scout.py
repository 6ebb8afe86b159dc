"""The scout: a pytest process that runs the tests it is asked for, plainly, and may crash doing so.

Requests and answers are lines of JSON on two pipes. plain.py is the other end.
"""

import faulthandler
import json
import os
import sys
from typing import Any, Iterator, List, Optional

import pytest

from .activity import Activity
from .inner import Directory, Json, enter_session, override_options


class Scout:
    def __init__(self, requests: int, answers: int, last_words: int) -> None:
        for descriptor in (requests, answers, last_words):
            os.set_inheritable(descriptor, False)
        self.requests = os.fdopen(requests, "rb")
        self.answers = os.fdopen(answers, "wb")
        self.last_words = last_words
        self.directory = Directory()
        self.pid = os.getpid()
        self.config: Any = None

    def say(self, **answer: Any) -> None:
        if os.getpid() != self.pid:  # A test forked, and its child returned.
            os._exit(0)
        self.answers.write(json.dumps(answer, default=str).encode() + b"\n")
        self.answers.flush()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        self.config = config
        override_options(config)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        if terminal:
            terminal._tw = type(terminal._tw)(open(os.devnull, "w"))  # noqa: SIM115
        faulthandler.enable(self.last_words)

    def pytest_internalerror(self, excrepr: object) -> None:
        self.say(error=str(excrepr))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.say(report=self.config.hook.pytest_report_to_serializable(config=self.config, report=report))

    def pytest_warning_recorded(self, warning_message: Any, when: str) -> None:
        if when == "runtest":
            said = warning_message
            self.say(warning=[str(said.message), said.category.__name__, said.filename, said.lineno])

    def run(self, item: pytest.Item, following: Optional[pytest.Item], activity: Activity) -> None:
        activity.begin()
        try:
            self.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        except pytest.exit.Exception as ending:
            self.say(exit=[ending.msg, ending.returncode])
        has_threads, libraries = activity.end()
        self.say(done={"has_threads": has_threads, "libraries": libraries})

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            self.directory.address_of(item)
        activity = Activity(str(self.config.rootpath))
        self.say(ready=True)
        for line in self.requests:
            wanted, following = (address and self.directory.find(address) for address in json.loads(line))
            if wanted:
                self.run(wanted, following, activity)
            else:
                self.say(error=f"a second collection did not find {json.loads(line)[0]['name']}")
        return True


def main(descriptors: List[int]) -> None:
    scout = Scout(*descriptors)
    description: Json = json.loads(scout.requests.readline())
    enter_session(description)
    sys.argv[:] = description["argv"]
    pytest.main(description["args"], plugins=[scout, scout.directory])
