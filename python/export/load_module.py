"""Loads a workload that is an installed module."""

import importlib
import os
import runpy
import sys

from .common import Job
from .load_function import function_of
from .settings import ARGUMENTS, FUNCTION, PATH


# An exported script takes what follows.
def load(other_module: str) -> Job:
    name = other_module or PATH
    sys.path[0] = os.getcwd()
    sys.argv[:] = [name, *ARGUMENTS]
    if FUNCTION:
        return function_of(importlib.import_module(name))
    return lambda: runpy.run_module(name, run_name="__main__", alter_sys=True)
