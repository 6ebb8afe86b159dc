"""Runs inside the target's interpreter: loads the target, serves runs, and ends each one.

The files of this folder are built into the runtime. They run on CPython 3.6 and later, and import only
built-in modules: some bugs show only on a module's first use.
"""

import sys

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType, TracebackType
    from typing import Any, Callable, NoReturn

# These numbers are those of src/model/channel.h.
FORM_FUNCTION = 0
FORK_AFTER_IMPORT, FORK_BEFORE_IMPORT = 0, 1
MODE_STRESS, MODE_LEAKS = 3, 4
BAD_RETURNS = (
    "without setting an e",
    "with an error set",
    "with an exception set",
    "error return without exception set",
)


def borrow(name: str) -> "ModuleType":
    """Imports a module, and leaves sys.modules as it was."""
    was_loaded = name in sys.modules
    module = __import__(name)
    if not was_loaded:
        del sys.modules[name]
    return module


def part(name: str) -> "dict[str, Any]":
    namespace = {"__name__": "_jostle_" + name}
    exec(compile(_jostle.part(name), "<jostle>", "exec", dont_inherit=True, optimize=2), namespace)
    return namespace


gc = borrow("gc")


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace").replace(b"\0", b" ")


def restore_environment() -> None:
    posix = borrow("posix")
    if b"JOSTLE_CHOSE_ALLOCATOR" in posix.environ:
        for name in (b"JOSTLE_CHOSE_ALLOCATOR", b"PYTHONMALLOC"):
            del posix.environ[name]
            posix.unsetenv(name)


def show_frames() -> None:
    code = show_frames.__code__
    strings = tuple("".join(["ZZZZ", last]) for last in "z\xe9\u20ac\U0001f40d")
    size = type(code).__basicsize__
    _jostle.frames_learn(code, show_layouts.__code__, code.co_name, code.co_filename, size, strings)


def show_layouts(collects: int) -> None:
    """Puts known values into the interpreter's private state, for the runtime to find."""
    show_frames()
    thresholds, unusual = gc.get_threshold(), 0x4A057100
    gc.set_threshold(unusual, unusual + 1, unusual + 2)
    _jostle.gc_learn_thresholds(unusual, sys.getsizeof([]) - [].__sizeof__())
    gc.set_threshold(*thresholds)
    if collects and getattr(sys, "_is_gil_enabled", lambda: True)():
        ballast: list[list[None]] = []
        for _ in range(2):
            gc.collect()
            _jostle.gc_learn_survivors(len(gc.get_objects()))
            ballast += [[] for _ in range(300)]


def own_frames_dropped(traceback: "TracebackType | None") -> "TracebackType | None":
    while traceback and traceback.tb_frame.f_code.co_filename.startswith(("<jostle>", "<frozen importlib")):
        traceback = traceback.tb_next
    return traceback


def show(error: BaseException) -> None:
    error = error.with_traceback(own_frames_dropped(error.__traceback__))
    sys.stderr = sys.__stderr__
    sys.__excepthook__(type(error), error, error.__traceback__)
    flush()


def show_quickly(error: BaseException, message: str) -> None:
    """From 3.13 the hook imports `traceback`, which takes ten runs' time. A lone exception needs none."""
    traceback = own_frames_dropped(error.__traceback__)
    has_parts = (
        error.__cause__ or error.__context__ or hasattr(error, "__notes__") or hasattr(error, "exceptions")
    )
    if sys.version_info < (3, 13) or has_parts or not traceback or _jostle.is_first_world():
        return show(error)
    try:
        _jostle.print_traceback(traceback, sys.__stderr__)
        print(message, file=sys.__stderr__)
    except Exception:  # The target has closed it.
        pass
    flush()


def flush() -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        try:
            stream.flush()  # type: ignore[union-attr]
        except Exception:
            pass


def is_bad_return(error: "BaseException | None") -> bool:
    return type(error) is SystemError and any(words in str(error) for words in BAD_RETURNS)


def fail(error: BaseException) -> "NoReturn":
    frames = []
    traceback = own_frames_dropped(error.__traceback__)
    while traceback:
        code = traceback.tb_frame.f_code
        frames.append((encoded(code.co_name), encoded(code.co_filename), traceback.tb_lineno or 0))
        traceback = traceback.tb_next
    try:
        message = str(error)
    except Exception:
        message = ""
    kind = (
        "bad-error-return"
        if is_bad_return(error)
        else "exit"
        if isinstance(error, SystemExit)
        else "exception"
    )
    if is_bad_return(error):
        part("blame")["blame_bad_return"](error)
    message = type(error).__name__ + (": " + message if message else "")
    if kind == "exit":
        flush()
    else:
        show_quickly(error, message)
    _jostle.fail(kind.encode(), encoded(message), frames[::-1])


def judge(error: "BaseException | None") -> None:
    """Fails the run, unless a fault that was injected explains the exception."""
    _jostle.stop_failing()
    if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return
    is_in_library = False
    if _jostle.has_excuse("interrupt") or _jostle.has_excuse("syscall"):
        narrow_faults = part("narrow_faults")
        narrow_faults["review"](error)
        is_in_library = narrow_faults["is_in_library"](error)
    if is_bad_return(error) or not _jostle.let_exception_pass(error, error.__traceback__, is_in_library):
        fail(error)


def on_thread_exception(details: "Any") -> None:
    if not _jostle.is_run():
        thread_excepthook(details)
    elif details.exc_type is not SystemExit:
        judge(details.exc_value)


def on_unraisable(details: "Any") -> None:
    # Python ignores an exception in a finalizer, and so do we.
    if _jostle.is_run() and (
        "in thread started by" in (details.err_msg or "") or is_bad_return(details.exc_value)
    ):
        judge(details.exc_value)
    sys.__unraisablehook__(details)


def format_thread_exception() -> str:
    if _jostle.is_run():
        judge(sys.exc_info()[1])
    return repr(sys.exc_info()[1])


thread_excepthook: "Any" = getattr(sys.modules["_thread"], "_excepthook", None)


def watch_threads() -> None:
    threading: Any = sys.modules.get("threading")
    if thread_excepthook is None:  # before 3.8
        if threading:
            threading._format_exc = format_thread_exception
        return
    sys.modules["_thread"]._excepthook = on_thread_exception  # type: ignore[attr-defined]
    if threading and threading.excepthook is thread_excepthook:
        threading.excepthook = on_thread_exception
    if sys.unraisablehook is sys.__unraisablehook__:
        sys.unraisablehook = on_unraisable


def call(body: "Callable[[], object]") -> None:
    try:
        _jostle.call(body)
    except BaseException as error:
        if not _jostle.is_run():
            raise
        judge(error)


def collect_at_end(finalizers: "dict[str, Any]") -> None:
    if _jostle.take("gc-at-end") >= 0 and gc.isenabled():
        gc.collect()
    action = _jostle.take("finalizer-at-end")
    if action >= 0 and gc.isenabled():
        finalizers["collect"](action)


def finish(form: int, finalizers: "dict[str, Any]") -> None:
    """What happens between the target's return and the end of the process."""
    collect_at_end(finalizers)
    threading: Any = sys.modules.get("threading")
    if threading and any(not thread.daemon for thread in threading.enumerate()[1:]):
        call(threading._shutdown)
        threading._shutdown = lambda: None
    if form != FORM_FUNCTION and "atexit" in sys.modules:
        sys.modules["atexit"]._run_exitfuncs()
    _jostle.end()


def prepare() -> "tuple[int, int, dict[str, Any]]":
    restore_environment()
    form, fork_point, collects = _jostle.attach()
    show_layouts(collects)
    finalizers = part("finalizers") if collects else {}
    if finalizers:
        finalizers["attach"](gc)
    gc.callbacks.append(_jostle.gc_on_phase)
    watch_threads()
    sys.dont_write_bytecode = True  # so that every start of the driver finds the same files
    return form, fork_point, finalizers


def main() -> None:
    form, fork_point, finalizers = prepare()
    if fork_point == FORK_BEFORE_IMPORT:
        _jostle.serve()
    loading, target = part("loading"), sys.argv[1]
    gil = part("gil") if "t" in sys.abiflags else None
    if gil:
        gil["watch_imports"]()
    try:
        body = loading["load"](form, *sys.argv[1:])
    except loading["UsageError"] as error:
        _jostle.give_up(encoded(str(error)))
    except BaseException as error:
        show(error)
        _jostle.give_up(b"the target failed while it was being imported")
    if gil:
        gil["stop_watching"]()
    if _jostle.uses_lever("interrupt"):
        part("interrupts")["find_handlers"](target)
    watch_threads()
    flush()
    gc.collect()  # A run's collections then fall in the same places, however the imports went.
    if fork_point == FORK_AFTER_IMPORT:
        _jostle.serve()
    else:
        _jostle.settle()
    mode, milliseconds = _jostle.begin()
    if mode == MODE_STRESS:
        part("stress")["stress"](body, milliseconds / 1000)
    elif mode == MODE_LEAKS:
        part("leaks")["look_for_leaks"](lambda: call(body), gc)
    else:
        call(body)
    if gil:
        gil["look_after_run"]()
    finish(form, finalizers)


if __name__ == "_jostle_boot":  # A libFuzzer harness only borrows the functions.
    main()
