"""Turns a call that works into uses, which the supervisor traces and pairs.

A use is a call with one of its objects singled out as the subject, which another thread may share. In its
text SUBJECT stands for that object, OWN and a digit for each of its other objects, and ACTION for what a
callback does.
"""

import re
from functools import partial
from typing import Iterator, List, Optional, Tuple

import _jostle

from jostle.audit import helpers
from jostle.audit.arguments import call, replaced, split_keyword
from jostle.audit.catalog import Entry
from jostle.audit.knowledge import Knowledge
from jostle.audit.values import CONTAINER_CHANGES, Value

SUBJECT, OWN, ACTION = "\x01", "\x02", "\x03"
MOST_OBSERVERS = 10
CONSTANT = re.compile(r"[-\w.]+|b?'[^']*'|\([-\d., ]*\)")
SHOWS_STATE = re.compile(r"^(get|to|as_)|state|value|items|digest|len|tell|reduce__")
# Such a call stands for many, and nobody expects it to be atomic. Python also lets threads that share an
# iterator miss an item, or see one twice.
DOES_MANY = re.compile(
    r"lines|many|all$|extend|update|deepcopy|iternext|sort|^__(init|next|sizeof|i(add|sub|mul|or|xor|and))__$"
)
# These are read without their lock, and Python lets a reader see a change that is half made.
READ_LOOSELY = ("builtins.list", "builtins.dict", "builtins.set")
ALWAYS_CHANGES = re.compile(
    r"__(init|next|setitem|delitem|setstate|enter|exit|i(?!ter|n)[a-z]+)__"
    r"|_?(set|add|append|insert|put|pop|remove|discard|delete|clear|close|reset|compact|update|write|read|feed"
    r"|seek|flush|detach|release)(_\w+)?"
)


def observers_of(knowledge: Knowledge, subject: Value) -> "List[str]":
    """Calls without arguments that show an object's state. Those that change it, as a read may, come last."""
    if subject.text not in knowledge.observers:
        entries = [
            entry
            for entry in knowledge.catalog.members(subject.types)
            if entry.kind != "setter"
            and not re.search(
                r"__(init|hash|sizeof|iter|enter|exit|copy|reversed)__|close|clear|reset", entry.path
            )
            and any(len(each) == 1 for each in knowledge.calls.get(entry.name, []))
        ]
        entries.sort(key=lambda entry: not SHOWS_STATE.search(entry.path))
        readers = [entry for entry in entries if entry.name not in knowledge.changers][: MOST_OBSERVERS - 2]
        changers = [entry for entry in entries if entry.name in knowledge.changers][:2]
        texts = [entry.text(["x" + SUBJECT]).replace("x" + SUBJECT, SUBJECT) for entry in readers + changers]
        knowledge.observers[subject.text] = [SUBJECT] + [
            text for entry, text in zip(readers + changers, texts) if is_safe(knowledge, subject, entry, text)
        ]
    return knowledge.observers[subject.text]


def is_safe(knowledge: Knowledge, subject: Value, entry: Entry, observer: str) -> bool:
    """An observer that crashes on this object would be blamed on every call that it follows."""
    text = observer.replace(SUBJECT, f"({subject.text})" if " * " in subject.text else subject.text)
    if text not in knowledge.breaking_calls:
        task, knowledge.task = knowledge.task, entry.name
        knowledge.try_text(text)
        knowledge.task = task
    return text not in knowledge.breaking_calls


def behaviour_after(knowledge: Knowledge, subject: Value, action: str) -> "Optional[List[str]]":
    """What the action gives, twice over, and then what the object's observers do."""
    steps = [step.replace(SUBJECT, "x") for step in [action, action, *observers_of(knowledge, subject)]]
    calls = ", ".join(f"attempt(lambda: {step})" for step in steps)
    if not knowledge.announce(f"(lambda x: [{calls}])({subject.text})"):
        return None
    knowledge.calls_left -= 3
    made = helpers.attempt(lambda: knowledge.evaluate(subject.text))
    functions = [knowledge.function_of("x", step) for step in steps]
    results = _jostle.observed(lambda: [helpers.attempt(partial(each, made)) for each in functions])
    return [helpers.describe(result) for result in results]


def exports_memory(knowledge: Knowledge, subject: Value) -> bool:
    return knowledge.try_text(f"memoryview({subject.text}).readonly").value is False


def changes(knowledge: Knowledge, entry: Entry, subject: Value, action: str) -> bool:
    """Whether a user could tell that the call was made: by making it again, or from the object."""
    is_receiver = entry.has_receiver and re.match(rf"(\w+\()?{SUBJECT}", action)
    if (
        is_receiver
        and entry.kind != "getter"
        and (
            entry.kind == "setter" or entry.name in knowledge.changers or ALWAYS_CHANGES.fullmatch(entry.path)
        )
    ):
        return True
    if entry.kind == "getter":
        return False
    if re.match(rf"[\w.]+\.(read|write)_\w+\({SUBJECT}", action):  # It moves a position that may not show.
        return True
    if subject.text not in knowledge.behaviours:
        knowledge.behaviours[subject.text] = [behaviour_after(knowledge, subject, "None") for _ in range(2)]
    (before, again), after = knowledge.behaviours[subject.text], behaviour_after(knowledge, subject, action)
    if not (before and again and after) or after[0] != after[1]:
        return True
    # A call that returns nothing is made for its effect, even if none was seen: a shuffle may swap equals.
    is_for_effect = after[0] == "None" and (bool(is_receiver) or exports_memory(knowledge, subject))
    return is_for_effect or any(old == same != new for old, same, new in list(zip(before, again, after))[2:])


def subjects_in(knowledge: Knowledge, arguments: "List[str]") -> "Iterator[Tuple[int, Value]]":
    """Each object that the call is given, and each that one of those came from."""
    for index, argument in enumerate(arguments):
        text = split_keyword(argument)[1]
        value = knowledge.pool.values.get(text)
        while value and value.text in text:
            if value.is_subject:
                yield index, value
            value = knowledge.pool.values.get(value.parent)


def write_use(
    knowledge: Knowledge,
    entry: Entry,
    arguments: "List[str]",
    index: int,
    subject: Optional[Value],
    **more: bool,
) -> None:
    own: List[str] = []
    inline, named = [], []
    for at, (keyword, text) in enumerate(map(split_keyword, arguments)):
        if subject and at == index:
            text = text.replace(subject.text, SUBJECT, 1)
        inline.append(keyword + text)
        if text != SUBJECT and not CONSTANT.fullmatch(text) and "OnDel" not in text and len(own) < 9:
            own.append(text)
            text = f"{OWN}{len(own)}"
        named.append(keyword + text)

    def text_of(parts: "List[str]") -> str:
        marked = entry.text([re.sub(f"^([{SUBJECT}{OWN}])", "x\\1", part) for part in parts])
        return re.sub(f"x([{SUBJECT}{OWN}])", "\\1", marked)

    does_change = bool(
        subject and changes(knowledge, entry, subject, text_of(inline).replace(ACTION, "None"))
    )
    if does_change and entry.has_receiver and inline[0] == SUBJECT and entry.name not in knowledge.changers:
        knowledge.write(changer=entry.name)
    is_atomic = entry.is_native and not DOES_MANY.search(entry.path) and not any(more.values())
    is_atomic &= does_change or entry.owner not in READ_LOOSELY
    if subject:
        describe_subject(knowledge, subject)
    knowledge.write(
        use=entry.name,
        subject=subject.text if subject else "",
        own=own,
        text=f"discard({text_of(named)})" if more.get("discards") else text_of(named),
        changes=does_change,
        dull=entry.name in knowledge.dull
        or (entry.has_receiver and not subject)
        or bool(subject and subject.stiffness == 2 and not does_change),
        direct=entry.has_receiver and inline[:1] == [SUBJECT],
        callback=bool(more.get("has_callback")),
        atomic=is_atomic and not any(re.search(r"lambda \*|iter\(|IO\(", each) for each in own),
    )


def describe_subject(knowledge: Knowledge, subject: Value) -> None:
    observers = observers_of(knowledge, subject)
    if subject.text in knowledge.described:
        return
    knowledge.described.add(subject.text)
    # Any thread may write to exported memory at any time, so such an object promises no atomic operations.
    is_memory = exports_memory(knowledge, subject)
    knowledge.write(
        subject=subject.text,
        later=observers,
        singleton=subject.is_singleton,
        atomic=subject.is_own and not is_memory,
    )
    for change in CONTAINER_CHANGES.get(subject.types[0], []) if not subject.is_own else ():
        name = f"{subject.types[0].rpartition('.')[2]}.{change.partition('(')[0]}"
        knowledge.write(
            use=name, subject=subject.text, own=[], text=f"{SUBJECT}.{change}", changes=True, foreign=True
        )


def note_if_changer(knowledge: Knowledge, entry: Entry, subject: Value) -> None:
    action = entry.text(["x", *knowledge.calls[entry.name][0][1:]])
    action = re.sub(r"^(\w+\()?x\b", rf"\1{SUBJECT}", action)
    if entry.name not in knowledge.changers and changes(knowledge, entry, subject, action):
        knowledge.write(changer=entry.name)
        knowledge.observers.clear()
        knowledge.behaviours.clear()


def write_uses(knowledge: Knowledge, entry: Entry, arguments: "List[str]", **more: bool) -> None:
    subjects = list(subjects_in(knowledge, arguments))
    for index, subject in subjects:
        write_use(knowledge, entry, arguments, index, subject, **more)
    if not subjects:
        write_use(knowledge, entry, arguments, 0, None, **more)


def callbacks_for(value: str) -> "List[str]":
    """Objects that can stand in for this argument, and run Python code when they are used."""
    anything = [f"{kind}(1, {ACTION})" for kind in ("OnText", "OnCompare")]
    if value.startswith("(lambda"):
        return [f"OnCall(1, {ACTION})"]
    if value.startswith(("[", "iter(", "(")):
        lists = [f"[{kind}(1, {ACTION}), {kind}(0)]" for kind in ("OnIndex", "OnCompare", "OnText")]
        return [f"OnIter({value}, {ACTION})", *lists]
    if value.startswith("{"):
        return [f"{{{each}: {each}}}" for each in anything]
    return [f"OnIndex({value if value.isdigit() else 1}, {ACTION})", f"OnFloat(1, {ACTION})", *anything]


def write_callback_uses(knowledge: Knowledge, entry: Entry, arguments: "List[str]") -> None:
    for index in range(entry.has_receiver, min(len(arguments), 4)):
        for callback in callbacks_for(split_keyword(arguments[index])[1]):
            before = helpers.Callback.uses
            result = call(knowledge, entry, replaced(arguments, index, callback.replace(ACTION, "None")))
            if helpers.Callback.uses > before and not result.error:
                write_uses(knowledge, entry, replaced(arguments, index, callback), has_callback=True)
                break
