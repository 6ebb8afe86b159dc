"""An extension that was built with a sanitizer can only be imported by a process that has that sanitizer."""

import ctypes
import os
import subprocess
import sys
from typing import List, NoReturn, Optional

import pytest

from .command import find_executable

ENTRY_POINTS = {"address": "__asan_init", "thread": "__tsan_init"}


def in_this_process() -> str:
    program = ctypes.CDLL(None)
    return next((name for name, symbol in ENTRY_POINTS.items() if hasattr(program, symbol)), "none")


def interpreter_with(sanitizer: str) -> List[str]:
    """The command that stands for `python`."""
    if sanitizer == "none":
        return [sys.executable]
    return [find_executable(), "python", "--python", sys.executable, "--sanitizer", sanitizer, "--"]


def restart_with(sanitizer: str, config: pytest.Config) -> NoReturn:
    """Replaces this process by the same command with the sanitizer."""
    program = os.path.splitext(sys.argv[0])[0]
    if not program.endswith(("pytest", "py.test", "/py", "pytest/__main__")):
        raise pytest.UsageError(
            f"--jostle-sanitizer restarts pytest, and here {sys.argv[0]} has called it; "
            f"start that program with: jostle python --sanitizer {sanitizer} -- ..."
        )
    trial = subprocess.run([*interpreter_with(sanitizer), "-I", "-S", "-c", ""], stderr=subprocess.PIPE)
    if trial.returncode:
        problem = (
            trial.stderr.decode(errors="replace").strip() or f"Python ended with status {trial.returncode}"
        )
        raise pytest.UsageError(f"Jostle cannot run:\n{problem}")
    with open("/proc/self/cmdline", "rb") as file:
        words = [os.fsdecode(word) for word in file.read().split(b"\0")[1:-1]]
    capture = config.pluginmanager.get_plugin("capturemanager")
    if capture:
        capture.stop_global_capturing()
    command = [*interpreter_with(sanitizer), *words]
    os.execv(command[0], command)


def wanted_by(import_error: str) -> Optional[str]:
    """The sanitizer whose absence explains this error."""
    prefixes = {"__tsan": "thread", "__asan": "address", "__ubsan": "address"}
    return next(
        (name for prefix, name in prefixes.items() if f"undefined symbol: {prefix}" in import_error), None
    )
