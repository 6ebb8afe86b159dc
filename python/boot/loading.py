"""Loads the target as far as it can be before the fork, and returns what each run calls."""

import posix
import sys

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

FORM_FUNCTION, FORM_SCRIPT = 0, 1
IS_GENERATOR, IS_COROUTINE = 0x20, 0x80


class UsageError(Exception):
    pass


def import_file(path: str) -> "Any":
    """By its dotted name if it is in a package, as test runners do."""
    folder, _, file = path.rpartition("/")
    name = file.rpartition(".")[0] or file
    package = ""
    while posix.access(folder + "/__init__.py", 0) and folder.rpartition("/")[2].isidentifier():
        folder, _, outer = folder.rpartition("/")
        package = outer + "." + package
    sys.path[0] = folder or "/"
    sys.path.append(posix.getcwd())
    if package:
        dotted = package[:-1] if name == "__init__" else package + name
        __import__(dotted)
        return sys.modules[dotted]
    machinery: Any = sys.modules["_frozen_importlib_external"]
    spec = machinery.spec_from_file_location(name, path, loader=machinery.SourceFileLoader(name, path))
    module = sys.modules["_frozen_importlib"].module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def method_of(owner: "Any", name: str) -> "Callable[[], object]":
    if hasattr(owner, "debug") and hasattr(owner, "setUp"):  # a unittest.TestCase
        return lambda: owner(name).debug()
    return lambda: getattr(owner(), name)()


def import_module(name: str) -> "Any":
    sys.path[0] = posix.getcwd()
    __import__(name)
    return sys.modules[name]


def load_function(module: "Any", path: str, name: str) -> "Callable[[], object]":
    owner = function = module
    for step in name.split("."):
        owner, function = function, getattr(function, step, None)
    if not callable(function):
        own = [
            key for key, value in vars(module).items() if getattr(value, "__module__", 0) == module.__name__
        ]
        raise UsageError(
            "{} has no function {}; it defines: {}".format(path, name, ", ".join(own[:20]) or "none")
        )
    flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
    if flags & IS_GENERATOR:
        raise UsageError("{} is a generator, so calling it runs nothing; wrap it in a function".format(name))
    if isinstance(owner, type):
        return method_of(owner, name.rpartition(".")[2])
    if flags & IS_COROUTINE:
        import asyncio

        return lambda: asyncio.new_event_loop().run_until_complete(function())
    return function  # type: ignore[no-any-return]


def load_script(path: str) -> "Callable[[], object]":
    import _ast

    with open(path, "rb") as file:
        source = file.read()
    sys.path[0] = path.rpartition("/")[0] or "/"
    main = sys.modules["__main__"]
    main.__file__ = path
    code = compile(source, path, "exec", dont_inherit=True)
    # The imports at its top are done once. In each run they then find their modules loaded.
    head: Any = compile(source, path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
    for count, statement in enumerate(head.body):
        is_docstring = count == 0 and type(getattr(statement, "value", None)).__name__ in ("Str", "Constant")
        if not isinstance(statement, (_ast.Import, _ast.ImportFrom)) and not is_docstring:
            del head.body[count:]
            break
    exec(compile(head, path, "exec", dont_inherit=True), {"__name__": "__main__"})
    return lambda: exec(code, vars(main))


def load_module(name: str) -> "Callable[[], object]":
    runpy: Any = __import__("runpy")
    sys.path[0] = posix.getcwd()
    runpy._get_module_details(name, UsageError)
    return lambda: runpy._run_module_as_main(name)


class PackageFinder:
    """Finds the `jostle` package that belongs to this runtime, and leaves sys.path as it is."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> object:
        if name != "jostle":
            return None
        folder = _jostle.python_folder().decode(sys.getfilesystemencoding(), "surrogateescape")
        return sys.modules["_frozen_importlib_external"].PathFinder.find_spec(name, [folder])


def offer_package() -> None:
    if _jostle.python_folder():
        sys.meta_path.insert(0, PackageFinder)  # type: ignore[arg-type]


def load(form: int, path: str, function: str, *arguments: str) -> "Callable[[], object]":
    sys.argv[:] = [path, *arguments]
    if not sys.path or sys.path[0]:  # -I and PYTHONSAFEPATH leave no entry to replace
        sys.path.insert(0, "")
    offer_package()
    if function:
        return load_function((import_file if form == FORM_FUNCTION else import_module)(path), path, function)
    return load_script(path) if form == FORM_SCRIPT else load_module(path)
