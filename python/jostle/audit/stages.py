"""The order of learning: first what gives the most for the least, since the time may end at any point."""

from functools import partial
from typing import Iterator, List

from jostle.audit import examples, tasks, uses
from jostle.audit.catalog import Entry, is_unsafe
from jostle.audit.knowledge import Knowledge
from jostle.audit.tasks import Task, bare_calls, for_working, searches
from jostle.audit.values import Value

KINDS = ["constructor", "getter", "method", "function", "setter"]
FUNCTIONS_AT_A_TIME = 25


def in_order(entries: "List[Entry]", is_native: bool) -> "List[Entry]":
    """Those that make objects come first, and the public ones before the others."""
    wanted = [each for each in entries if each.is_native == is_native and not is_unsafe(each)]
    return sorted(wanted, key=lambda entry: ("._" in entry.path, KINDS.index(entry.kind)))


def mutations(knowledge: Knowledge, entries: "List[Entry]", number: int) -> "Iterator[Task]":
    return for_working(
        knowledge, entries, f"mutate {number}", lambda entry: tasks.mutate(knowledge, entry, number)
    )


def maker_mutations(knowledge: Knowledge, entries: "List[Entry]") -> "Iterator[Task]":
    makers = [each for each in entries if each.name in knowledge.calls and tasks.is_maker(knowledge, each)]
    return mutations(knowledge, [each for each in makers if each.name not in knowledge.dull], 0)


def spreading(knowledge: Knowledge, entries: "List[Entry]", step: str) -> "Iterator[Task]":
    return for_working(knowledge, entries, f"spread {step}", partial(tasks.spread, knowledge))


def first_look_at_type(knowledge: Knowledge, first: Value, constructors: "List[Entry]") -> "Iterator[Task]":
    """From its first object to a use of each member, so that its races need not wait for the other types."""
    key = first.types[0]
    own_constructors = [each for each in constructors if each.owner == key]
    members = in_order(knowledge.catalog.members(first.types), True)
    yield from maker_mutations(knowledge, own_constructors)
    yield from searches(knowledge, members, 0)
    yield from for_working(
        knowledge, own_constructors, "remake", lambda entry: tasks.remake(knowledge, entry, members)
    )
    if key in knowledge.favourites and f"choose {key}" not in knowledge.done:
        yield from tasks.searches_on(knowledge, members, knowledge.favourites[key])
    yield from maker_mutations(knowledge, members)
    if any(
        each.name in knowledge.calls and each.path != "__init__" and f"use {each.name}" not in knowledge.done
        for each in members
    ):
        yield f"choose {key}", key, partial(tasks.choose_favourite, knowledge, key)
    if key in knowledge.favourites:
        subject = knowledge.pool.values[knowledge.favourites[key]]
        yield from for_working(
            knowledge, members, "classify", lambda entry: uses.note_if_changer(knowledge, entry, subject)
        )
        yield f"prime {key}", key, partial(tasks.prime, knowledge, subject)
        yield from for_working(knowledge, members, "use", partial(tasks.use_on, knowledge, subject))
    yield from spreading(knowledge, own_constructors, "first")
    yield f"type {key}", "", lambda: None


def first_look_at_functions(knowledge: Knowledge, functions: "List[Entry]") -> "Iterator[Task]":
    yield from searches(knowledge, functions, 0)
    yield from maker_mutations(knowledge, functions)
    yield from spreading(knowledge, functions, "first")


def stages(knowledge: Knowledge, test_paths: "List[str]") -> "Iterator[Iterator[Task]]":
    """Each stage's tasks are listed only once the earlier stages have none left."""
    entries = list(knowledge.catalog.entries.values())
    native, wrappers = in_order(entries, True), in_order(entries, False)
    constructors = [each for each in native if each.kind == "constructor"]
    functions = [each for each in native if each.kind == "function"]

    def types_by(*stiffnesses: int) -> "Iterator[Iterator[Task]]":
        firsts = [knowledge.pool.values[text] for text in knowledge.pool.own]
        for first in sorted(firsts, key=lambda each: (each.stiffness, "._" in each.text)):
            stiffness = first.stiffness if first.is_subject else 2
            if stiffness in stiffnesses and f"type {first.types[0]}" not in knowledge.done:
                yield first_look_at_type(knowledge, first, constructors)

    yield examples.test_tasks(knowledge, test_paths)
    yield searches(knowledge, constructors, 0)
    yield from types_by(0, 1)
    yield bare_calls(knowledge, wrappers)
    for start in range(0, len(functions), FUNCTIONS_AT_A_TIME):
        yield first_look_at_functions(knowledge, functions[start : start + FUNCTIONS_AT_A_TIME])
    yield from types_by(2)
    yield searches(knowledge, native, 0)
    yield spreading(knowledge, native, "first")
    yield examples.docstring_tasks(knowledge, native)
    yield searches(knowledge, wrappers, 0)
    yield searches(knowledge, native, 1)
    yield mutations(knowledge, native, 0)
    yield spreading(knowledge, native + wrappers, "0")
    yield searches(knowledge, wrappers, 1)
    yield examples.docstring_tasks(knowledge, wrappers)
    yield searches(knowledge, native, 2)
    for number in (1, 2, 3):
        yield mutations(knowledge, native, number)
        yield spreading(knowledge, native + wrappers, str(number))
