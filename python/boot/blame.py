"""Finds the native function that a SystemError names. By then it has returned, and is on no stack."""

import sys

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

FUNCTION, METHOD, CLASS = 0, 1, 2


def native_callables(module: object) -> "Iterator[tuple[str, int, object]]":
    """Each with the start of the text that CPython shows for it."""
    for value in list(vars(module).values()):
        if type(value) is type(len):
            yield repr(value), FUNCTION, value
        elif type(value) is type:
            shown = repr(value)
            yield shown, CLASS, value
            for name, member in list(vars(value).items()):
                if type(member) is type(list.append):
                    yield repr(member), METHOD, member
                    yield "<built-in method {} of {} ".format(name, shown[8:-2]), METHOD, member


def likeliest_modules(error: BaseException) -> "list[Any]":
    """Many have a `dumps`. The calling code's own names go first, then the modules that it mentions."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    mentioned = last.tb_frame.f_code.co_names if last else ()

    def rank(module: object) -> "tuple[bool, bool, bool, bool]":
        name, file = str(vars(module).get("__name__")), str(vars(module).get("__file__"))
        is_callers = last is not None and vars(module) is last.tb_frame.f_globals
        is_mentioned = name.rpartition(".")[2] in mentioned
        return not is_callers, not is_mentioned, not file.endswith(".so"), "/lib-dynload/" in file

    return sorted((each for each in list(sys.modules.values()) if isinstance(each, type(sys))), key=rank)


def blame_bad_return(error: BaseException) -> None:
    message = str(error)
    for module in likeliest_modules(error):
        for shown, form, function in native_callables(module):
            if message.startswith(shown):
                _jostle.blame_callable(form, function)
                return
