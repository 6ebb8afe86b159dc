"""Explores one test by running the `jostle` command."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, List, NamedTuple, Optional, Set

import pytest

from . import target
from .addresses import Address, AddressBook
from .invocation import Json, describe_session, environment
from .settings import Settings

EXIT_FINDING = 1


class Finding(NamedTuple):
    signature: str
    case: Path


class Search(NamedTuple):
    runs: int = 0
    finding: Optional[Finding] = None
    problem: Optional[str] = None  # why nothing could be explored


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


def folder_name(address: Address) -> str:
    """Readable, and safe whatever a parameter's ID holds."""
    name = "::".join([*address.function[:-1], address.name])
    return re.sub(r"[^A-Za-z0-9_.]+", "-", name)[-100:].strip(".-") + "-" + address.digest()[:8]


class Tool:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.executable = find_executable()
        self.checked: Set[object] = set()
        given = config.option.jostle_out
        self.out = (
            config.invocation_params.dir / given if given else config.rootpath / "jostle-out" / "pytest"
        )

    def run(self, *words: object) -> "subprocess.CompletedProcess[str]":
        with subprocess.Popen(
            [self.executable, *map(str, words)],
            cwd=self.config.rootpath,
            env=environment(self.config, is_driver=True),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                output, errors = process.communicate()
            except BaseException:
                process.terminate()  # It then ends its drivers, and removes their folders.
                process.communicate()
                raise
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def check(self, settings: Settings, source: str = "") -> None:
        """A set-up in which no test could be explored must not pass as a clean suite."""
        if (settings.faults, settings.sanitizer) in self.checked:
            return
        try:
            self.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise pytest.UsageError(f"cannot make {self.out}: {error.strerror}; use --jostle-out") from None
        trial = self.out / f".trial-{os.getpid()}"
        words = [*settings._replace(runs=1, time=None).arguments(), "--jobs", 1, "--out", trial]
        done = self.run("run", "--python", sys.executable, *words, "-m", "colorsys")
        shutil.rmtree(trial, ignore_errors=True)
        if done.returncode:
            raise pytest.UsageError(f"{source}Jostle cannot run:\n{(done.stderr or done.stdout).strip()}")
        self.checked.add((settings.faults, settings.sanitizer))


class Campaign:
    def __init__(self, tool: Tool, item: pytest.Item, book: AddressBook) -> None:
        self.tool = tool
        self.item = item
        self.address = book.address_of(item)
        self.folder = tool.out / folder_name(self.address)
        self.notes: List[str] = []

    def saved_cases(self) -> List[Path]:
        return sorted(path.parent for path in self.folder.glob("[!.]*/case.json"))

    def replay(self) -> Optional[Finding]:
        """Cases run in this checkout and interpreter, wherever they were found."""
        config = self.item.config
        here = ["--python", sys.executable, "--target", target.__file__, "--cwd", config.rootpath]
        here += ["--env", "PYTHONPATH=" + environment(config, is_driver=True).get("PYTHONPATH", "")]
        for case in self.saved_cases():
            done = self.tool.run("replay", case, "--json", *here)
            if done.returncode not in (0, EXIT_FINDING):
                reason = done.stderr.partition("jostle: ")[2] or done.stderr
                self.notes.append(f"a saved case was skipped: {reason.strip()}")
            elif json.loads(done.stdout)["replays"]["failed"]:  # Any other failure is left to the search.
                return Finding(json.loads(done.stdout)["signature"], case)
        return None

    def target_arguments(self, threads: int) -> Json:
        plugins = self.item.config.pluginmanager
        # A run's output is Jostle's to keep, and a watchdog thread would be one more to schedule.
        options = ["--capture=no"] if plugins.has_plugin("capture") else []
        options += ["-o", "faulthandler_timeout=0"] if plugins.has_plugin("faulthandler") else []
        return {
            "format": target.FORMAT,
            "test": dict(zip(("function", "name", "index"), self.address)),
            "is_function": isinstance(self.item, pytest.Function),
            "threads": threads,
            "options": options,
            **describe_session(self.item.config),
        }

    def search(self, settings: Settings) -> Search:
        option = self.item.config.option
        words: List[Any] = ["--json", "--until-idle", "--python", sys.executable, "--out", self.folder]
        words += ["--label", self.item.nodeid, "--jobs", option.jostle_jobs, *settings.arguments()]
        words += [] if option.jostle_seed is None else ["--seed", option.jostle_seed]
        arguments = json.dumps(self.target_arguments(settings.threads))
        done = self.tool.run("run", *words, target.__file__ + ":run", "--", arguments)
        if not self.saved_cases():
            shutil.rmtree(self.folder, ignore_errors=True)
        if done.returncode not in (0, EXIT_FINDING):
            problem = done.stderr.partition("jostle: ")[2] or f"jostle ended with status {done.returncode}"
            return Search(problem=problem.replace(self.item.nodeid, "it", 1).strip())
        result = json.loads(done.stdout)
        findings = (Finding(found["signature"], Path(found["case"])) for found in result["findings"])
        return Search(result["runs"], next(findings, None))

    def explain(self, finding: Finding) -> str:
        done = self.tool.run("explain", "--brief", finding.case)
        return (done.stdout or done.stderr).rstrip()
