"""The `interrupt` lever: finds where the target catches KeyboardInterrupt."""

import sys

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

ONLY_AST = 1024
# Most code that catches everything is not written for Ctrl-C, so it counts only if the lever was named.
CATCH_ALL_COUNTS = _jostle.names_lever("interrupt")
NAMES = {"KeyboardInterrupt", "BaseException"} if CATCH_ALL_COUNTS else {"KeyboardInterrupt"}


def walk(node: "Any") -> "Iterator[Any]":
    if isinstance(node, list):
        for item in node:
            yield from walk(item)
    elif hasattr(node, "_fields"):
        yield node
        yield from walk([getattr(node, field, None) for field in node._fields])


def names_interrupt(expression: "Any") -> bool:
    return any(getattr(node, "id", None) in NAMES for node in walk(expression))


def catches(node: "Any") -> bool:
    """Whether it is a `try` that handles the interrupt, or a `with` that names it, as suppress() may."""
    handled = [handler.type for handler in getattr(node, "handlers", ())]
    if CATCH_ALL_COUNTS and None in handled:
        return True
    return names_interrupt(handled + [item.context_expr for item in getattr(node, "items", ())])


def own_files(target: str) -> "set[str]":
    """The target, and the loaded modules that lie in its folder or the working one and were not installed."""
    folders = tuple(folder + "/" for folder in sys.path[:1] if folder)
    loaded = (
        getattr(module, "__dict__", {}).get("__file__")
        for module in list(sys.modules.values())
        if type(module) is type(sys)
    )
    own = {
        path
        for path in loaded
        if isinstance(path, str) and path.startswith(folders) and "-packages/" not in path
    }
    return {
        path
        for path in own | {target}
        if path.endswith(".py") and not path.startswith(sys.base_prefix + "/lib/")
    }


def find_handlers(target: str) -> None:
    for path in sorted(own_files(target)):
        try:
            with open(path, "rb") as file:
                source = file.read()
            may_catch = CATCH_ALL_COUNTS or b"KeyboardInterrupt" in source
            tree = compile(source, path, "exec", ONLY_AST) if may_catch else []
        except (OSError, SyntaxError, ValueError):  # Loading the target says what is wrong with it.
            continue
        name = path.rpartition("/")[2].encode("utf-8", "surrogateescape")
        for node in filter(catches, walk(tree)):
            lines = [getattr(inner, "lineno", 0) for inner in walk(node.body)]
            _jostle.add_interrupt_handler(name, node.body[0].lineno, max(lines))
