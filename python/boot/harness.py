"""The interpreter's part in a libFuzzer harness, where many runs share it. `boot` is main.py's namespace."""

import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

finalizers: "dict[str, Any]" = {}


def start(boot: "dict[str, Any]") -> None:
    finalizers.update(boot["prepare"]()[2])
    carried = sys.prefix + "/packages"  # where a build for OSS-Fuzz puts the user's
    if posix.access(carried, posix.R_OK):
        sys.path.insert(0, carried)


def load_target(boot: "dict[str, Any]", file: bytes, function: bytes) -> "Callable[[], object]":
    loading = boot["part"]("loading")
    path, name = (text.decode(sys.getfilesystemencoding(), "surrogateescape") for text in (file, function))
    if not path.startswith("/"):
        path = posix.getcwd() + "/" + path
    sys.argv = []
    sys.path.insert(0, "")
    try:
        body = loading["load"](loading["FORM_FUNCTION"], path, name)
    except loading["UsageError"] as error:
        boot["_jostle"].give_up(boot["encoded"](str(error)))
    # By way of the runtime, so that allocations fail only under an extension's code.
    return lambda: boot["_jostle"].call(body)


def end_setup(boot: "dict[str, Any]") -> None:
    gc = boot["gc"]
    boot["watch_threads"]()
    gc.collect()
    if hasattr(gc, "freeze"):  # so that the collection after each run has little to look at
        gc.freeze()


def end_run(boot: "dict[str, Any]") -> None:
    """A run's garbage dies in that run. The collection also resets the counts, and empties the free lists."""
    boot["collect_at_end"](finalizers)
    boot["gc"].collect()
