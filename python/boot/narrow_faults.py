"""An interrupt or a failed system call explains only the exceptions that come from it, and no later one."""

import sys

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Iterator

EINTR = 4


def chain(error: "BaseException | None") -> "Iterator[BaseException]":
    seen, left = set(), [error]
    while left:
        error = left.pop()
        if error is not None and id(error) not in seen:
            seen.add(id(error))
            yield error
            left += [error.__cause__, error.__context__]
            if type(error).__name__.endswith("ExceptionGroup"):
                left += getattr(error, "exceptions", ())


def entries(error: BaseException) -> "list[TracebackType]":
    """Its traceback, from the frame that handled it to the one that raised it."""
    found, traceback = [], error.__traceback__
    while traceback:
        found.append(traceback)
        traceback = traceback.tb_next
    return found


def is_librarys(entry: "TracebackType") -> bool:
    file = entry.tb_frame.f_code.co_filename
    return file.startswith((sys.base_prefix + "/lib/", "<frozen ")) or "-packages/" in file


def is_in_library(error: BaseException) -> bool:
    """Whether it passed through nothing but the standard library and installed packages."""
    return error.__traceback__ is not None and all(map(is_librarys, entries(error)))


def opcode_at(entry: "TracebackType") -> int:
    return entry.tb_frame.f_code.co_code[entry.tb_lasti]


def is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` statement raised it. That instruction's number differs between versions."""
    try:
        raise LookupError
    except LookupError as sample:
        wanted = opcode_at(entries(sample)[-1])
    return not isinstance(error, AssertionError) and opcode_at(entries(error)[-1]) == wanted


def reports_call(error: BaseException, number: int, function: str, file: str, line: int) -> bool:
    """A library may turn the error into its own exception, and a caller may check the result and raise."""
    if number and getattr(error, "errno", None) == number:
        return True
    if not error.__traceback__:
        return False
    last = entries(error)[-1]
    code = last.tb_frame.f_code
    if code.co_name != function or not code.co_filename.endswith(file):
        return False
    if number:
        return not isinstance(error, AssertionError) or last.tb_lineno in (line, line + 1)
    return last.tb_lineno == line or is_deliberate(error)


def comes_from_call(error: BaseException, number: int, function: bytes, file: bytes, line: int) -> bool:
    if number == EINTR:  # Python retries such a call, so only what the signal's handler does is expected.
        return not isinstance(error, InterruptedError)
    name, path = (text.decode(sys.getfilesystemencoding(), "surrogateescape") for text in (function, file))
    return any(reports_call(each, number, name, path, line) for each in chain(error))


def breaks_clean_up(error: BaseException) -> bool:
    """Whether the target caught the interrupt, and then something that it called failed by accident."""
    interrupt = error.__context__
    if not isinstance(interrupt, KeyboardInterrupt) or not interrupt.__traceback__ or not error.__traceback__:
        return False
    is_translation = error.__suppress_context__ or type(error).__module__ != "builtins"
    # A `finally` may well use a name that was never bound.
    if is_translation or isinstance(error, (KeyboardInterrupt, NameError, AttributeError)):
        return False
    return not is_librarys(interrupt.__traceback__) and (
        is_librarys(entries(error)[-1]) or not is_deliberate(error)
    )


def review(error: BaseException) -> None:
    if isinstance(error, SystemExit):  # A program may choose to end on either.
        return
    if breaks_clean_up(error) or not any(isinstance(each, KeyboardInterrupt) for each in chain(error)):
        _jostle.withdraw_excuse("interrupt")
    call = _jostle.failed_call()
    # Code that was told of an error may carry on with another result, as under shutil's ignore_errors.
    may_have_coped = call and call[0] not in (0, EINTR) and not _jostle.names_lever("syscall")
    if call and not may_have_coped and not comes_from_call(error, *call):
        _jostle.withdraw_excuse("syscall")
