"""Uses wrapt. In `shared`, the operation that $OPERATION names meets a thread that wraps another object."""

import os
from collections.abc import Callable
from typing import Any

import wrapt  # type: ignore[import-not-found]
from serial import check_serial

OPERATIONS: dict[str, Callable[[Any], object]] = {
    "read": lambda proxy: len(proxy),
    "replace": lambda proxy: setattr(proxy, "__wrapped__", [5]),
    "initialize": lambda proxy: proxy.__init__([6, 7]),
}


def shared() -> None:
    check_serial(
        lambda: wrapt.ObjectProxy([1, 2]),
        OPERATIONS[os.environ["OPERATION"]],
        lambda proxy: setattr(proxy, "__wrapped__", [3, 4, 5]),
    )


def alone() -> None:
    proxy = wrapt.ObjectProxy([1, 2])
    proxy += [3]
    proxy *= 2
    repr(proxy), len(proxy), proxy.__wrapped__
    members = wrapt.ObjectProxy({1, 2})
    members |= {3}
    members &= {1, 3}
    members -= {1}

    class Service:
        method = wrapt.FunctionWrapper(
            lambda self, value: value, lambda call, _, args, named: call(*args, **named)
        )

    Service().method(value=1)
    Service.method(Service(), 2)
    wrapt.PartialCallableObjectProxy(lambda *values: values, [1])([2])


if __name__ == "__main__":
    print(*OPERATIONS)
