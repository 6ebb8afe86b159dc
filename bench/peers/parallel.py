"""The workload in $WORKLOAD as a test, for pytest-run-parallel to repeat on several threads."""

import os
import runpy

import pytest

scenario = runpy.run_path(os.environ["WORKLOAD"])["scenario"]


# Many short tests, since a failure or a hang is only reported when its test ends.
@pytest.mark.parametrize("repeat", range(2000))
def test_scenario(repeat: int) -> None:
    scenario()
