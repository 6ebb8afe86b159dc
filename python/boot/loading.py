"""Loads the target as far as it can be before the fork, and returns what each run calls."""

import posix
import sys

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

FORM_FUNCTION, FORM_SCRIPT = 0, 1
IS_GENERATOR, IS_COROUTINE, IS_AWAITABLE_GENERATOR = 0x20, 0x80, 0x100
MOST_WRAPPERS = 20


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


def import_module(name: str) -> "Any":
    sys.path[0] = posix.getcwd()
    __import__(name)
    return sys.modules[name]


def flags_of(function: object) -> int:
    return getattr(getattr(function, "__code__", None), "co_flags", 0)


def may_return_coroutine(function: object) -> bool:
    for _ in range(MOST_WRAPPERS):
        if flags_of(function) & IS_COROUTINE:
            return True
        function = getattr(function, "__wrapped__", None) or getattr(function, "func", None)
    return False


def refuse(problem: str, name: str) -> None:
    _jostle.give_up(problem.format(name).encode("utf-8", "backslashreplace"))


def complete(result: "Any", name: str) -> None:
    """A wrapper hides what kind of function it calls, so only the result tells whether the body has run."""
    if result is None:
        return
    kind = type(result).__name__
    code: Any = getattr(result, "gi_code", None) if kind == "generator" else None
    if hasattr(type(result), "__await__") or (code and code.co_flags & IS_AWAITABLE_GENERATOR):
        import asyncio

        loop = result.get_loop() if asyncio.isfuture(result) else asyncio.new_event_loop()
        complete(loop.run_until_complete(result), name)
    elif kind in ("_GeneratorContextManager", "_AsyncGeneratorContextManager"):
        refuse(
            "{} returns a context manager, so calling it runs nothing; wrap it in a function that enters it",
            name,
        )
    elif kind == "async_generator" or (code and code.co_name != "<genexpr>"):
        refuse(
            "{} returns a generator, so calling it runs nothing; wrap it in a function that uses it up", name
        )


def run_fixture(owner: object, name: str, argument: object) -> None:
    """As pytest calls its xunit-style functions, whose one parameter is optional."""
    fixture = getattr(owner, name, None)
    code = getattr(fixture, "__code__", None)
    if fixture and code:
        fixture(*[argument][: code.co_argcount - hasattr(fixture, "__self__")])


def with_fixtures(owner: object, scope: str, function: "Any", name: str) -> None:
    run_fixture(owner, "setup_" + scope, function)
    try:
        complete(function(), name)
    finally:
        run_fixture(owner, "teardown_" + scope, function)


def run_async_test_case(case: "Any") -> None:
    """Before 3.11, debug() gives such a test no event loop."""
    outcome = case.defaultTestResult()
    errors: list[BaseException] = []
    outcome.addError = outcome.addFailure = lambda test, details: errors.append(details[1])
    case.run(outcome)
    if errors:
        raise errors[0]


def run_test_case(owner: "Any", name: str) -> None:
    case = owner(name)
    method = getattr(case, name)
    has_loop = hasattr(case, "asyncSetUp")
    if not (has_loop and flags_of(method) & IS_COROUTINE):
        setattr(case, name, lambda: complete(method(), name))
    if has_loop and sys.version_info < (3, 11):
        run_async_test_case(case)
    else:
        case.debug()


def run_method(owner: "Any", name: str) -> None:
    instance = owner()
    with_fixtures(instance, "method", getattr(instance, name), name)


def is_test_case(owner: object) -> bool:
    return isinstance(owner, type) and hasattr(owner, "debug") and hasattr(owner, "setUp")


def body_of(module: "Any", owner: "Any", function: "Any", name: str) -> "Callable[[], object]":
    """The module and the class are set up here, once, and so before the fork."""
    if may_return_coroutine(function):
        __import__("asyncio")
    is_test = name.startswith("test") or is_test_case(owner)
    if is_test:
        run_fixture(module, "setUpModule" if hasattr(module, "setUpModule") else "setup_module", module)
    if is_test_case(owner):
        owner.setUpClass()
        return lambda: run_test_case(owner, name)
    if isinstance(owner, type):
        run_fixture(owner, "setup_class", owner)
        return lambda: run_method(owner, name)
    if is_test:
        return lambda: with_fixtures(module, "function", function, name)
    return lambda: complete(function(), name)


def first_world_body_of(owner: "Any", function: "Any", name: str) -> "Callable[[], object]":
    """A tape counts allocations, so a case that release 0.1.0 stored is called just as it was then."""
    if is_test_case(owner):
        return lambda: owner(name).debug()
    if isinstance(owner, type):
        return lambda: getattr(owner(), name)()
    if flags_of(function) & IS_COROUTINE:
        import asyncio

        return lambda: asyncio.new_event_loop().run_until_complete(function())
    return function  # type: ignore[no-any-return]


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
    if flags_of(function) & (IS_GENERATOR | IS_AWAITABLE_GENERATOR) == IS_GENERATOR:
        raise UsageError("{} is a generator, so calling it runs nothing; wrap it in a function".format(name))
    if getattr(owner, "__unittest_skip__", False) or getattr(function, "__unittest_skip__", False):
        raise UsageError("{} is marked to be skipped".format(name))
    if getattr(function, "__unittest_expecting_failure__", False):
        raise UsageError("{} is expected to fail, so a failure would show nothing".format(name))
    if b"JOSTLE_SERIAL_ANSWERS" in posix.environ:
        function = __import__("jostle.audit.scenario", fromlist=["checked"]).checked(
            function, owner, path, name
        )
    if _jostle.is_first_world():
        return first_world_body_of(owner, function, name.rpartition(".")[2])
    return body_of(module, owner, function, name.rpartition(".")[2])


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
