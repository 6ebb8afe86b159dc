"""Repeats the user's pytest command in another process, which runs tests but reports nothing."""

import json
import os
import shlex
import sys
from typing import Any, Dict, List

import pytest

Json = Dict[str, Any]

# Stands for the rootdir in a saved command line, so that a case can move with its project.
ROOT_MARK = "<rootdir>"
# These choose the plugins, and so which options the command line may have.
PLUGIN_VARIABLES = ("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "PYTEST_PLUGINS")
# The xdist worker's details. They are no part of a case, since a replay has no worker.
WORKER_VARIABLE = "JOSTLE_PYTEST_WORKER"

# The user's process has chosen the tests, and writes the reports.
OVERRIDES: Json = {
    **dict.fromkeys(("jostle", "jostle_marked", "looponfail", "distload", "forked", "json_report"), False),
    **dict.fromkeys(
        ("lf", "failedfirst", "stepwise", "stepwise_skip", "stepwise_reset", "cacheclear"), False
    ),
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "pastebin", "deselect"), None),
    "keyword": "",
    "markexpr": "",
    "maxfail": 0,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
}


def with_options(args: List[str], *options: str) -> List[str]:
    """Adds options late enough to win over the user's."""
    end = args.index("--") if "--" in args else len(args)
    return [*args[:end], *options, *args[end:]]


def without_root(word: str, config: pytest.Config) -> str:
    """Marks the rootdir in a path, or in an option's value, that leads into it from outside."""
    root, folder = str(config.rootpath), config.invocation_params.dir
    option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
    path = os.path.normpath(os.path.join(folder, value))
    is_outside = config.rootpath not in (folder, *folder.parents)
    is_path = os.path.isabs(value) or (is_outside and value and os.path.exists(path.partition("::")[0]))
    if is_path and (path + "/").startswith(root + "/"):
        return option + equals + ROOT_MARK + path[len(root) :]
    return word


def describe_session(config: pytest.Config) -> Json:
    invocation = config.invocation_params
    args = [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *map(str, invocation.args)]
    for plugin in invocation.plugins or ():
        if isinstance(plugin, str):
            args = with_options(args, "-p", plugin)
    if hasattr(config.option, "no_cov"):
        args = with_options(args, "--no-cov")
    return {
        "args": [without_root(word, config) for word in args],
        "folder": os.path.relpath(invocation.dir, config.rootpath),
        "imports_from_folder": str(invocation.dir) in sys.path or "" in sys.path,
        "variables": {name: os.environ.get(name) for name in PLUGIN_VARIABLES},
    }


def enter_session(description: Json) -> List[str]:
    """Goes from the rootdir to where the user ran pytest, and returns pytest's arguments."""
    args = [word.replace(ROOT_MARK, os.getcwd()) for word in description["args"]]
    for name, value in {"PYTEST_ADDOPTS": None, **description.get("variables", {})}.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if os.path.isdir(description["folder"]):  # One outside the project need not have moved with it.
        os.chdir(description["folder"])
    if description["imports_from_folder"]:
        sys.path.insert(0, os.getcwd())
    return args


def override_options(config: Any) -> None:
    for name, value in OVERRIDES.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    worker = os.environ.pop(WORKER_VARIABLE, None)
    if worker:
        config.workerinput, config.workeroutput = json.loads(worker), {}


def environment(config: pytest.Config, is_driver: bool) -> Dict[str, str]:
    """The variables for a process that starts in the rootdir."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("COV_CORE_")}
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
        if variables.get(name):
            folders = (
                os.path.join(config.invocation_params.dir, part) for part in variables[name].split(":")
            )
            variables[name] = ":".join(map(os.path.normpath, folders))
    worker = dict(getattr(config, "workerinput", {}))
    if worker:
        # Suites name their ports and databases after the worker, and the plain runs are still using those.
        number = worker["workerid"][len("gw") :]
        if is_driver and number.isdigit():
            worker["workerid"] = f"gw{int(number) + worker['workercount']}"
        variables[WORKER_VARIABLE] = json.dumps(worker, default=str)
        variables["PYTEST_XDIST_WORKER"] = worker["workerid"]
    return variables
