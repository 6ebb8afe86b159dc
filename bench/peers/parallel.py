"""The workload in $WORKLOAD as a test, for pytest-run-parallel to repeat on several threads."""

import os
import runpy

scenario = runpy.run_path(os.environ["WORKLOAD"])["scenario"]


def test_scenario() -> None:
    scenario()
