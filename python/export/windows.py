"""Compiles the workload so that its threads report when they come to the window."""

import ast
import linecache
from typing import Any

from .common import at_window
from .settings import WINDOW_LINES, WORKLOAD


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


def compile_workload(path: str, from_disk: bool) -> "Any":
    source = WORKLOAD.encode("utf-8", "surrogateescape")
    if from_disk:
        with open(path, "rb") as file:
            source = file.read()
    linecache.cache[path] = len(source), None, source.decode("utf-8", "replace").splitlines(True), path
    tree = ast.parse(source, path)
    mark_windows(tree)
    return compile(tree, path, "exec")
