"""Finds arguments with which a call works, by following its complaints and the code that it reaches."""

import heapq
import itertools
import re
from typing import Callable, Iterable, Iterator, List, NamedTuple, Optional, Set, Tuple

from jostle.audit.catalog import Entry
from jostle.audit.knowledge import Knowledge, Result
from jostle.audit.signatures import QUOTED, Parameter, Signature, signature_of

MOST_ARGUMENTS = 12
MOST_UNORDERED = 20  # objects that `<` declines, before it is taken to exist only for the sake of `==`
UNNAMED = Parameter("", "", True, False)
NUMBER_WORDS = {"no": 0, "one": 1, "two": 2, "three": 3, "four": 4}
WRONG_COUNT = re.compile(
    r"(?:takes|expected|requires|needs)(?: exactly| at least| at most| from)? (\d+|no|one|two|three|four)\b"
    r"[\w -]*arg|missing.* required|required argument|not enough arg|too (?:many|few) arg|needs an argument"
)
NEVER_WORKS = re.compile(
    r"not writable|read-?only|can't set|cannot create|No constructor|no setter|cannot be instantiated"
    r"|abstract|immutable type|cannot instantiate"
)
KEYWORD = re.compile(r"(\w+)=(?!=)")


def split_keyword(argument: str) -> "Tuple[str, str]":
    """Gives "name=" or "", and the value."""
    match = KEYWORD.match(argument)
    return (match.group(0), argument[match.end() :]) if match else ("", argument)


def replaced(arguments: "List[str]", index: int, value: str) -> "List[str]":
    return [*arguments[:index], split_keyword(arguments[index])[0] + value, *arguments[index + 1 :]]


def as_one_expression(entry: Entry, arguments: "List[str]") -> str:
    """What an object is made from has to be able to die with it."""
    return entry.text(
        [re.sub(r"^(\w+=)?(b?'q\w+'|\(\d[\d., ]+\))$", r"\1fresh(\2)", each) for each in arguments]
    )


def call(knowledge: Knowledge, entry: Entry, arguments: "List[str]") -> Result:
    """Only the call itself is watched, and not the making of its arguments."""
    text = entry.text(arguments)
    if not knowledge.announce(text):
        return Result(None, TypeError("it crashed or hung"), False)
    pairs = [split_keyword(each) for each in arguments]
    try:
        values = [knowledge.evaluate(value) for _, value in pairs]
    except Exception as error:
        return Result(None, TypeError(f"an argument could not be made: {error}"), False)
    names = [f"v{index}" for index in range(len(pairs))]
    function = knowledge.function_of(
        ", ".join(names), entry.text([pair[0] + name for pair, name in zip(pairs, names)])
    )
    result = knowledge.call(text, lambda: function(*values))
    return result._replace(value=None) if any(result.value is each for each in values) else result


def find_signature(knowledge: Knowledge, entry: Entry, receiver: str) -> Signature:
    if entry.kind in ("getter", "setter"):
        return Signature([Parameter(entry.path, "", True, False)] * (entry.kind == "setter"), False, [])
    name, owner = entry.path.rpartition(".")[2], entry.owner.rpartition(".")[2]
    keys = {"function": [name], "constructor": [name + ".__init__", name + ".__new__"]}
    stubs = [knowledge.stubs.get(key) for key in keys.get(entry.kind, [f"{owner}.{name}"])]
    text = f"type({receiver})" if name == "__init__" else f"({receiver}).{name}" if receiver else entry.path
    function = knowledge.try_text(text).value
    return signature_of(
        function,
        owner if name == "__init__" else name,
        next((each for each in stubs if each is not None), None),
    )


def complaint_of(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"[:400]
    except Exception:
        return type(error).__name__


class Attempt(NamedTuple):
    arguments: List[str]
    complaint: str


class Search:
    """Best first. A call that draws a new complaint or reaches new code has got further, and is built on."""

    def __init__(self, knowledge: Knowledge, entry: Entry, receiver: str) -> None:
        self.knowledge, self.entry, self.pool = knowledge, entry, knowledge.pool
        self.start = [receiver] if receiver else []
        self.signature = find_signature(knowledge, entry, receiver)
        self.tried: Set[str] = set()
        self.complaints: Set[str] = set()
        self.frontier: List[Tuple[float, int, Iterator[List[str]]]] = []
        self.serial = itertools.count()
        self.best: Optional[Attempt] = None  # the furthest that it got
        self.best_progress = -99.0

    def parameter_of(self, arguments: "List[str]", index: int) -> Parameter:
        parameters, name = self.signature.parameters or [], split_keyword(arguments[index])[0][:-1]
        if name:
            return next((each for each in parameters if each.name == name), UNNAMED._replace(name=name))
        index -= len(self.start)
        return (
            parameters[index]
            if 0 <= index < len(parameters) and not parameters[index].is_keyword
            else UNNAMED
        )

    def candidates(self, parameter: Parameter, complaint: str = "") -> "Iterator[str]":
        pool = self.pool
        wanted = re.split(r",? (?:not|got|but|found) |Invoked with", complaint.partition(": ")[2])[0]
        wanted = re.sub(r"'[\w.]+' object|^[\w.]+\(\)", "", wanted)
        groups: List[Callable[[], Iterable[str]]] = [
            lambda: pool.asked_for(wanted)[:8],
            lambda: pool.asked_for(f"{parameter.hint} {parameter.hint and parameter.name}")[:6],
            lambda: pool.asked_for(parameter.name)[:4],
            lambda: self.start + pool.plain[:13],
            lambda: [
                repr(word)
                for word in QUOTED.findall(f"{parameter.hint} {wanted}") + self.signature.words
                if word.strip(".")
            ],
            lambda: pool.own[:30] + pool.made[::-1] + pool.plain[13:] + pool.constants[:40],
            lambda: [f"[{each}]" for each in self.start + pool.own[:8]],
            lambda: [each for each in pool.values if pool.values[each].is_own][:200],
        ]
        seen = set()
        for value in itertools.chain.from_iterable(group() for group in groups):
            if value not in seen and pool.is_harmless(value):
                seen.add(value)
                yield value

    def guess(self, parameter: Parameter) -> str:
        is_known = self.pool.asked_for(f"{parameter.hint} {parameter.name}")
        value = next(self.candidates(parameter)) if is_known else "1"
        return (parameter.name + "=" if parameter.is_keyword else "") + value

    def first_guesses(self) -> "Iterator[List[str]]":
        parameters = self.signature.parameters or []
        required = [self.guess(each) for each in parameters if each.is_required]
        yield self.start + required
        if self.entry.kind not in ("getter", "setter") and not any("=" in each for each in required):
            optional = [each for each in parameters if not each.is_required and not each.is_keyword]
            for count in range(1, 5 if self.signature.is_open else len(optional[:2]) + 1):
                yield (
                    self.start + required + [self.guess(each) for each in (optional + [UNNAMED] * 4)[:count]]
                )
            yield from (self.start + required[:count] for count in range(len(required)))

    def blamed(self, arguments: "List[str]", complaint: str) -> "List[int]":
        """The arguments that a complaint may be about, the likeliest first."""
        indexes = list(range(len(self.start), len(arguments)))
        number = re.search(r"(?:argument|arg|parameter) #?(\d+)", complaint)
        if number and int(number.group(1)) - 1 + len(self.start) in indexes:
            return [int(number.group(1)) - 1 + len(self.start)]
        words = set(re.findall(r"\w+", complaint.partition(": ")[2]))
        named = [index for index in indexes if self.parameter_of(arguments, index).name in words]
        typed = [index for index in indexes if self.type_name(arguments[index]) in words]
        return list(dict.fromkeys([index for index in named if index in typed] + typed + named + indexes))

    def type_name(self, argument: str) -> str:
        value = self.pool.values.get(split_keyword(argument)[1])
        return value.types[0].rpartition(".")[2] if value else "str"

    def variations(self, arguments: "List[str]", index: int, complaint: str) -> "Iterator[List[str]]":
        for value in self.candidates(self.parameter_of(arguments, index), complaint):
            yield replaced(arguments, index, value)

    def uniform(self, arguments: "List[str]", complaint: str) -> "Iterator[List[str]]":
        """For a complaint that names no argument, when several may be wrong."""
        for value in itertools.islice(self.candidates(UNNAMED, complaint), 16):
            yield self.start + [split_keyword(each)[0] + value for each in arguments[len(self.start) :]]

    def push(self, cost: float, source: "Iterator[List[str]]") -> None:
        heapq.heappush(self.frontier, (cost, next(self.serial), source))

    def follow_count(self, arguments: "List[str]", complaint: str, count: Optional[str]) -> None:
        missing = re.search(r"argument:? '(\w+)'", complaint)
        parameter = Parameter(missing.group(1), "", True, "keyword" in complaint) if missing else UNNAMED
        wanted = len(self.start) + int(NUMBER_WORDS.get(count, count)) if count else len(arguments) + 1
        if wanted <= MOST_ARGUMENTS and (
            parameter.is_keyword or not any(KEYWORD.match(each) for each in arguments)
        ):
            self.push(-9, iter([(arguments + [self.guess(parameter)] * wanted)[:wanted]]))

    def follow(self, arguments: "List[str]", result: Result) -> None:
        assert result.error
        complaint = complaint_of(result.error)
        wrong_count = WRONG_COUNT.search(complaint) if isinstance(result.error, TypeError) else None
        blamed = self.blamed(arguments, complaint)
        is_typed = not isinstance(result.error, (TypeError, AttributeError))
        progress = (
            -9 if wrong_count else 2 * is_typed + (blamed[0] if blamed else 0) / 2 + result.reached_new_code
        )
        if progress > self.best_progress:
            self.best, self.best_progress = Attempt(arguments, complaint), progress
        # What a complaint quotes of the arguments does not make it a new one, but which of them it blames
        # does.
        gist = re.sub(
            r"'[^']*'|\"[^\"]*\"|(?<!argument )\b\d+|\b(not|got|found|Invoked with|type)\b.*",
            "",
            complaint,
            flags=re.S,
        )
        gist += f" {len(arguments)} {blamed[:1] if not is_typed else ''}"
        if gist in self.complaints and not result.reached_new_code:
            return
        self.complaints.add(gist)
        if wrong_count:
            self.follow_count(arguments, complaint, wrong_count.group(1))
            return
        for rank, index in enumerate(blamed):
            self.push(1.5 * rank - progress, self.variations(arguments, index, complaint))
        if len(blamed) > 1:
            self.push(1 - progress, self.uniform(arguments, complaint))

    def run(self, most_calls: int) -> "Optional[Tuple[List[str], Result]]":
        self.push(-5, self.first_guesses())
        while self.frontier and len(self.tried) < most_calls:
            cost, _, source = heapq.heappop(self.frontier)
            arguments = next(source, None)
            if arguments is None:
                continue
            is_new = repr(arguments) not in self.tried
            self.push(cost + 0.15 * is_new, source)
            if not is_new:
                continue
            self.tried.add(repr(arguments))
            result = call(self.knowledge, self.entry, arguments)
            if not result.error:
                return arguments, result
            self.follow(arguments, result)
            if self.never_works():
                break
        return None

    def never_works(self) -> bool:
        """A read-only attribute has no setter, and some types have no constructor or no order."""
        if self.entry.path == "__lt__" and len(self.tried) > MOST_UNORDERED:
            return self.best is not None and "NotImplemented" in self.best.complaint
        is_optional = self.entry.kind in ("setter", "constructor")
        return is_optional and self.best is not None and bool(NEVER_WORKS.search(self.best.complaint))
