"""The order of learning: first what gives the most for the least, since the time may end at any point."""

from typing import Iterator, List

from jostle.audit import examples
from jostle.audit.catalog import Entry, is_unsafe
from jostle.audit.knowledge import Knowledge
from jostle.audit.tasks import Task, bare_calls, for_working, is_maker, mutate, primings, searches, spread


def listed(knowledge: Knowledge, is_native: bool) -> "List[Entry]":
    """Those that make objects come first, and the public ones before the others."""
    entries = [
        each
        for each in knowledge.catalog.entries.values()
        if each.is_native == is_native and not is_unsafe(each)
    ]
    order = ["constructor", "getter", "method", "function", "setter"]
    return sorted(entries, key=lambda entry: ("._" in entry.path, order.index(entry.kind)))


def stages(knowledge: Knowledge, test_paths: "List[str]") -> "Iterator[Iterator[Task]]":
    """Each stage's tasks are listed only once the earlier stages have none left."""

    def native() -> "List[Entry]":
        return listed(knowledge, True)

    def mutations(entries: "List[Entry]", number: int) -> "Iterator[Task]":
        return for_working(
            knowledge, entries, f"mutate {number}", lambda entry: mutate(knowledge, entry, number)
        )

    def spreading(entries: "List[Entry]", step: str) -> "Iterator[Task]":
        return for_working(knowledge, entries, f"spread {step}", lambda entry: spread(knowledge, entry))

    yield examples.test_tasks(knowledge, test_paths)
    yield searches(knowledge, native(), 0)
    yield bare_calls(knowledge, listed(knowledge, False))
    yield mutations(
        [each for each in native() if each.name in knowledge.calls and is_maker(knowledge, each)], 0
    )
    yield spreading(native(), "first")
    yield primings(knowledge)
    yield examples.docstring_tasks(knowledge, native())
    yield searches(knowledge, listed(knowledge, False), 0)
    yield searches(knowledge, native(), 1)
    yield mutations(native(), 0)
    yield spreading(native() + listed(knowledge, False), "0")
    yield searches(knowledge, listed(knowledge, False), 1)
    yield examples.docstring_tasks(knowledge, listed(knowledge, False))
    yield searches(knowledge, native(), 2)
    for number in (1, 2, 3):
        yield mutations(native(), number)
        yield spreading(native() + listed(knowledge, False), str(number))
