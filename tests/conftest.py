"""Runs the built tool as a user would. scripts/test builds it first."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("JOSTLE_BUILD", ROOT / "build"))
JOSTLE = BUILD / "bin" / "jostle"


class Result(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def jostle(tmp_path):
    """jostle(*args, expect=STATUS) runs in an empty folder, and shows the output if the status is another."""

    def run(*args, expect=None, env=None, cwd=tmp_path, **options):
        command = [str(JOSTLE), *map(str, args)]
        done = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=600,
            **options,
        )
        if expect is not None:
            assert done.returncode == expect, f"{' '.join(command)}\n{done.stdout}\n{done.stderr}"
        return Result(command, done.returncode, done.stdout, done.stderr)

    return run
