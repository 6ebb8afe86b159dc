"""Finds the native function that a SystemError names. By then it has returned, and is on no stack."""

import sys

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

FUNCTION, METHOD, CLASS = 0, 1, 2


def native_callables() -> "Iterator[tuple[str, int, object]]":
    """Each with the start of the text that CPython shows for it."""
    modules: list[Any] = [each for each in list(sys.modules.values()) if isinstance(each, type(sys))]
    modules.sort(key=lambda module: not str(vars(module).get("__file__")).endswith(".so"))
    for module in modules:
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


def blame_bad_return(error: BaseException) -> None:
    message = str(error)
    for shown, form, function in native_callables():
        if message.startswith(shown):
            _jostle.blame_callable(form, function)
            return
