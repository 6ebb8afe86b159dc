"""The target of the runs in which an audit learns.

Its arguments are the survey and the paths of tests. A run's question is a line that says how many calls it
may make and for how many seconds, or 0, and then the journal. It answers with more lines for the journal,
until it is asked to end or has nothing left to do.
"""

import json
import math
import sys

import _jostle

from jostle.audit import confined
from jostle.audit.knowledge import Knowledge, OutOfTime, cpu_seconds
from jostle.audit.stages import stages

LONGEST_TASK = 0.7  # processor seconds, after which a slow call is mutated no further


def read_journal() -> "dict[str, int]":
    order, *records = json.loads(b"[" + _jostle.question().rstrip().replace(b"\n", b",") + b"]")
    for record in records:
        knowledge.take(record)
    return order  # type: ignore[no-any-return]


def binaries() -> "dict[str, int]":
    """The bytes of code in each file that is in focus."""
    sizes: dict[str, int] = {}
    with open("/proc/self/maps") as maps:
        for span, access, *rest in (line.rstrip("\n").split(None, 5) for line in maps):
            start, end = (int(number, 16) for number in span.split("-"))
            if "x" in access and len(rest) == 4 and _jostle.is_in_focus(start):
                sizes[rest[3]] = sizes.get(rest[3], 0) + end - start
    return sizes


def write_catalog() -> None:
    knowledge.write(binaries=binaries())
    knowledge.write_entries(list(knowledge.catalog.entries.values()))


def work_on_first_stage(seconds: float, has_begun: bool) -> bool:
    """False if no stage has a task left."""
    for stage in stages(knowledge, tests):
        has_worked = False
        for key, blamed, work in stage:
            if key in knowledge.done or knowledge.is_given_up(blamed):
                continue
            if knowledge.calls_left < 0 or (seconds and cpu_seconds() > seconds and has_begun):
                raise OutOfTime
            knowledge.task_deadline = cpu_seconds() + LONGEST_TASK if seconds else math.inf
            knowledge.task, has_worked, has_begun = blamed, True, True
            knowledge.announce("")
            try:
                work()
            except Exception as error:  # An object may raise wherever it is looked at.
                if type(error) is SystemError and "return" in str(error):
                    raise
                knowledge.write(broke=blamed, call="", how=f"{type(error).__name__}: {error}"[:200])
            knowledge.tidy_up()
            knowledge.write(done=key)
        if has_worked:
            return True
    return False


def learn() -> None:
    knowledge.add_first_values()
    order = read_journal()
    knowledge.calls_left = order["calls"]
    try:
        if order["is_first"]:
            write_catalog()
        has_begun = False
        while work_on_first_stage(order.get("seconds", 0), has_begun):
            has_begun = True
        knowledge.write(finished=True)
    except OutOfTime:
        pass


def run() -> None:
    confined.confine(excuses=True)
    _jostle.hurry(True)
    try:
        learn()
    finally:
        _jostle.hurry(False)
    _jostle.end()  # It does not wait for threads that the calls have started.


survey = json.loads(sys.argv[1])
tests = sys.argv[2:]
knowledge = Knowledge(survey)
