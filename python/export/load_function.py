"""Finds the function that the target names."""

from typing import Any

from .common import Job
from .settings import FUNCTION


# An exported script takes what follows.
def function_of(module: object) -> Job:
    owner_name, _, name = FUNCTION.rpartition(".")
    owner: Any = module
    for step in filter(None, owner_name.split(".")):
        owner = getattr(owner, step)
    if isinstance(owner, type):  # a unittest.TestCase, or a class of pytest's
        return lambda: owner(name).debug() if hasattr(owner, "setUp") else getattr(owner(), name)()
    function: Job = getattr(owner, name)
    if getattr(getattr(function, "__code__", None), "co_flags", 0) & 0x80:  # async def
        return lambda: __import__("asyncio").new_event_loop().run_until_complete(function())
    return function
