"""Loads a workload whose source is in the script."""

import ast
import linecache
import os
import sys
import types

from .common import Job, at_window
from .load_function import function_of
from .settings import ARGUMENTS, FUNCTION, PATH, WINDOW_LINES, WORKLOAD


# An exported script takes what follows.
def reach_window() -> None:
    for action in at_window:
        action()


def mark_windows(tree: ast.Module) -> None:
    """Puts a call of reach_window() before the statement at each of WINDOW_LINES."""
    blocks = [
        getattr(node, part, None) for node in ast.walk(tree) for part in ("body", "orelse", "finalbody")
    ]
    places = [(each, block) for block in blocks if isinstance(block, list) for each in block]
    for line in WINDOW_LINES:
        earlier = [place for place in reversed(places) if place[0].lineno <= line]
        if earlier:
            statement, block = max(earlier, key=lambda place: place[0].lineno)
            call = ast.parse("__reach_window__()").body[0]
            for node in ast.walk(call):
                ast.copy_location(node, statement)
            block.insert(block.index(statement), call)


def load(other_file: str) -> Job:
    path = os.path.abspath(other_file or PATH)
    source = WORKLOAD.encode("utf-8", "surrogateescape")
    if other_file:
        with open(other_file, "rb") as file:
            source = file.read()
    linecache.cache[path] = len(source), None, source.decode("utf-8", "replace").splitlines(True), path
    tree = ast.parse(source, path)
    mark_windows(tree)
    code = compile(tree, path, "exec")

    folder, package = os.path.dirname(path), ""
    while FUNCTION and os.path.exists(folder + "/__init__.py"):
        folder, package = os.path.dirname(folder), (os.path.basename(folder) + "." + package).rstrip(".")
    sys.path[0:1] = [folder, os.getcwd()]
    sys.argv[:] = [path, *ARGUMENTS]
    name = (
        (package + "." + os.path.basename(os.path.splitext(path)[0])).lstrip(".") if FUNCTION else "__main__"
    )

    def run_file() -> types.ModuleType:
        module = sys.modules[name] = types.ModuleType(name)
        vars(module).update(__file__=path, __package__=package, __reach_window__=reach_window)
        exec(code, vars(module))
        return module

    return function_of(run_file()) if FUNCTION else run_file
