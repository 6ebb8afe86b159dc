"""`jostle run --serial-orders`: a scenario must return what it does when its threads run one after another.

The variable holds what the serial orders gave, as a Python list. While it is empty, each run is asked for one
order: how many of its threads run as soon as they are started, and then all of their numbers.
"""

import ast
import os
import threading
import time

import _jostle

from jostle.audit import helpers
from jostle.audit.script import definitions_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

VARIABLE = "JOSTLE_SERIAL_ANSWERS"
LONGEST_WAIT = 30  # in virtual seconds, for a thread that is started late or never ends
SCRIPT = """\
import importlib
import runpy


{definitions}

scenario = {load}
expect(parts_of(scenario()), *{expected})
"""


def run_threads_in_order(eager: int, *order: int) -> None:
    finished = [threading.Event() for _ in order]
    start = threading.Thread.start
    started: list[threading.Thread] = []

    def start_in_turn(thread: threading.Thread) -> None:
        number, run = len(started), thread.run
        started.append(thread)
        _jostle.announce(b"")  # The supervisor counts the threads by this.

        def run_in_turn() -> None:
            turn = order.index(number)
            if turn == eager:
                time.sleep(0.01)  # The main thread goes first, as far as it can.
            if turn:
                finished[order[turn - 1]].wait(LONGEST_WAIT)
            try:
                run()
            finally:
                finished[number].set()

        if number in order:
            thread.run = run_in_turn  # type: ignore[method-assign]
        start(thread)

    threading.Thread.start = start_in_turn  # type: ignore[method-assign, assignment]


def answer(function: "Callable[[], object]") -> None:
    is_later, *order = map(int, _jostle.question().split())
    ballast = helpers.move_on() if is_later else None
    run_threads_in_order(*order)
    lines = [helpers.describe(part) + "\n" for part in helpers.parts_of(function())]
    _jostle.answer("".join(lines).encode())
    del ballast


def checked(function: "Callable[[], object]", owner: object, path: str, name: str) -> "Callable[[], None]":
    if isinstance(owner, type):
        _jostle.give_up(b"--serial-orders takes a plain function, and not a method")
    expected = os.environ[VARIABLE]
    if not expected:
        return lambda: answer(function)
    orders = ast.literal_eval(expected)
    module = (
        f"runpy.run_path({path!r})" if path.endswith(".py") else f"vars(importlib.import_module({path!r}))"
    )
    code = f"expect(parts_of(scenario()), *{expected})"
    script = SCRIPT.format(
        definitions="\n\n".join(definitions_for(code)), load=f"{module}[{name!r}]", expected=expected
    )

    def check() -> None:
        parts = helpers.parts_of(function())
        try:
            helpers.expect(parts, *orders)
        except AssertionError as error:
            _jostle.keep_script(script.encode())
            _jostle.fail(b"wrong-answer", str(error).encode(), [(name.encode(), os.fsencode(path), 0)])

    return check
