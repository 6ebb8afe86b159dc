"""Loads a workload whose source is in the script."""

import os
import sys
import types

from .common import Job
from .load_function import function_of
from .settings import ARGUMENTS, FUNCTION, PATH
from .windows import compile_workload, reach_window


# An exported script takes what follows.
def load(other_file: str) -> Job:
    path = os.path.abspath(other_file or PATH)
    code = compile_workload(path, bool(other_file))
    folder, package = os.path.dirname(path), ""
    while FUNCTION and os.path.exists(folder + "/__init__.py"):
        folder, package = os.path.dirname(folder), (os.path.basename(folder) + "." + package).rstrip(".")
    sys.path[0:1] = [folder, os.getcwd()]
    sys.argv[:] = [path, *ARGUMENTS]
    name = (
        (package + "." + os.path.basename(os.path.splitext(path)[0])).lstrip(".") if FUNCTION else "__main__"
    )

    def run_file() -> types.ModuleType:
        module = sys.modules[name] = types.ModuleType(name)
        vars(module).update(__file__=path, __package__=package, __reach_window__=reach_window)
        exec(code, vars(module))
        return module

    return function_of(run_file()) if FUNCTION else run_file
