"""Decides which tests to explore, and turns their replays and searches into verdicts."""

import os
import shutil
from typing import Callable, Dict, Iterable, List, Optional, Set, Tuple

import pytest

from . import cases, parallel, settings
from .activity import LibraryWatch, is_third_party
from .addresses import AddressBook
from .command import Command
from .invocation import Json
from .plain import PlainRun
from .search import Candidate, Searcher
from .summary import counted
from .verdict import Verdict, repeat_text

MOST_FOCUS = 8  # names that the jostle command takes


class Explorer:
    def __init__(self, command: Command, book: AddressBook, defaults: settings.Settings) -> None:
        self.command = command
        self.book = book
        self.defaults = defaults
        self.searcher = Searcher(command, book)
        self.may_have_cases = any(command.out.glob("*/*/case.json"))
        self.verdicts: Dict[pytest.Item, Verdict] = {}
        self.own_libraries: Set[str] = set()  # those that the focus "third-party" does not cover
        self.first_met: Dict[str, Tuple[str, str]] = {}  # by signature: the bug, and the test with its case

    def replay_cases(self, item: pytest.Item, verdict: Verdict) -> None:
        if not self.may_have_cases:
            return
        for replay in cases.replay_all(self.command, self.book.address_of(item)):
            if replay.staleness:
                verdict.stale.append(f"{os.path.relpath(replay.case)} is stale: {replay.staleness}")
            if not replay.signature:
                continue
            reason = self.searcher.add_known(replay.signature, replay.case)
            if reason:
                verdict.suppressed[replay.signature] = reason
            else:
                self.add_confirmed(
                    item, "A saved case still fails:", replay.signature, replay.identity, replay.case
                )

    def add_confirmed(
        self, item: pytest.Item, lead: str, signature: str, identity: Optional[str], case: str
    ) -> None:
        bug = identity or signature
        self.first_met.setdefault(signature, (bug, item.nodeid))
        text = f"{lead} {signature}\n\n{self.command.explain(case)}"
        self.verdicts[item].add_finding(bug, signature, text, case)

    def choose_threads(self, item: pytest.Item, plain: PlainRun, wanted: int) -> int:
        if wanted == 1 or plain.has_threads or plain.crash:
            return 1
        obstacle = parallel.obstacle(item)
        if obstacle:
            self.verdicts[item].notes.append(f"its body ran on one thread: {obstacle}")
        return 1 if obstacle else wanted

    def select(self, runs: Iterable[Tuple[pytest.Item, PlainRun]]) -> List[Candidate]:
        """Gives each test its verdict so far. The quickest tests come first."""
        candidates: List[Tuple[float, Candidate]] = []
        for item, plain in runs:
            verdict = self.verdicts[item] = Verdict()
            is_marked = item.get_closest_marker("jostle") is not None
            if item.get_closest_marker("no_jostle") or not (is_marked or item.config.option.jostle):
                verdict.state = "unselected"
                continue
            if not (plain.passed or plain.crash):
                verdict.state = "not passing"
                continue
            self.replay_cases(item, verdict)
            chosen = settings.for_item(item, self.defaults)
            chosen = chosen._replace(threads=self.choose_threads(item, plain, chosen.threads))
            awaits = plain.dropped_coroutine(item)
            is_required = is_marked or bool(plain.crash or awaits or verdict.stale)
            if not (is_required or plain.has_threads or plain.libraries or chosen.threads > 1):
                verdict.state = "inert"
                continue
            if awaits:
                verdict.notes.append("pytest never awaited its coroutine, so only Jostle ran its body")
            # Where the plain run could not show what the test calls, any loaded library may be it.
            libraries = (
                LibraryWatch(str(item.config.rootpath)).loaded() if awaits or plain.crash else plain.libraries
            )
            own = (path for path in libraries if not is_third_party(path))
            self.own_libraries.update(os.path.basename(path).partition(".")[0] for path in own)
            candidates.append((plain.seconds, Candidate(item, chosen, is_required, awaits)))
        if self.searcher.total_seconds(len(candidates)) < float("inf"):  # Otherwise a seed fixes the order.
            candidates.sort(key=lambda pair: pair[0])
        return [self.with_focus(candidate) for _, candidate in candidates]

    def with_focus(self, candidate: Candidate) -> Candidate:
        if candidate.settings.focus:
            return candidate
        names = ["third-party", *sorted(self.own_libraries)]
        if names[MOST_FOCUS:]:
            self.verdicts[candidate.item].notes.append(
                f"no allocation failed in {', '.join(names[MOST_FOCUS:])}; choose with --jostle-focus"
            )
        return candidate._replace(settings=candidate.settings._replace(focus=tuple(names[:MOST_FOCUS])))

    def take_search(self, item: pytest.Item, answer: Json) -> None:
        verdict, result = self.verdicts[item], answer["result"]
        verdict.runs += result["runs"]
        verdict.seconds += result["seconds"]
        verdict.tested.append(result["tested"])
        for finding in result["findings"]:
            if finding["signature"] in answer["suppressed"]:
                continue
            self.add_confirmed(
                item, "Jostle found", finding["signature"], finding.get("identity"), finding["case"]
            )
            verdict.stale = [text for text in verdict.stale if os.path.relpath(finding["case"]) not in text]
        for signature in answer["repeats"]:
            bug, first_test = self.first_met[signature]
            verdict.add_finding(bug, signature, repeat_text(signature, first_test))
        verdict.suppressed.update(answer["suppressed"])
        if answer["unconfirmed"]:
            failed_runs = counted(answer["unconfirmed"], "failed run")
            verdict.doubts.append(f"{failed_runs} did not fail again in a new process")
        verdict.fired = sorted({*verdict.fired, *answer["fired"]})
        verdict.waiting = [lever for lever in answer["waiting"] if lever not in verdict.fired]
        nothing = (result["tested"].get("nothing") or "").replace("--time", "--jostle-time")
        if (
            nothing and answer["fired"] and verdict.state == "explored"
        ):  # Its runs have stopped doing the same.
            verdict.doubts.append(f"its search was cut short: {nothing}")
        if verdict.findings or (not nothing and (verdict.fired or not verdict.waiting)):
            verdict.state = "explored"
        verdict.untested_reason = (
            nothing or f"its budget ended after {counted(verdict.runs, 'run')}, before any lever fired"
        )

    def take_answer(self, item: pytest.Item, answer: Json) -> None:
        verdict = self.verdicts[item]
        if "result" in answer:
            self.take_search(item, answer)
        elif "problem" in answer:
            verdict.untested_reason = answer["problem"].replace(item.nodeid, "it", 1)
            if verdict.state == "explored":
                verdict.doubts.append(f"its search was cut short: {verdict.untested_reason}")
        else:
            verdict.state = "nothing new"

    def search(
        self, candidates: List[Candidate], tests_to_come: int, on_finding: Callable[[str], None]
    ) -> None:
        most_failures = self.command.config.option.maxfail or 0
        on_one_thread = []
        for candidate, answer in self.searcher.search(candidates, tests_to_come, most_failures):
            verdict, threads = self.verdicts[candidate.item], candidate.settings.threads
            if answer.get("always_fails") and threads > 1:
                problem = answer["problem"].replace(candidate.item.nodeid, "it", 1)
                verdict.notes.append(f"its body ran on one thread: on {threads}, {problem}")
                on_one_thread.append(candidate._replace(settings=candidate.settings._replace(threads=1)))
            else:
                self.take_answer(candidate.item, answer)
                for finding in answer.get("result", {}).get("findings", ()):
                    on_finding(finding["signature"])
        for candidate in candidates:  # Only now, since a test may be searched more than once.
            folder = cases.folder_of(self.command, self.book.address_of(candidate.item))
            if not cases.saved_cases(folder):
                shutil.rmtree(folder, ignore_errors=True)
        if on_one_thread:
            self.search(on_one_thread, tests_to_come, on_finding)
