"""Starts a process as it is imported, and waits for it in each run."""

import os
import subprocess

child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)


def use():
    child.stdin.close()
    assert os.waitpid(child.pid, 0) == (child.pid, 0)
