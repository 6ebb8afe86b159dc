"""An interrupt or a failed system call explains only the exceptions that come from it, and no later one."""

import sys

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterator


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


def is_raised_in(error: BaseException, function: str, file: str) -> bool:
    traceback = error.__traceback__
    while traceback and traceback.tb_next:
        traceback = traceback.tb_next
    code = traceback and traceback.tb_frame.f_code
    return bool(code and code.co_name == function and code.co_filename.endswith(file))


def comes_from_call(error: BaseException, number: int, function: bytes, file: bytes) -> bool:
    if number == 4:  # EINTR. Python retries such a call, so only what the signal's handler does is expected.
        return not isinstance(error, InterruptedError)
    names = [text.decode(sys.getfilesystemencoding(), "surrogateescape") for text in (function, file)]
    # A library may turn the error into an exception of its own, and a caller may check a count and raise.
    return any(
        (number and getattr(each, "errno", None) == number) or is_raised_in(each, *names)
        for each in chain(error)
    )


def review(error: BaseException) -> None:
    if isinstance(error, SystemExit):  # A program may choose to end on either.
        return
    if not any(isinstance(each, KeyboardInterrupt) for each in chain(error)):
        _jostle.withdraw_excuse("interrupt")
    call = _jostle.failed_call()
    if call and not comes_from_call(error, *call):
        _jostle.withdraw_excuse("syscall")
