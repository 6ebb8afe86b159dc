"""The target that `jostle fuzz --module` names. Importing it does the set-up, and each run calls run().

Its arguments are MODULE, then `make=EXPRESSION` or `skip=NAME`, any number of times.
"""

import ast
import os
import sys
import tempfile
import threading  # noqa: F401  Scripts import it; once here is enough for every run.
import warnings

import _jostle

from jostle.definitions import needed_by
from jostle.generic import prelude
from jostle.generic.operations import Operation, operations_of
from jostle.generic.script import RECORD_SIZE, RECORDS, Writer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, NoReturn

SCRIPT_NAME = "script.py"


def give_up(problem: str) -> "NoReturn":
    _jostle.give_up(problem.encode("utf-8", "backslashreplace").replace(b"\0", b" "))


def given(option: str) -> "list[str]":
    return [word.partition("=")[2].strip() for word in sys.argv[2:] if word.startswith(option + "=")]


def imports_for(name: str, expressions: "list[str]") -> str:
    """An expression may use the module's names with or without the module's own in front."""
    try:
        __import__(name)
    except ImportError as error:
        give_up("cannot import {}: {}; check --python and PYTHONPATH".format(name, error))
    used = set()
    for expression in expressions:
        try:
            tree = ast.parse(expression, mode="eval")
        except (SyntaxError, ValueError) as error:
            give_up("--make takes one Python expression, and {!r} is not one: {}".format(expression, error))
        used |= {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    own = sorted(each for each in used - {name.partition(".")[0]} if hasattr(sys.modules[name], each))
    return "import " + name + ("\nfrom {} import {}".format(name, ", ".join(own)) if own else "")


def survey(imports: str, expressions: "list[str]") -> "list[list[Operation]]":
    """Makes the objects once, to see what can be done to them."""
    namespace: dict[str, Any] = {}
    exec(imports, namespace)
    found = []
    for index, expression in enumerate(expressions):
        try:
            instance = namespace["obj{}".format(index + 1)] = eval(expression, namespace)
        except Exception as error:
            give_up("--make {!r} raised {}: {}".format(expression, type(error).__name__, error))
        found.append(operations_of(instance, given("skip")))
        if not found[-1]:
            give_up("--make {!r} gave a {}, which has no method to call".format(expression, type(instance)))
    namespace.clear()
    return found


def enter_new_folder() -> None:
    os.chdir(tempfile.mkdtemp(dir=scratch))


def prepare() -> "tuple[CodeType, dict[str, Any]]":
    body = writer.body(bytes([_jostle.draw() for _ in range(RECORDS * RECORD_SIZE)]))
    head = prelude.HEAD.format(imports=imports)
    rest = "".join("\n\n" + part for part in [*needed_by(body, prelude.DEFINITIONS), body])
    _jostle.keep_script((head + rest).encode("utf-8", "backslashreplace"))
    enter_new_folder()
    if not _jostle.confine(os.fsencode(scratch)):
        give_up("this system has no seccomp filters, without which generated calls could do harm")
    _jostle.excuse("arguments")
    namespace: dict[str, Any] = {"__name__": "__main__"}
    exec(imports, namespace)
    return compile("\n" * head.count("\n") + rest, SCRIPT_NAME, "exec"), namespace


def run() -> None:
    code, namespace = _jostle.unobserved(prepare)
    exec(code, namespace)
    for name in writer.names:  # as when the script ends
        namespace[name] = None


scratch = os.environ["TMPDIR"]
warnings.simplefilter("ignore")
imports = imports_for(sys.argv[1], given("make"))
enter_new_folder()
writer = Writer(given("make"), survey(imports, given("make")))
