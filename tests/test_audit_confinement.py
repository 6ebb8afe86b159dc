"""An audit's calls cannot harm anything outside their own folder, in any kind of run."""

import ctypes
import errno
import os
import shutil
import socket
import struct
import subprocess

import pytest
from conftest import ROOT, build_extension

SPECIMENS = ROOT / "tests" / "audit"


def hide_landlock():
    """Has the kernel answer as one without it does."""
    load_number, jump_if_equal, answer, create_ruleset = 0x20, 0x15, 0x06, 444
    rules = [(load_number, 0, 0, 0), (jump_if_equal, 0, 1, create_ruleset)]
    rules += [(answer, 0, 0, 0x50000 | errno.ENOSYS), (answer, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    prctl, no_new_privileges, set_seccomp = ctypes.CDLL(None).prctl, 38, 22
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(set_seccomp, 2, struct.pack("HP", len(rules), ctypes.addressof(code))) == 0


def state_of(folder):
    return {path.name: (path.lstat().st_ctime_ns, path.lstat().st_size) for path in folder.iterdir()}


@pytest.mark.parametrize("prepare", [None, hide_landlock], ids=["as it is", "without Landlock"])
def test_calls_cannot_do_harm(jostle, tmp_path, prepare):
    victims, package = tmp_path / "victims", tmp_path / "package"
    (victims / "folder").mkdir(parents=True)
    (victims / "file").write_text("precious")
    package.mkdir()
    shutil.copy(build_extension("harmful", SPECIMENS / "harmful.c") / "harmful.so", package)
    (package / "__init__.py").write_text("import misdeeds")
    # Listing a package's modules imports them, and watching tests runs them.
    (package / "on_import.py").write_text(
        "import misdeeds, os\nif os.getcwd().endswith('run'):\n    misdeeds.commit()"
    )
    (tmp_path / "test_harm.py").write_text("import misdeeds\ndef test_harm():\n    misdeeds.commit()")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener, open(victims / "open", "w") as opened:
        listener.bind(str(victims / "socket"))
        process = subprocess.Popen(["sleep", "600"])
        inherited = os.dup2(opened.fileno(), 100)
        before = state_of(victims)
        env = {
            "PYTHONPATH": str(SPECIMENS),
            "VICTIMS": str(victims),
            "VICTIM_PID": str(process.pid),
            "VICTIM_FD": "100",
        }
        try:
            options = ["--tests", "test_harm.py", "--runs", 60, "--jobs", 1, "--seed", 1, "--json"]
            audit = jostle(
                "audit", "package", *options, env=env, pass_fds=[inherited], preexec_fn=prepare, expect=0
            ).json
            assert process.poll() is None
        finally:
            process.kill()
            process.wait()
            os.close(inherited)
        with pytest.raises(BlockingIOError):
            listener.recv(1, socket.MSG_DONTWAIT)
    assert state_of(victims) == before
    # It returns only if all was refused. So it was called, traced and raced, and the import did not fail.
    [act] = audit["callables"]
    assert act["name"] == "harmful.act" and audit["reached"]["called"] == 1 and act["schedules"] > 0
    assert not any("left out" in note for note in audit["notes"])
