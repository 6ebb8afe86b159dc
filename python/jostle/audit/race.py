"""The target of the runs that make an audit's calls, and so of its cases.

Its arguments are the format, the modules to import, and in a case the program. Otherwise each run asks for
one. A program is four parts with form feeds between them: the names of its calls; what to do besides running
it ("trace", "answer", "answer later", "alone" or nothing); in a trace, the expression of the shared object;
and its code.
"""

import os
import sys

import _jostle

from jostle.audit import confined, helpers
from jostle.audit.script import definitions_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable

FORMAT = 1
SCRIPT_NAME = "script.py"
HEAD = """\
{note}import os
import sys
import tempfile
import threading

sys.path.insert(0, os.getcwd())
{imports}

os.chdir(tempfile.mkdtemp())
"""
GIL_NOTE = "# Run it with PYTHON_GIL=0.\n" if os.environ.get("PYTHON_GIL") == "0" else ""


def script_head(code: str) -> str:
    imports = [f"import {name}" for name in modules if name + "." in code or name == modules[0]]
    return "\n\n".join([HEAD.format(note=GIL_NOTE, imports="\n".join(imports)), *definitions_for(code), ""])


class Program:
    def __init__(self) -> None:
        text = sys.argv[3] if len(sys.argv) > 3 else _jostle.question().decode()
        self.names, self.task, self.subject, self.code = text.split("\f")
        self.namespace: dict[str, Any] = {**vars(helpers), **imported, "sys": sys, "__name__": "__main__"}
        self.namespace.update(together=self.together, expect=self.expect)
        self.head = script_head(self.code)
        _jostle.keep_script(confined.encoded(self.head + self.code))
        confined.confine(excuses=self.task in ("trace", "alone"))

    def compile(self) -> "CodeType":
        return compile("\n" * self.head.count("\n") + self.code, SCRIPT_NAME, "exec")

    def together(self, *calls: "Callable[[], object]", order: "tuple[int, ...]" = ()) -> "list[object]":
        def watched(lane: int) -> "Callable[[], object]":
            return lambda: _jostle.watch_call(lane, calls[lane])

        return helpers.together(*map(watched, range(len(calls))), order=order)

    def expect(self, results: "list[object]", *serial_orders: "list[str | None]") -> None:
        try:
            helpers.expect(results, *serial_orders)
        except AssertionError as error:
            frames = [(confined.encoded(name), b"", 0) for name in sorted(set(self.names.split()))]
            _jostle.fail(b"wrong-answer", confined.encoded(str(error)), frames)

    def answer(self) -> None:
        """Calls that share a file need not be atomic, so a run that made one gives no answer."""
        if not os.listdir(confined.scratch + "/run"):
            lines = [helpers.describe(result) + "\n" for result in self.namespace["results"]]
            _jostle.answer("".join(lines).encode())


def empty_free_lists() -> object:
    """An object from a free list passes no allocator, and a trace would not know it for the subject's."""
    return [([n], {"q": n}, n / 2, (n,), (n, n), (n, n, n), (n, n, n, n)) for n in range(100)]


def run() -> None:
    program = _jostle.unobserved(Program)
    namespace = program.namespace
    if program.task == "trace":
        subject = compile(program.subject or "None", SCRIPT_NAME, "eval")
        namespace["ballast"] = _jostle.unobserved(empty_free_lists) if "t" in sys.abiflags else None
        namespace["subject"] = _jostle.make_subject(lambda: eval(subject, namespace))
    if program.task == "answer later":
        namespace["ballast"] = helpers.move_on()
    exec(_jostle.unobserved(program.compile), namespace)
    if program.task.startswith("answer"):
        program.answer()
    # The objects die as when the script ends. No allocation may fail here, since the script has none.
    for name in _jostle.unobserved(lambda: list(namespace)[len(vars(helpers)) :]):
        namespace[name] = None


if int(sys.argv[1]) > FORMAT:
    confined.give_up("a newer Jostle made this case of an audit; upgrade to replay it")
modules = sys.argv[2].split()
imported = {name.partition(".")[0]: __import__(name) for name in modules}
