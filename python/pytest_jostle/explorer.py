"""The plugin in the user's pytest process, or in each xdist worker. It decides each test's outcome."""

import os
import sys
import time
from typing import Any, Dict, List, Optional

import pytest

from . import parallel, settings
from .activity import is_third_party
from .addresses import AddressBook
from .campaign import Campaign, Finding, Tool
from .plain import TEARDOWN_SECONDS, PlainRun, PlainRunner
from .summary import Summary, Verdict

MOST_FOCUS = 8  # names that `jostle run` takes


def register(config: pytest.Config) -> None:
    if int(pytest.__version__.partition(".")[0]) < 7:
        raise pytest.UsageError(f"--jostle needs pytest 7 or later, and this is {pytest.__version__}")
    if config.getoption("usepdb", False) or config.getoption("trace", False):
        raise pytest.UsageError(
            "--jostle runs tests in other processes; for a debugger, use jostle replay --gdb"
        )
    if any(config.getoption(name, False) for name in ("collectonly", "setuponly", "setupplan", "help")):
        return
    explorer = Explorer(config)
    if not hasattr(config, "workerinput"):
        explorer.tool.check(explorer.defaults)
        config.pluginmanager.register(Summary())
    config.pluginmanager.register(explorer.book)
    config.pluginmanager.register(explorer)


def focus_on(libraries: List[str], notes: List[str]) -> List[str]:
    others = {os.path.basename(path).partition(".")[0] for path in libraries if not is_third_party(path)}
    names = ["third-party", *sorted(others)]
    if names[MOST_FOCUS:]:
        notes.append(f"no allocation failed in {', '.join(names[MOST_FOCUS:])}; choose with --jostle-focus")
    return names[:MOST_FOCUS]


def failed_reports(item: pytest.Item, plain: PlainRun, text: str) -> List[pytest.TestReport]:
    """What the plain run reported, with a failed call, and with the phases that a crash cut off."""
    reports = {report.when: report for report in plain.reports}
    keywords = dict.fromkeys(item.keywords, 1)
    phases: Any = ("setup", "call", "teardown")
    for when in phases:
        if when not in reports or (when == "call" and plain.crash):
            reports[when] = pytest.TestReport(item.nodeid, item.location, keywords, "passed", None, when)
    reports["call"].outcome, reports["call"].longrepr = "failed", text
    return [reports["setup"], reports["call"], reports["teardown"]]


class Explorer:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.defaults = settings.from_options(config)
        self.tool = Tool(config)
        self.book = AddressBook()
        self.runner = PlainRunner(self.book, [sys.executable], self)
        self.plain_runs: Dict[pytest.Item, PlainRun] = {}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: List[pytest.Item]) -> None:
        if not hasattr(self.config, "workerinput"):  # A worker has no way to report bad usage.
            for item in items:
                if item.get_closest_marker("jostle"):
                    self.tool.check(settings.for_item(item, self.defaults), f"{item.nodeid}: ")

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """pytest-timeout's limit is for the plain run, and its process applies it."""
        return True

    def pytest_sessionfinish(self) -> None:
        self.runner.stop(TEARDOWN_SECONDS)

    def run_all_plainly(self, items: List[pytest.Item]) -> None:
        """Before any search, so that nothing a run leaves behind can change an ordinary outcome."""
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        if terminal and self.config.option.verbose >= 0:
            terminal.write_line("jostle: running each test once, before exploring")
        failures = 0
        following: List[Optional[pytest.Item]] = [*items[1:], None]
        for item, next_item in zip(items, following):
            run = self.plain_runs[item] = self.runner.run(item, next_item)
            failures += bool(run.crash) or any(report.failed for report in run.reports)
            if run.exit or 0 < (self.config.option.maxfail or 0) <= failures:
                break
        ending = self.runner.stop()
        if terminal and ending and ending.startswith("was killed"):
            terminal.write_line(f"jostle: after the last test, the process {ending}", yellow=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        if not session.items or (
            session.testsfailed and not self.config.option.continue_on_collection_errors
        ):
            return
        self.runner.start(session)
        if not hasattr(self.config, "workerinput"):  # A worker gets its tests one by one.
            self.run_all_plainly(session.items)

    def choose_threads(self, item: pytest.Item, plain: PlainRun, wanted: int, notes: List[str]) -> int:
        if wanted == 1 or plain.has_threads or plain.crash:
            return 1
        obstacle = parallel.obstacle(item)
        if obstacle:
            notes.append(f"its body ran on one thread: {obstacle}")
        return 1 if obstacle else wanted

    def explore(self, item: pytest.Item, plain: PlainRun) -> Verdict:
        is_marked = item.get_closest_marker("jostle") is not None
        if item.get_closest_marker("no_jostle") or not (is_marked or self.config.option.jostle):
            return Verdict("unselected")
        if not (plain.passed or plain.crash):
            return Verdict("not passing")
        campaign = Campaign(self.tool, item, self.book)

        def found(finding: Finding, lead: str, runs: int) -> Verdict:
            text = f"{lead} {finding.signature}\n\n{campaign.explain(finding)}"
            return Verdict("found", runs, campaign.notes, text, str(finding.case))

        replayed = campaign.replay()
        if replayed:
            return found(replayed, "A saved case still fails:", 1)
        chosen = settings.for_item(item, self.defaults)
        chosen = chosen._replace(
            threads=self.choose_threads(item, plain, chosen.threads, campaign.notes),
            focus=chosen.focus or tuple(focus_on(plain.libraries, campaign.notes)),
        )
        if not (is_marked or plain.crash or plain.has_threads or plain.libraries or chosen.threads > 1):
            return Verdict("inert", notes=campaign.notes)
        search = campaign.search(chosen)
        if search.problem and chosen.threads > 1:
            campaign.notes.append(f"its body ran on one thread: on {chosen.threads}, {search.problem}")
            search = campaign.search(chosen._replace(threads=1))
        if search.finding:
            return found(search.finding, "Jostle found", search.runs)
        if search.problem:
            return Verdict("unexplored", notes=[*campaign.notes, f"not explored: {search.problem}"])
        return Verdict("clean", search.runs, campaign.notes)

    def reports_for(self, item: pytest.Item, plain: PlainRun) -> List[pytest.TestReport]:
        began = time.monotonic()
        try:
            verdict = self.explore(item, plain)
        except pytest.UsageError as error:
            verdict = Verdict("unexplored", failure=str(error))
        failure = verdict.failure
        if plain.crash and not failure:
            failure = f"The test's process {plain.crash}"
            if verdict.state != "unselected":
                failure += (
                    "\n\nJostle did not make the test crash by itself. An earlier test may have a part in it."
                )
        reports = failed_reports(item, plain, failure) if failure else plain.reports
        call: Any = next((report for report in reversed(reports) if report.when == "call"), reports[0])
        call.duration += time.monotonic() - began
        call.jostle = list(verdict._replace(failure=None))
        properties = [("jostle_runs", verdict.runs), ("jostle_case", verdict.case)]
        for report in reports:
            report.user_properties += [(name, value) for name, value in properties if value]
        return reports

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: Optional[pytest.Item]) -> bool:
        hooks = item.ihook
        hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        plain = self.plain_runs.pop(item, None) or self.runner.run(item, nextitem)
        if plain.exit:
            pytest.exit(*plain.exit)
        for report in self.reports_for(item, plain):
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
        return True
