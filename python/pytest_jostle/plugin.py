"""The hooks in the user's pytest process, or in each xdist worker: run plainly, explore, then report."""

import math
import shlex
from typing import Any, Dict, List, Optional

import pytest

from . import sanitizer, settings
from .addresses import AddressBook
from .command import Command
from .explorer import Explorer
from .plain import TEARDOWN_SECONDS, PlainRun, PlainRunner
from .summary import Summary, counted
from .verdict import Verdict


def register(config: pytest.Config) -> None:
    if int(pytest.__version__.partition(".")[0]) < 7:
        raise pytest.UsageError(f"--jostle needs pytest 7 or later, and this is {pytest.__version__}")
    if config.getoption("usepdb", False) or config.getoption("trace", False):
        raise pytest.UsageError(
            "--jostle runs tests in other processes; for a debugger, use jostle replay --gdb"
        )
    if any(config.getoption(name, False) for name in ("collectonly", "setuponly", "setupplan", "help")):
        return
    plugin = Plugin(config)
    if not plugin.is_worker:
        config.pluginmanager.register(Summary())
        if config.option.jostle_out:
            plugin.command.make_out_folder()
        if config.option.jostle_faults or config.option.jostle_sanitizer:  # Others wait for the first search.
            plugin.command.check(plugin.defaults)
    config.pluginmanager.register(plugin.book)
    config.pluginmanager.register(plugin)


def failure_text(plain: PlainRun, verdict: Verdict, is_strict: bool) -> str:
    if verdict.findings:
        return "\n\n".join(finding["text"] for finding in verdict.findings)
    if plain.crash and (verdict.state == "unselected" or verdict.suppressed):
        return f"The test's process {plain.crash}"
    if plain.crash:
        return (
            f"The test's process {plain.crash}\n\n"
            "Jostle did not make the test crash by itself. An earlier test may have a part in it."
        )
    doubts = verdict.all_doubts() if is_strict else []
    return "\n".join(f"--jostle-strict: {doubt}" for doubt in doubts)


def call_report(item: pytest.Item, plain: PlainRun) -> Any:
    """The report that carries the test's outcome. A crash leaves none, so they are made here."""
    if plain.crash:
        keywords = dict.fromkeys(item.keywords, 1)
        phases: Any = ("setup", "call", "teardown")
        plain.reports = [
            pytest.TestReport(item.nodeid, item.location, keywords, "passed", None, when) for when in phases
        ]
    return next((report for report in reversed(plain.reports) if report.when == "call"), plain.reports[0])


class Plugin:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.is_worker = hasattr(config, "workerinput")
        loaded = sanitizer.in_this_process()
        self.interpreter = sanitizer.interpreter_with(loaded)
        self.defaults = settings.from_options(config, settings.Settings(sanitizer=loaded))
        self.command = Command(config)
        self.book = AddressBook()
        self.runner = PlainRunner(self.book, self.interpreter, self)
        self.explorer = Explorer(self.command, self.book, self.defaults)
        self.plain_runs: Dict[pytest.Item, PlainRun] = {}
        self.reported = 0

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Any) -> None:
        for spec in specs if len(self.interpreter) > 1 else ():
            if spec.popen and not spec.python:  # Workers collect too, so they need the sanitizer.
                spec.python = " ".join(map(shlex.quote, self.interpreter))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: List[pytest.Item]) -> None:
        for item in () if self.is_worker else items:  # A worker has no way to report bad usage.
            if item.get_closest_marker("jostle"):
                self.command.check(settings.for_item(item, self.defaults), f"{item.nodeid}: ")

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """pytest-timeout's limit is for the plain run, and that process applies it."""
        return True

    def pytest_sessionfinish(self) -> None:
        self.explorer.searcher.stop()
        self.runner.stop(TEARDOWN_SECONDS)

    def say(self, line: str, **style: bool) -> None:
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        if terminal and (style or self.config.option.verbose >= 0):
            terminal.write_line(f"jostle: {line}", **style)

    def run_plainly(self, items: List[pytest.Item]) -> None:
        failures = 0
        following: List[Optional[pytest.Item]] = [*items[1:], None]
        for item, next_item in zip(items, following):
            run = self.plain_runs[item] = self.runner.run(item, next_item)
            failures += bool(run.crash) or any(report.failed for report in run.reports)
            if run.exit or 0 < (self.config.option.maxfail or 0) <= failures:
                break
        ending = self.runner.stop()
        if ending and ending.startswith("was killed"):
            self.say(f"after the last test, the process {ending}", yellow=True)

    def explore_all(self) -> None:
        candidates = self.explorer.select(self.plain_runs.items())
        if not candidates:
            return
        seconds = self.explorer.searcher.total_seconds(len(candidates))
        limit = f" for up to {seconds:.0f} s" if seconds < math.inf else ""
        self.say(f"exploring {counted(len(candidates), 'test')}{limit}")
        self.explorer.search(candidates, 0, lambda signature: self.say(f"found {signature}"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """Plain runs come first, so that nothing a search leaves behind can change an ordinary outcome."""
        if not session.items or (
            session.testsfailed and not self.config.option.continue_on_collection_errors
        ):
            return
        self.runner.start(session)
        if self.is_worker:  # It gets its tests one by one.
            return
        try:
            self.say("running each test once")
            self.run_plainly(session.items)
            self.explore_all()
        except KeyboardInterrupt:
            for item, plain in self.plain_runs.items():
                self.report(item, plain, self.explorer.verdicts.get(item) or Verdict())
            raise

    def explore_one(self, item: pytest.Item, plain: PlainRun) -> Verdict:
        workers = getattr(self.config, "workerinput", {}).get("workercount", 1)
        tests_to_come = max(len(item.session.items) // workers - self.reported - 1, 0)
        try:
            candidates = self.explorer.select([(item, plain)])
            if candidates:
                self.explorer.search(candidates, tests_to_come, lambda signature: None)
        except pytest.UsageError as error:
            self.explorer.verdicts[item].error = str(error)
        return self.explorer.verdicts[item]

    def report(self, item: pytest.Item, plain: PlainRun, verdict: Verdict) -> None:
        if plain.exit:
            pytest.exit(*plain.exit)
        call = call_report(item, plain)
        failure = verdict.error or failure_text(plain, verdict, self.config.option.jostle_strict)
        if failure:
            call.outcome, call.longrepr = "failed", failure
        elif verdict.stale:
            call.outcome, call.longrepr = (
                "skipped",
                (str(item.path), (item.location[1] or 0) + 1, verdict.stale[0]),
            )
        call.jostle = {name: value for name, value in vars(verdict).items() if value}
        call.duration += verdict.seconds
        properties = [
            ("jostle_runs", verdict.runs),
            *(("jostle_case", each["case"]) for each in verdict.findings),
        ]
        hooks = item.ihook
        hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in plain.reports:
            report.user_properties += [(name, value) for name, value in properties if value]
            hooks.pytest_runtest_logreport(report=report)
        for warning in plain.warnings:
            hooks.pytest_warning_recorded.call_historic(
                kwargs={
                    "warning_message": warning,
                    "when": "runtest",
                    "nodeid": item.nodeid,
                    "location": None,
                }
            )
        hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        self.reported += 1

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: Optional[pytest.Item]) -> bool:
        plain = self.plain_runs.pop(item, None) or self.runner.run(item, nextitem)
        verdict = self.explorer.verdicts.get(item) or self.explore_one(item, plain)
        del self.explorer.verdicts[item]
        self.report(item, plain, verdict)
        return True
