"""The steps of learning. Each is small, and is noted in the journal when it is done."""

import itertools
import os
import random
import re
from functools import partial
from typing import Callable, Iterator, List, Optional, Tuple

import _jostle

from jostle.audit import uses
from jostle.audit.arguments import UNNAMED, Search, as_one_expression, call, replaced, split_keyword
from jostle.audit.catalog import SLOT_FORMS, Entry
from jostle.audit.knowledge import Knowledge, Result
from jostle.audit.values import EDGES, NESTED, Value

Task = Tuple[str, str, Callable[[], None]]  # its key, the callable to blame if it breaks, and the work

CALLS_BY_ROUND = [40, 150, 600]  # that one search may make
CALLS_FOR_PYTHON = 25  # Code in Python matters only as a way to native code.
RECEIVERS_SEARCHED = 3
MOST_WAYS = 14  # to call one callable
MUTATIONS = 10
FEW_CALLABLES = 40  # In a small module there is time for those that add no code, too.
STORES = re.compile(r"add|append|put|push|insert|write|feed|update|set(?!_?state)")
MOST_PROBES = 5  # members that are tried on each object that remake() makes
LIKELY_VALUES = 19
MOST_PRIMING_STEPS = 6
MOST_CANDIDATES = 6  # for a type's favourite object


def with_own_paths(knowledge: Knowledge, entry: Entry, arguments: "List[str]") -> "List[str]":
    """A text that was taken for a file's name would make separate objects share that file."""
    for index, argument in enumerate(arguments):
        text = split_keyword(argument)[1]
        if text.startswith(("'", "b'")) and os.path.exists(knowledge.evaluate(text)):
            tries = [
                replaced(arguments, index, path)
                for path in ("new_path()", "new_path().encode()", "new_path(b'')")
            ]
            arguments = next((each for each in tries if not call(knowledge, entry, each).error), arguments)
    return arguments


def keep(knowledge: Knowledge, entry: Entry, arguments: "List[str]", result: Result) -> None:
    arguments = with_own_paths(knowledge, entry, arguments) if os.listdir() else arguments
    known = knowledge.calls.get(entry.name, [])
    if arguments in known or len(known) >= MOST_WAYS:
        return
    knowledge.write(works=entry.name, arguments=arguments)
    parents = [value.text for _, value in uses.subjects_in(knowledge, arguments) if value.is_own]
    if not arguments:
        knowledge.offer_names(result.value)
    if not result.error:
        knowledge.offer(
            as_one_expression(entry, arguments), result, parents[0] if parents else "", entry.name
        )


def vary_receivers(knowledge: Knowledge, entry: Entry, arguments: "List[str]") -> None:
    """Calls meet only on the very same object, so each is tried on all that could be shared."""
    for index, argument in enumerate(arguments[:3]):
        value = knowledge.pool.values.get(split_keyword(argument)[1])
        if index == 0 and entry.has_receiver:
            others = knowledge.receivers(entry)
        elif value and value.is_own and value.is_subject:
            others = knowledge.pool.receivers(value.types[0])[:3]
        else:
            # A call that takes any object may walk a container, whose items another thread can free.
            texts = [NESTED, *knowledge.pool.own[:1]] if value and value.is_subject else []
            others = [knowledge.pool.values[each] for each in texts]
        for rank, other in enumerate(others[:16]):
            varied = replaced(arguments, index, other.text)
            if varied not in knowledge.calls[entry.name] and not other.is_singleton:
                result = call(knowledge, entry, varied)
                if not result.error and (
                    rank < 3 or result.reached_new_code or other.text.startswith("primed")
                ):
                    keep(knowledge, entry, varied, result)


def find_arguments(knowledge: Knowledge, entry: Entry, receivers: "List[str]", most_calls: int) -> None:
    best: Optional[Search] = None
    reached = _jostle.code_reached()
    for receiver in receivers:
        search = Search(knowledge, entry, receiver)
        found = search.run(
            most_calls
            if entry.is_native
            else min(most_calls, CALLS_FOR_PYTHON * (1 + 3 * (entry.kind == "constructor")))
        )
        if found:
            if entry.is_native and _jostle.code_reached() == reached and len(knowledge.calls) > FEW_CALLABLES:
                knowledge.write(adds_no_code=entry.name)
            keep(knowledge, entry, *found)
            return
        if search.never_works():
            knowledge.write(absent=entry.name)
            return
        best = best if best and best.best_progress >= search.best_progress else search
    if best and best.best:
        # Some calls always raise, as fileno() does for a file in memory. Their own code has run all the same.
        takes_nothing = best.signature.parameters == [] and len(best.best.arguments) == entry.has_receiver
        has_run = takes_nothing or not best.best.complaint.startswith(("TypeError", "AttributeError"))
        knowledge.write(
            fails=entry.name, why=best.best.complaint[:200], has_run=has_run and best.best_progress > -9
        )


def searches(knowledge: Knowledge, entries: "List[Entry]", round_number: int) -> "Iterator[Task]":
    for entry in entries:
        if entry.name in knowledge.calls or f"search {round_number} {entry.name}" in knowledge.done:
            continue
        receivers = [value.text for value in knowledge.receivers(entry)] if entry.has_receiver else [""]
        if not receivers:
            continue
        # Later rounds turn to the newest objects, which may be in the state that the call needs.
        picked = list(dict.fromkeys(receivers[:1] + receivers[::-1]))[: 1 + RECEIVERS_SEARCHED * round_number]
        most_calls = CALLS_BY_ROUND[round_number] if len(picked) == 1 else CALLS_BY_ROUND[round_number] // 2
        yield (
            f"search {round_number} {entry.name}",
            entry.name,
            partial(find_arguments, knowledge, entry, picked, most_calls),
        )


def searches_on(knowledge: Knowledge, entries: "List[Entry]", receiver: str) -> "Iterator[Task]":
    for entry in entries:
        if entry.name not in knowledge.calls:
            work = partial(find_arguments, knowledge, entry, [receiver], CALLS_BY_ROUND[0])
            yield f"search again {entry.name}", entry.name, work


def call_bare(knowledge: Knowledge, entry: Entry) -> None:
    result = call(knowledge, entry, [])
    knowledge.offer_names(result.value)
    if not result.error and (result.reached_new_code or entry.kind == "constructor"):
        keep(knowledge, entry, [], result)


def bare_calls(knowledge: Knowledge, entries: "List[Entry]") -> "Iterator[Task]":
    """Python code that needs no argument is the cheapest way to objects that are hard to make."""
    for entry in entries:
        if not entry.has_receiver and entry.name not in knowledge.calls:
            yield f"bare {entry.name}", entry.name, partial(call_bare, knowledge, entry)


def with_options(search: Search, first: "List[str]", each: int) -> "Iterator[List[str]]":
    """A working call with one more argument, for each optional one and its likeliest values."""
    given = {search.parameter_of(first, index).name for index in range(len(first))}
    has_keywords = any(split_keyword(argument)[0] for argument in first)
    for parameter in [each for each in search.signature.parameters or [] if each.name not in given][:12]:
        is_next = not has_keywords and search.parameter_of([*first, ""], len(first)) == parameter
        values = [
            *itertools.islice(search.candidates(parameter), each),
            *map(repr, search.signature.words[: each * is_next]),
        ]
        yield from ([*first, value if is_next else f"{parameter.name}={value}"] for value in values)
    for skipped in range(4 if search.signature.is_open and not has_keywords else 0):
        values = [*itertools.islice(search.candidates(UNNAMED), each if not skipped else 2)]
        yield from ([*first, *["None"] * skipped, value] for value in values)


def with_changes(
    search: Search, ways: "List[List[str]]", round_number: int, count: int
) -> "Iterator[List[str]]":
    """Working calls with one argument replaced. Later rounds reach further down the list of values."""
    chance = random.Random(f"{search.entry.name} {round_number}")
    for turn in range(count):
        arguments = chance.choice(ways)
        if len(arguments) > len(search.start):
            index = chance.randrange(len(search.start), len(arguments))
            rank = int(chance.expovariate(1 / (5 + 12 * round_number)))
            *_, value = itertools.islice(search.candidates(search.parameter_of(arguments, index)), rank + 1)
            yield replaced(
                arguments, index, chance.choice(EDGES) if round_number and turn % 4 == 3 else value
            )


def is_maker(knowledge: Knowledge, entry: Entry) -> bool:
    """Methods can do only what their object allows, so the calls that make objects are varied the most."""
    value = knowledge.pool.values.get(as_one_expression(entry, knowledge.calls[entry.name][0]))
    is_first = value is not None and value.is_own and value.text in knowledge.pool.own
    return entry.kind == "constructor" or is_first


def mutate(knowledge: Knowledge, entry: Entry, round_number: int) -> None:
    """Keeps the changes to a working call that reach new code."""
    ways = knowledge.calls[entry.name]
    search, effort = (
        Search(knowledge, entry, ways[0][0] if entry.has_receiver else ""),
        1 + is_maker(knowledge, entry),
    )
    options = with_options(search, ways[0], 2 * effort + 4 * round_number) if round_number < 2 else ()
    for arguments in itertools.chain(options, with_changes(search, ways, round_number, MUTATIONS * effort)):
        if knowledge.is_task_late():
            break
        if repr(arguments) not in search.tried:
            search.tried.add(repr(arguments))
            result = call(knowledge, entry, arguments)
            if result.reached_new_code and not result.error:
                keep(knowledge, entry, arguments, result)
    if entry.kind == "setter" and not round_number:
        call(knowledge, entry, ways[0][:1])  # Deleting an attribute gives its setter a null pointer.


def remake(knowledge: Knowledge, constructor: Entry, members: "List[Entry]") -> None:
    """A constructor may take anything, and leave it to the members to complain of it."""
    failing = [
        each for each in members if each.name not in knowledge.calls and not knowledge.is_given_up(each.name)
    ]
    probes = [each for each in failing if each.kind == "getter" or each.path in SLOT_FORMS][:MOST_PROBES]
    arguments = knowledge.calls[constructor.name][0]
    if not probes or (2 * len(failing) < len(members) and all(each.path != "__next__" for each in failing)):
        return
    for index, value in itertools.product(
        range(min(len(arguments), 2)), knowledge.pool.plain[:LIKELY_VALUES]
    ):
        varied = replaced(arguments, index, value)
        text, made = as_one_expression(constructor, varied), call(knowledge, constructor, varied)
        if not made.error and any(not call(knowledge, each, [text]).error for each in probes):
            keep(knowledge, constructor, varied, made._replace(reached_new_code=True))
            if text in knowledge.pool.values:
                knowledge.write(favourite=text, of=constructor.owner)
                return


def choose_favourite(knowledge: Knowledge, key: str) -> None:
    """Only an object that is the same each time can show a wrong answer. Of those it takes the fullest."""
    subjects = [
        each for each in knowledge.pool.of_exact_type(key) if each.is_subject and not each.is_singleton
    ]

    def merit(subject: Value) -> "Tuple[bool, str]":
        once, again = (uses.behaviour_after(knowledge, subject, "None") for _ in range(2))
        return once is not None and once == again, subject.shape[:1]

    if subjects and key not in knowledge.favourites:
        knowledge.write(favourite=max(subjects[:MOST_CANDIDATES], key=merit).text, of=key)


def prime(knowledge: Knowledge, subject: Value) -> None:
    """Makes an object that has been used: filled, written to, and with its attributes set."""
    steps: List[str] = []

    def text_with(*more: str) -> str:
        return f"primed({', '.join([subject.text, *('lambda x: ' + step for step in [*steps, *more])])})"

    def health_of(text: str) -> int:
        seen = uses.behaviour_after(knowledge, subject._replace(text=text), "None") or []
        return sum(not each.startswith(("raises", "refuses", "[]")) for each in seen)

    def is_filled_by(entry: Entry, step: str) -> bool:
        """To overwrite a container's items would only make them alike, and other changes only wear it out."""
        before, after = (knowledge.try_text(f"len({text})").value for text in (text_with(), text_with(step)))
        stores = entry.kind == "setter" or "'q" in step or STORES.match(entry.path)
        return (after or 0) > (before or 0) or (not before and bool(stores))

    health = health_of(subject.text)
    entries = knowledge.catalog.members(subject.types)
    entries.sort(key=lambda entry: entry.kind == "setter")
    for entry in entries:
        ways = [each for each in knowledge.calls.get(entry.name, []) if len(each) > 1 and entry.has_receiver]
        takes_away = any(word in entry.path for word in "pop remove del trunc seek read close".split())
        takes_away |= entry.path.startswith("_") and entry.path != "__setitem__"
        if not ways or takes_away or entry.name not in knowledge.changers or len(steps) == MOST_PRIMING_STEPS:
            continue
        # What is stored should be able to die.
        way = max(ways, key=lambda each: ("'q" in each[-1], -len("".join(each[1:]))))
        step = as_one_expression(entry, ["x", *way[1:]])
        if len(step) < 120 and is_filled_by(entry, step) and health_of(text_with(step)) >= health:
            steps.append(step)
    result = knowledge.try_text(text_with()) if steps else None
    if result and not result.error:
        knowledge.write(value=list(knowledge.value_of(text_with(), result.value, parent=subject.parent)))


def write_new_uses(knowledge: Knowledge, entry: Entry, ways: "List[List[str]]") -> None:
    new = [each for each in ways if f"use {entry.name} {each}" not in knowledge.done]
    for arguments in new:
        uses.write_uses(knowledge, entry, arguments)
    for arguments in new if entry.is_native else ():
        if arguments == ways[0] and (entry.kind == "constructor" or entry.path == "__iter__"):
            uses.write_uses(knowledge, entry, arguments, discards=True)
        if arguments in ways[:2] or "".join(arguments).startswith("primed"):
            uses.write_callback_uses(knowledge, entry, arguments)
    for arguments in new:
        knowledge.write(done=f"use {entry.name} {arguments}")


def primed_like(knowledge: Knowledge, subject: Value) -> Value:
    start = f"primed({subject.text}, "
    alike = knowledge.pool.of_exact_type(subject.types[0])
    return next((each for each in alike if each.text.startswith(start)), subject)


def use_on(knowledge: Knowledge, subject: Value, entry: Entry) -> None:
    """The first uses of every member are on the same objects, used and new, so that their traces meet."""
    ways, working = knowledge.calls[entry.name], []
    for receiver in dict.fromkeys([primed_like(knowledge, subject).text, subject.text]):
        arguments = replaced(ways[0], 0, receiver)
        result = None if arguments in ways else call(knowledge, entry, arguments)
        if result and not result.error:
            keep(knowledge, entry, arguments, result)
        working += [arguments] * (arguments in ways)
    write_new_uses(knowledge, entry, working or ways[:1])


def spread(knowledge: Knowledge, entry: Entry) -> None:
    if entry.is_native:
        for arguments in knowledge.calls[entry.name][:2]:
            vary_receivers(knowledge, entry, arguments)
    write_new_uses(knowledge, entry, knowledge.calls[entry.name][:])


def for_working(
    knowledge: Knowledge, entries: "List[Entry]", step: str, work: "Callable[[Entry], None]"
) -> "Iterator[Task]":
    for entry in entries:
        if entry.name in knowledge.calls:
            yield f"{step} {entry.name}", entry.name, partial(work, entry)
