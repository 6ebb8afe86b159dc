"""On a free-threaded build: tells the supervisor if the GIL is on, and which import turned it on."""

import _imp
import sys

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

is_on = getattr(sys, "_is_gil_enabled", bool)
create_dynamic = _imp.create_dynamic
loading: "list[str]" = []
known: "set[str]" = set()


def note(module: str) -> None:
    _jostle.note_gil(module.encode("utf-8", "backslashreplace"))


def create_and_look(spec: "Any", *rest: "Any") -> "Any":
    """The GIL is on while any extension is being loaded, so only the outermost import can tell."""
    loading.append(spec.name)
    try:
        return create_dynamic(spec, *rest)
    finally:
        loading.pop()
        if not loading and is_on():
            note(spec.name)


def watch_imports() -> None:
    if is_on():
        note("")
    _imp.create_dynamic = create_and_look


def stop_watching() -> None:
    """A run's own imports must make the calls that they make without Jostle."""
    if _imp.create_dynamic is create_and_look:
        _imp.create_dynamic = create_dynamic
    if not is_on():
        known.update(sys.modules)


def look_after_run() -> None:
    if known and is_on():
        paths = {name: str(getattr(sys.modules[name], "__file__", "")) for name in sys.modules.keys() - known}
        note(" or ".join(sorted(name for name in paths if is_foreign_extension(paths[name]))))


def is_foreign_extension(path: str) -> bool:
    return path.endswith(".so") and "/lib-dynload/" not in path
