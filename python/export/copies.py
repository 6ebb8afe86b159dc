"""Races the two calls of an audit's script, which are too short for threads that start with them to meet."""

import ast
import random
import signal
import sys
import threading
import time
from typing import Any

from .common import Job, provocations
from .settings import PATH, WORKLOAD
from .threads import STALL

# An exported script takes what follows.
HAS_OWN_WORKLOAD = not any(word.startswith("--w") for word in sys.argv)
script_parts: "list[Any]" = []


def split_script() -> "list[Any]":
    """Its definitions, once run; then the code that makes its objects, gives its calls, and checks them."""
    body = ast.parse(WORKLOAD).body
    race = next(at for at, each in enumerate(body) if "id='together'" in ast.dump(each))
    start = 1 + max(at for at in range(race) if isinstance(body[at], ast.FunctionDef))

    def code_of(statements: "list[ast.stmt]") -> "Any":
        module = ast.parse("")
        module.body = statements
        return compile(module, PATH, "exec")

    definitions = {"__name__": "workload"}
    exec(code_of(body[:start]), definitions)
    return [definitions, code_of(body[start : race + 1]), code_of(body[race + 1 :])]


def sweep(copies: "list[dict[str, Any]]") -> "list[dict[str, Any]]":
    """One thread makes its call on each copy in turn. Now and then the other stalls it, and cuts in there."""
    leader, at, raced = random.randrange(2), [0], []

    def call(copy: "dict[str, Any]", lane: int) -> None:
        copy["results"][lane] = copy["attempt"](copy["results"][lane])

    def lead() -> None:
        for at[0], copy in enumerate(copies):
            call(copy, leader)
        at[0] = len(copies)
        with may_end:
            pass

    may_end, stalls = threading.Lock(), random.random() < 0.7
    thread = threading.Thread(target=lead)
    with may_end:
        thread.start()
        last = -1
        while at[0] < len(copies):
            if stalls:
                signal.pthread_kill(thread.ident or 0, STALL)
                time.sleep(1e-6)
            index = at[0]
            if last < index < len(copies):
                call(copies[index], 1 - leader)
                raced.append(copies[index])
                last = index
            time.sleep(random.random() * 1e-4 * stalls)
    thread.join()
    return raced


def race_many_copies(run: Job) -> None:
    if not HAS_OWN_WORKLOAD or random.random() < 0.3:  # Only the whole script meets a first use.
        run()
        return
    script_parts[:] = script_parts or split_script()
    definitions, make, check = script_parts
    copies: list[dict[str, Any]] = []
    deadline = time.monotonic() + 0.01
    while len(copies) < 2 or (len(copies) < 1000 and time.monotonic() < deadline):
        copies.append({**definitions, "together": lambda *calls: list(calls)})
        exec(make, copies[-1])
    for copy in sweep(copies):
        exec(check, copy)
    for copy in copies:
        copy.clear()


provocations.insert(0, race_many_copies)
