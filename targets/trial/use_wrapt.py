"""Calls through proxies and decorators."""

import wrapt
from together import together


def alone() -> None:
    proxy = wrapt.ObjectProxy([1, 2])
    proxy += [3]
    repr(proxy), len(proxy)

    class Service:
        method = wrapt.FunctionWrapper(
            lambda self, value: value, lambda call, _, args, named: call(*args, **named)
        )

    Service().method(value=1)
    wrapt.PartialCallableObjectProxy(max, 1)(2)


def shared() -> None:
    proxy = wrapt.ObjectProxy([1, 2])
    together(lambda: repr(proxy), lambda: setattr(proxy, "__wrapped__", [3, 4]))
