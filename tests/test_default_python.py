"""Which interpreter is tested when --python is not given."""

import os
import shutil
import subprocess
import venv

from conftest import JOSTLE


def test_an_environments_jostle_tests_that_environment(tmp_path):
    own, active = tmp_path / "own", tmp_path / "active"
    for folder in own, active:
        venv.create(folder, symlinks=True)
    shutil.copy(JOSTLE, own / "bin")

    def prefix(**variables):
        inherited = {k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "CONDA_PREFIX")}
        command = [own / "bin" / "jostle", "python", "--", "-c", "import sys; print(sys.prefix)"]
        return subprocess.check_output(command, env={**inherited, **variables}, text=True).strip()

    assert prefix() == str(own)
    assert prefix(VIRTUAL_ENV=str(active)) == str(active)
    (own / "uv-receipt.toml").touch()  # An environment of the tool's own holds none of the user's packages.
    assert prefix() != str(own)
