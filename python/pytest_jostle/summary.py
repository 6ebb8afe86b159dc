"""The closing section, which says what was explored and what was not. Verdicts reach it on the reports."""

from collections import Counter
from typing import Any, List, NamedTuple, Optional, Sequence, Tuple

import pytest

MOST_NOTES = 20
LEFT_OUT = {
    "inert": "used no thread and no third-party native code",
    "not passing": "failed, skipped or xfailed in the plain run",
    "unselected": "left out by markers",
    "unexplored": "could not be explored",
}


class Verdict(NamedTuple):
    state: str  # "clean", "found", or a key of LEFT_OUT
    runs: int = 0
    notes: Sequence[str] = ()
    failure: Optional[str] = None
    case: Optional[str] = None


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


class Summary:
    def __init__(self) -> None:
        self.verdicts: List[Tuple[str, Verdict]] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "jostle"):
            self.verdicts.append((report.nodeid, Verdict(*report.jostle)))

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        if not self.verdicts:
            return
        write = terminalreporter.write_line
        states = Counter(verdict.state for _, verdict in self.verdicts)
        explored = counted(states["clean"] + states["found"], "test")
        runs = counted(sum(verdict.runs for _, verdict in self.verdicts), "run")
        terminalreporter.section("jostle")
        write(f"explored {explored} in {runs}: {counted(states['found'], 'finding')}")
        for state, reason in LEFT_OUT.items():
            if states[state]:
                write(f"{counted(states[state], 'test')} {reason}")
        starved = sum(verdict.state == "clean" and verdict.runs == 1 for _, verdict in self.verdicts)
        if starved:
            write(
                f"{counted(starved, 'test')} had a budget for one run only, with nothing injected",
                yellow=True,
            )
        notes = [f"{test}: {note}" for test, verdict in self.verdicts for note in verdict.notes]
        shown = notes if config.option.verbose > 0 else [note.splitlines()[0] for note in notes[:MOST_NOTES]]
        for note in shown:
            write(note, yellow=True)
        if shown != notes:
            write(f"-v shows all {counted(len(notes), 'note')} in full")
