"""What the scout and the drivers share: each repeats the user's pytest session, and reports nothing."""

import json
import os
import shlex
import sys
from typing import Any, Dict, Iterator, List, Optional, Tuple

import pytest

Json = Dict[str, Any]

# Not part of a case, since a replay has no xdist worker.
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
    """Late enough to win over the user's."""
    end = args.index("--") if "--" in args else len(args)
    return [*args[:end], *options, *args[end:]]


def describe_session(config: pytest.Config) -> Json:
    """Paths are relative to the rootdir, so that a case can move with its project."""
    invocation = config.invocation_params
    args = [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *map(str, invocation.args)]
    for plugin in invocation.plugins or ():
        if isinstance(plugin, str):
            args = with_options(args, "-p", plugin)
    if hasattr(config.option, "no_cov"):
        args = with_options(args, "--no-cov")
    return {
        "args": args,
        "folder": os.path.relpath(invocation.dir, config.rootpath),
        "imports_from_folder": str(invocation.dir) in sys.path or "" in sys.path,
    }


def enter_session(description: Json) -> None:
    """Starts in the rootdir."""
    os.environ.pop("PYTEST_ADDOPTS", None)
    os.chdir(description["folder"])
    if description["imports_from_folder"]:
        sys.path.insert(0, os.getcwd())


def override_options(config: Any) -> None:
    for name, value in OVERRIDES.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    worker = os.environ.pop(WORKER_VARIABLE, None)
    if worker:
        config.workerinput, config.workeroutput = json.loads(worker), {}


def worker_environment(config: pytest.Config, is_driver: bool) -> Dict[str, str]:
    """Suites name their ports and databases after the xdist worker. A driver must not take its scout's."""
    worker = dict(getattr(config, "workerinput", {}))
    if not worker:
        return {}
    number = worker["workerid"][len("gw") :]
    if is_driver and number.isdigit():
        worker["workerid"] = f"gw{int(number) + worker['workercount']}"
    return {WORKER_VARIABLE: json.dumps(worker, default=str), "PYTEST_XDIST_WORKER": worker["workerid"]}


class Directory:
    """A plugin that gives tests addresses which hold from one process to the next.

    Node IDs do not: they depend on the command line, and a parameter's ID may be random.
    """

    def __init__(self) -> None:
        self.addresses: Dict[pytest.Item, Json] = {}
        self.functions: Dict[Tuple[str, ...], List[pytest.Item]] = {}
        self.names: Dict[Tuple[str, ...], pytest.Item] = {}

    @staticmethod
    def names_in_file(item: pytest.Item) -> Iterator[str]:
        for node in item.listchain()[:-1]:
            if node.parent and node.parent.getparent(pytest.File) and node.path == node.parent.path:  # type: ignore[type-abstract]
                yield node.name
        yield getattr(item, "originalname", item.name)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        function = (os.path.relpath(item.path, item.config.rootpath), *self.names_in_file(item))
        siblings = self.functions.setdefault(function, [])
        self.addresses[item] = {"function": function, "name": item.name, "index": len(siblings)}
        self.names[(*function, item.name)] = item
        siblings.append(item)

    def address_of(self, item: pytest.Item) -> Json:
        if item not in self.addresses:  # A plugin added it after collection.
            self.pytest_itemcollected(item)
        return self.addresses[item]

    def find(self, address: Json) -> Optional[pytest.Item]:
        siblings = self.functions.get(tuple(address["function"]), [])
        by_index = siblings[address["index"]] if address["index"] < len(siblings) else None
        return self.names.get((*address["function"], address["name"]), by_index)
