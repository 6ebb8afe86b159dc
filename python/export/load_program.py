"""Runs a native program, which a script can only repeat."""

import os

from .common import Job
from .settings import ARGUMENTS, PATH


# An exported script takes what follows.
def load(other_program: str) -> Job:
    path = other_program or PATH
    return lambda: os.execv(path, [path, *ARGUMENTS])
