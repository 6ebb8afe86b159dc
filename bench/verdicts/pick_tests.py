"""Prints a module's file, and then the names of some of its tests that pass quickly without Jostle.

Arguments: the module, and how many tests are wanted. The order is fixed by a hash of the names.
"""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import io
import os
import sys
import time
import unittest
import zlib

MOST_CPU_SECONDS, MOST_SECONDS, MOST_TRIES, HUNG_SECONDS = 0.015, 0.5, 6, 20


def passes_quickly(case: unittest.TestCase) -> bool:
    outcome = unittest.TestResult()
    cpu, began = time.process_time(), time.monotonic()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        unittest.TestSuite([case]).run(outcome)
    is_quick = time.process_time() - cpu < MOST_CPU_SECONDS and time.monotonic() - began < MOST_SECONDS
    return is_quick and outcome.wasSuccessful() and not outcome.skipped and not outcome.expectedFailures


def main() -> None:
    module, wanted = importlib.import_module(sys.argv[1]), int(sys.argv[2])
    cases = {
        f"{name}.{method}": owner(method)
        for name, owner in vars(module).items()
        if isinstance(owner, type) and issubclass(owner, unittest.TestCase)
        for method in unittest.TestLoader().getTestCaseNames(owner)
    }
    print(module.__file__, flush=True)
    for name in sorted(cases, key=lambda name: zlib.crc32(name.encode()))[: MOST_TRIES * wanted]:
        faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
        if wanted and passes_quickly(cases[name]):
            print(name, flush=True)
            wanted -= 1
    os._exit(0)  # A test that failed may have left a thread waiting.


main()
