"""Shares the suite's time among batches of tests, and has `jostle suite` search each batch.

A batch is the tests that can run in one driver. src/cli/suite.c describes the requests and answers.
"""

import json
import math
import random
import subprocess
import sys
import time
from typing import Any, Dict, Hashable, Iterator, List, NamedTuple, Optional, Set, Tuple

import pytest

from . import fixtures, target
from .addresses import AddressBook
from .cases import folder_of
from .command import Command
from .invocation import Json, describe_session
from .settings import Settings

# Without --jostle-total-time, a suite gets the time of one `jostle run`, or more if it is large.
LEAST_TOTAL_SECONDS = 60.0
TOTAL_SECONDS_PER_TEST = 0.3
# An xdist worker cannot see its later tests. Most will add nothing, so one that does may take several shares.
SHARES_UNDER_XDIST = 3


class Candidate(NamedTuple):
    """A test to explore."""

    item: pytest.Item
    settings: Settings
    is_required: bool  # It is searched even if it reaches nothing new.
    awaits: bool  # Its body returns a coroutine that pytest drops.


class Searcher:
    def __init__(self, command: Command, book: AddressBook) -> None:
        self.command = command
        self.book = book
        self.config = command.config
        self.process: Optional[subprocess.Popen[str]] = None
        self.seconds_left: Optional[float] = None
        self.fixture_users: Dict[Hashable, pytest.Item] = {}

    def start(self) -> "subprocess.Popen[str]":
        option = self.config.option
        seed = random.SystemRandom().getrandbits(32) if option.jostle_seed is None else option.jostle_seed
        words: List[object] = ["--python", sys.executable, "--seed", seed, "--jobs", option.jostle_jobs]
        if option.jostle_config:
            words += ["--config", self.config.invocation_params.dir / option.jostle_config]
        elif (self.config.rootpath / "jostle.yaml").exists():
            words += ["--config", "jostle.yaml"]
        return self.command.start(
            "suite", *words, target.__file__ + ":run", stdin=subprocess.PIPE, stderr=subprocess.PIPE
        )

    def stop(self) -> str:
        """Returns what it has printed as errors."""
        process, self.process = self.process, None
        if not process:
            return ""
        process.terminate()  # It then ends its drivers, and removes their folders.
        return process.communicate()[1].strip() or f"jostle ended with status {process.returncode}"

    def ask(self, request: Json) -> Iterator[Json]:
        """The answers, the last of which has "done"."""
        process: Any = self.process or self.start()
        self.process = process
        try:
            print(json.dumps(request), file=process.stdin, flush=True)
        except BrokenPipeError:  # Its errors say why.
            pass
        for line in process.stdout:
            answer = json.loads(line)
            yield answer
            if "done" in answer:
                return
        raise pytest.UsageError(f"Jostle cannot run:\n{self.stop()}")

    def add_known(self, signature: str, case: str) -> Optional[str]:
        """No search will confirm this failure again. Returns any reason for suppressing it."""
        (answer,) = self.ask({"known": signature, "case": case})
        return answer.get("suppressed")

    def driver_argument(self, item: pytest.Item, threads: int = 1, awaits: bool = False) -> str:
        """What target.py needs to run this test. Cases hold it."""
        plugins = self.config.pluginmanager
        # A run's output is Jostle's to keep, and a watchdog thread would be one more to schedule.
        options = ["--capture=no"] if plugins.has_plugin("capture") else []
        options += ["-o", "faulthandler_timeout=0"] if plugins.has_plugin("faulthandler") else []
        return json.dumps(
            {
                "format": target.FORMAT,
                "test": dict(zip(target.ADDRESS_KEYS, self.book.address_of(item))),
                "is_function": isinstance(item, pytest.Function),
                "threads": threads,
                "awaits": awaits,
                "options": options,
                **self.session,
            }
        )

    def describe(self, candidate: Candidate) -> Json:
        item, settings = candidate.item, candidate.settings
        address = self.book.address_of(item)
        return {
            "label": item.nodeid.encode("utf-8", "backslashreplace").decode(),
            "selection": " ".join(
                [*address.short_names(), str(settings.threads), str(int(candidate.awaits))]
            ),
            "args": [self.driver_argument(item, settings.threads, candidate.awaits)],
            "out": str(folder_of(self.command, address)),
            "seconds": settings.seconds(),
            "runs": settings.runs,
            "required": candidate.is_required,
        }

    def shared_arguments(self, batch: List[Candidate]) -> List[str]:
        """For the driver that serves a batch: a test whose fixtures it sets up, then the files to collect."""
        first = batch[0].item
        items = [candidate.item for candidate in batch]
        if hasattr(self.config, "workerinput"):  # The same driver is to serve the worker's later tests.
            key = fixtures.sharing_key(first)
            first = self.fixture_users.setdefault(key, first)
            owner = fixtures.owner_of(fixtures.shared_fixtures(first), first)
            items = first.session.items if owner is first.session else [first]
        return [
            self.driver_argument(first),
            *sorted({self.book.address_of(item).function[0] for item in items}),
        ]

    def total_seconds(self, test_count: int) -> float:
        option = self.config.option
        if option.jostle_total_time:
            return float(option.jostle_total_time)
        if option.jostle_time or option.jostle_runs:
            return math.inf
        return max(LEAST_TOTAL_SECONDS, TOTAL_SECONDS_PER_TEST * test_count)

    def search_batch(
        self, batch: List[Candidate], share: float, most_failures: int
    ) -> Iterator[Tuple[int, Json]]:
        settings, began = batch[0].settings, time.monotonic()
        assert self.seconds_left is not None
        is_timed = self.seconds_left < math.inf and not self.has_own_budget(batch[0])
        self.command.check(settings)
        request = {
            "faults": ",".join(settings.faults) or None,
            "sanitizer": settings.sanitizer,
            "focus": settings.focus,
            "args": self.shared_arguments(batch),
            "seconds": self.seconds_left * share if is_timed else None,
            "most_seconds": self.seconds_left if is_timed else None,
            "most_failures": most_failures,
            "tests": [self.describe(candidate) for candidate in batch],
        }
        for answer in self.ask(request):
            if "done" not in answer:
                yield answer["test"], answer
            elif is_timed:
                self.seconds_left -= time.monotonic() - began - answer["confirming_seconds"]

    def has_own_budget(self, candidate: Candidate) -> bool:
        """A marker's budget is cut only by a total that the user chose."""
        settings = candidate.settings
        return bool(settings.time or settings.runs) and not self.config.option.jostle_total_time

    def search(
        self, candidates: List[Candidate], tests_to_come: int, most_failures: int
    ) -> Iterator[Tuple[Candidate, Json]]:
        """Yields answers for each, unless `most_failures` is above 0 and that many have failed."""
        if self.seconds_left is None:
            self.session = describe_session(self.config)
            self.seconds_left = self.total_seconds(len(candidates) + tests_to_come)
        batches: Dict[Hashable, List[Candidate]] = {}
        for candidate in candidates:
            settings = candidate.settings
            shared = (settings.faults, settings.sanitizer, settings.focus, self.has_own_budget(candidate))
            batches.setdefault((shared, fixtures.sharing_key(candidate.item)), []).append(candidate)
        waiting = len(candidates) + tests_to_come / SHARES_UNDER_XDIST
        failed: Set[pytest.Item] = set()
        # Small batches go first, so that the time that they leave goes to the large ones.
        for batch in sorted(batches.values(), key=len):
            failures_left = most_failures and most_failures - len(failed)
            for index, answer in self.search_batch(batch, len(batch) / waiting, failures_left):
                if answer.get("fails"):
                    failed.add(batch[index].item)
                yield batch[index], answer
            waiting -= len(batch)
            if 0 < most_failures <= len(failed):
                return
