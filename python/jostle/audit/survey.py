"""The target of an audit's first run: finds the modules that make up a package, and its native code.

Importing a submodule runs code that the user did not name, so even this is confined.
"""

import importlib.machinery
import json
import os
import re
import sys

import _jostle

from jostle.audit import confined

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Iterator

MOST_PYTHON_MODULES = 150
NOT_LIBRARY_CODE = re.compile(
    r"(.*_)?(tests?|testing|conftest|setup|examples?|benchmarks?|vendor)(_.*)?|__main__"
)
ALWAYS_IMPORTED = ["array", "datetime", "io"]  # for the values in jostle.audit.values


def is_native(module: "ModuleType") -> bool:
    path = getattr(module, "__file__", None)
    return path.endswith(".so") if isinstance(path, str) else module.__name__ in sys.builtin_module_names


def files_of(name: str) -> "list[str]":
    path = getattr(sys.modules[name], "__file__", None)
    return [path] if isinstance(path, str) else []


def files_under(folder: str, package: str) -> "Iterator[tuple[str, bool]]":
    """The name of each module, and whether it is native."""
    for entry in sorted(os.listdir(folder)):
        name, dot, suffix = entry.partition(".")
        if not name.isidentifier() or NOT_LIBRARY_CODE.fullmatch(name) or name.startswith("__"):
            continue
        if os.path.isdir(os.path.join(folder, entry)):
            yield from files_under(os.path.join(folder, entry), f"{package}.{entry}")
        elif suffix == "py":
            yield f"{package}.{name}", False
        elif dot + suffix in importlib.machinery.EXTENSION_SUFFIXES and not name.startswith("lib"):
            yield f"{package}.{name}", True


def submodules_to_import(root: "ModuleType") -> "list[str]":
    """Every extension. The public modules too, if the package itself offers nothing to call."""
    found = [each for folder in getattr(root, "__path__", []) for each in files_under(folder, root.__name__)]
    is_bare = sum(callable(value) for name, value in vars(root).items() if not name.startswith("_")) < 3
    public = [name for name, native in found if is_bare and not native and "._" not in name]
    public.sort(key=lambda name: name.count("."))
    return [name for name, native in found if native] + public[:MOST_PYTHON_MODULES]


def backends_of(module: "ModuleType") -> "Iterator[str]":
    """The native modules outside a package for which it is the front, as `json` is for `_json`."""
    top = root_name.partition(".")[0]
    for value in list(vars(module).values()):
        name = value.__name__ if type(value) is type(sys) else getattr(type(value), "__module__", None)
        if isinstance(value, (type, type(len))):
            name = getattr(getattr(value, "__self__", None), "__name__", None) or value.__module__
        for each in (name, "_" + name) if isinstance(name, str) else ():
            bare = each.strip("_").lower()
            is_related = each.partition(".")[0] == top or top in (bare, bare[1:])
            is_related |= any(part.startswith(bare) for part in root_name.lower().split("."))
            is_related |= top in each.split("_") or (top, each) == ("os", "posix")
            if is_related and each in sys.modules and is_native(sys.modules[each]):
                yield each


def takes_arrays(natives: "list[str]") -> bool:
    for path in [each for name in natives for each in files_of(name)]:
        with open(path, "rb") as file:
            if b"numpy" in file.read():
                return True
    return False


def try_import(name: str, left_out: "dict[str, str]") -> bool:
    if name in left_out:
        return False
    _jostle.announce(name.encode())
    try:
        __import__(name)
    except BaseException as error:
        left_out[name] = f"{type(error).__name__}: {error}"[:200]
    return name not in left_out


def run() -> None:
    left_out = json.loads(_jostle.question())
    confined.confine(excuses=True)
    imports = [root_name] + [name for name in submodules_to_import(root) if try_import(name, left_out)]
    own = [name for name in sorted(sys.modules) if (name + ".").startswith(root_name + ".")]
    own = [name for name in own if sys.modules.get(name) is not None]
    backends = {backend for name in own for backend in backends_of(sys.modules[name])}
    backends.update(
        name for name in ["_" + root_name] if name in sys.modules and is_native(sys.modules[name])
    )
    outside = sorted(backends - set(own))  # The package's own name in the focus covers the others.
    own += outside
    natives = [name for name in own if is_native(sys.modules[name])]
    if "numpy" in sys.modules or (takes_arrays(natives) and try_import("numpy", {})):
        imports.append("numpy")
    found = {
        "imports": list(dict.fromkeys([*imports, *sorted(backends), *ALWAYS_IMPORTED])),
        "own": own,
        "native": natives,
        "focus": [root_name, *outside, *(["posix"] if root_name in ("builtins", "sys") else [])],
        "files": [path for name in own for path in files_of(name)],
        "left_out": left_out,
    }
    _jostle.answer(json.dumps(found).encode())


root_name = sys.argv[1]
try:
    root = importlib.import_module(root_name)
except BaseException as error:
    confined.give_up(f"cannot import it: {type(error).__name__}: {error}; check --python and PYTHONPATH")
