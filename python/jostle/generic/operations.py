"""What can be done to an object, found by looking at it."""

import inspect
import re
from typing import List, NamedTuple

MOST_ARGUMENTS = 3

# The special methods that ordinary code reaches. Calling the others by hand breaks an object's contract.
SPECIAL = re.compile(
    r"__(getitem|setitem|delitem|contains|len|iter|next|reversed|call|init|enter|exit|eq|lt|hash|repr|str|bool"
    r"|index|bytes|copy|reduce|getstate|setstate|sizeof|i?(add|sub|mul|and|or|xor))__"
)
# These act on the process or the machine. The system would refuse most of them, but not abort() or exit().
UNSAFE = re.compile(
    r"(system|popen|(exec|spawn)[lv]p?e?|posix_spawnp?|fork\w*|\w*kill\w*|\w*signal|abort|exit|f?chdir|chroot"
    r"|f?ch(mod|own)|lch(mod|own)|utime|closerange|dup2|rmtree|from_address|reboot)",
    re.IGNORECASE,
)


class Operation(NamedTuple):
    template: str  # of an expression, with {0} for the object and {1} for the arguments
    counts: List[int]


def argument_counts(method: object) -> "list[int]":
    """How many arguments to pass, the likeliest first."""
    try:
        parameters = list(inspect.signature(method).parameters.values())  # type: ignore[arg-type]
    except Exception:
        return [0, 1, 1, 2, 1, 0, 2, 3]
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    least = sum(each.default is each.empty for each in positional)
    is_open = any(each.kind == each.VAR_POSITIONAL for each in parameters)
    most = MOST_ARGUMENTS if is_open else min(len(positional), MOST_ARGUMENTS)
    return list(range(least, max(least, most) + 1))


def operations_of(instance: object, skipped: "list[str]") -> "list[Operation]":
    found = []
    for name in sorted(dir(instance)):
        is_special = SPECIAL.fullmatch(name) and not inspect.ismodule(instance)
        if name in skipped or UNSAFE.fullmatch(name) or not name.isidentifier():
            continue
        member = inspect.getattr_static(instance, name, None)
        if (name.startswith("_") and not is_special) or member is vars(object).get(name):
            continue
        if inspect.isdatadescriptor(member):
            found.append(Operation("{0}." + name, [0]))
            found.append(Operation("setattr({0}, " + repr(name) + ", {1})", [1]))
            found.append(Operation("delattr({0}, " + repr(name) + ")", [0]))
        elif callable(getattr(instance, name, None)):
            found.append(Operation("{0}." + name + "({1})", argument_counts(getattr(instance, name))))
    if found and hasattr(type(instance), "__iter__") and "__iter__" not in skipped:
        found.append(Operation("walk({0}, {1})", [1]))
    return found
