"""Runs the `jostle` command."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Set

import pytest

from .invocation import environment
from .settings import Settings


def find_executable() -> str:
    """The one that was installed with this plugin, even if its environment is not active."""
    for prefix in Path(__file__).absolute().parents:
        if (prefix / "lib" / "jostle").is_dir() and os.access(prefix / "bin" / "jostle", os.X_OK):
            return str(prefix / "bin" / "jostle")
    found = shutil.which("jostle")
    if not found:
        raise pytest.UsageError(
            "--jostle needs the jostle command; install Jostle with pip, or put it on PATH"
        )
    return os.path.abspath(found)


class Command:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.executable = find_executable()
        self.checked: Set[object] = set()
        given = config.option.jostle_out
        self.out = (
            config.invocation_params.dir / given if given else config.rootpath / "jostle-out" / "pytest"
        )

    def start(self, *words: object, **streams: Any) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [self.executable, *map(str, words)],
            cwd=self.config.rootpath,
            env=environment(self.config, is_driver=True),
            stdout=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            **streams,
        )

    def run(self, *words: object) -> "subprocess.CompletedProcess[str]":
        with self.start(*words, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            try:
                output, errors = process.communicate()
            except BaseException:
                process.terminate()  # It then ends its drivers, and removes their folders.
                process.communicate()
                raise
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def make_out_folder(self) -> None:
        try:
            self.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise pytest.UsageError(f"cannot make {self.out}: {error.strerror}; use --jostle-out") from None

    def check(self, settings: Settings, source: str = "") -> None:
        """Makes one run of a harmless module: where no test could be explored, a suite must not pass."""
        if (settings.faults, settings.sanitizer) in self.checked:
            return
        self.make_out_folder()
        trial = self.out / f".trial-{os.getpid()}"
        words = ["--sanitizer", settings.sanitizer, "--out", trial]
        words += ["--faults", ",".join(settings.faults)] if settings.faults else []
        done = self.run(
            "run", "--python", sys.executable, "--json", "--runs=1", "--jobs=1", *words, "-m", "colorsys"
        )
        shutil.rmtree(trial, ignore_errors=True)
        if not done.stdout:
            raise pytest.UsageError(f"{source}Jostle cannot run:\n{done.stderr.strip()}")
        self.checked.add((settings.faults, settings.sanitizer))

    def explain(self, case: str) -> str:
        done = self.run("explain", "--brief", case)
        return (done.stdout or done.stderr).rstrip()
