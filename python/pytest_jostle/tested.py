"""What a suite's searches tested, from the "tested" of each one's result."""

from collections import Counter
from typing import Dict, Iterator, List, Set

from .invocation import Json


class Tested:
    def __init__(self) -> None:
        self.interpreters: Dict[str, None] = {}  # in the order met
        self.gil_enabled_by: Set[str] = set()
        self.functions: Set[str] = set()
        self.concurrent_functions: Set[str] = set()
        self.unlocked_conflicts: Set[str] = set()
        self.unavailable: Set[str] = set()
        self.leads: Counter[str] = Counter()
        self.losses: Counter[str] = Counter()  # by the text that says what was lost

    def add(self, tested: Json) -> None:
        if tested.get("python"):
            gil = {True: ", with the GIL", False: ", without the GIL", None: ""}[tested.get("gil")]
            self.interpreters[f"CPython {tested['python']}{gil}"] = None
        if tested.get("gil_enabled_by"):
            self.gil_enabled_by.add(tested["gil_enabled_by"])
        functions = tested.get("functions") or {}
        self.functions.update(functions.get("ran", ()))
        self.concurrent_functions.update(functions.get("concurrent", ()))
        self.unlocked_conflicts.update(tested.get("unlocked_conflicts") or ())
        self.unavailable.update(tested.get("unavailable") or ())
        self.leads.update(tested.get("leads") or {})
        for loss in tested.get("losses", ()):
            self.losses[loss["text"]] += loss["count"]

    def gil_warnings(self) -> List[str]:
        return [
            f"{module} turned the GIL back on, so this was no free-threaded test; set PYTHON_GIL=0"
            for module in sorted(self.gil_enabled_by)
        ]

    def lines(self, is_verbose: bool) -> Iterator[str]:
        def names(functions: Set[str]) -> str:
            return f" ({', '.join(sorted(functions))})" if is_verbose and functions else ""

        for interpreter in self.interpreters:
            yield f"tested on {interpreter}"
        if self.functions:
            ran, at_once = self.functions, self.concurrent_functions
            yield (
                f"functions in focus: {len(ran)} seen to run{names(ran)}, "
                f"{len(at_once)} on two threads at once{names(at_once)}"
            )
        if self.leads:
            yield f"leads: {self.leads['tried']} tried, {self.leads['left']} left"

    def gaps(self) -> Iterator[str]:
        yield from sorted(self.unavailable)
        for conflict in sorted(self.unlocked_conflicts):
            yield f"no lock was seen between {conflict}"
        for text, count in self.losses.items():
            yield f"limit: {count} {text}"
