"""The closing section, which says what was tested and what was not."""

from collections import Counter
from typing import Any, Dict, Iterator, List, Optional, Tuple

import pytest

from . import sanitizer
from .tested import Tested
from .verdict import LEFT_OUT, Verdict, repeat_text

MOST_LINES = 20  # of each list, without -v


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


class Summary:
    def __init__(self) -> None:
        self.verdicts: List[Tuple[str, Verdict]] = []
        self.tested = Tested()
        self.explained_by: Dict[str, str] = {}  # a test, by bug
        self.missing_sanitizer: Optional[str] = None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.missing_sanitizer = self.missing_sanitizer or sanitizer.wanted_by(report.longreprtext)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not hasattr(report, "jostle"):
            return
        verdict = Verdict.from_dict(report.jostle)
        self.verdicts.append((report.nodeid, verdict))
        for tested in verdict.tested:
            self.tested.add(tested)
        # Several tests have a case for one bug when xdist's workers each found it.
        for finding in verdict.findings:
            signature = finding["signature"]
            first = finding["case"] and self.explained_by.setdefault(finding["bug"], report.nodeid)
            if first and first != report.nodeid:
                report.longrepr = str(report.longrepr).replace(finding["text"], repeat_text(signature, first))

    def findings(self) -> List[Tuple[str, List[str]]]:
        """For each bug, its signature and the tests that met it."""
        bugs: Dict[str, Tuple[str, List[str]]] = {}
        for test, verdict in self.verdicts:
            for finding in verdict.findings:
                bugs.setdefault(finding["bug"], (finding["signature"], []))[1].append(test)
        return list(bugs.values())

    def counts(self) -> Iterator[str]:
        states = Counter(verdict.state for _, verdict in self.verdicts)
        runs = counted(sum(verdict.runs for _, verdict in self.verdicts), "run")
        failed = sum(bool(verdict.findings) for _, verdict in self.verdicts)
        where = f" in {counted(failed, 'test')}" if failed else ""
        findings = counted(len(self.findings()), "finding")
        yield f"explored {counted(states['explored'], 'test')} in {runs}: {findings}{where}"
        for state, reason in {**LEFT_OUT, "untested": "could not be explored"}.items():
            if states[state]:
                yield f"{counted(states[state], 'test')} {reason}"

        waiting = Counter(
            lever for _, verdict in self.verdicts if verdict.state == "explored" for lever in verdict.waiting
        )
        if waiting:
            levers = ", ".join(f"{lever} in {counted(tests, 'test')}" for lever, tests in waiting.items())
            yield f"the budget left no room for: {levers}"

    def suppressions(self) -> Iterator[str]:
        met = Counter(pair for _, verdict in self.verdicts for pair in verdict.suppressed.items())
        for (signature, reason), tests in met.items():
            yield f"suppressed in {counted(tests, 'test')}: {signature} ({reason})"

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        def write(lines: List[str], **style: bool) -> None:
            shown = (
                lines if config.option.verbose > 0 else [line.splitlines()[0] for line in lines[:MOST_LINES]]
            )
            for line in shown:
                terminalreporter.write_line(line, **style)
            if shown != lines:
                terminalreporter.write_line(f"-v shows all {len(lines)} of these in full")

        if self.verdicts or self.missing_sanitizer:
            terminalreporter.section("jostle")
        if self.missing_sanitizer:
            write(
                [f"an extension was built with a sanitizer; add --jostle-sanitizer {self.missing_sanitizer}"]
            )
        if not self.verdicts:
            return
        write(self.tested.gil_warnings(), yellow=True, bold=True)
        write([*self.counts(), *self.tested.lines(config.option.verbose > 0)])
        write(list(self.tested.gaps()))
        for signature, tests in self.findings():
            write([f"found {signature}"], red=True)
            write([f"    {test}" for test in tests])
        write(list(self.suppressions()))
        doubts = [f"{test}: {text}" for test, verdict in self.verdicts for text in verdict.all_doubts()]
        write(doubts, yellow=True)
        if doubts and not config.option.jostle_strict:
            write(["--jostle-strict makes such tests fail"])
        write([f"{test}: {note}" for test, verdict in self.verdicts for note in verdict.notes])
