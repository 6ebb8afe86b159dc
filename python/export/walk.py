"""The `finalizer` lever: new objects are walked."""

import gc
import sys

from .common import Job, provocations
from .use_object import use


# An exported script takes what follows.
def is_native(kind: type) -> bool:
    """Whether its package is loaded, and it is no class written in Python."""
    is_python = any(type(member) is type(is_native) for member in vars(kind).values())
    return kind.__module__ != "builtins" and not is_python and kind.__module__ in sys.modules


def walk(phase: str, details: object) -> None:
    if phase == "start":
        for instance in gc.get_objects()[:3000]:
            if any(map(is_native, type(instance).__mro__)):
                gc.get_referents(instance)
                use(instance)


@provocations.append
def walk_objects_at_collections(run: Job) -> None:
    """As a memory profiler does, while the newest objects may be half built."""
    gc.callbacks.append(walk)
    run()
    gc.callbacks.remove(walk)
