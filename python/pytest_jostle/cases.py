"""A test's saved cases. They replay in this session's checkout, interpreter and environment."""

import json
import re
import sys
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Optional

from . import target
from .addresses import Address
from .command import Command
from .invocation import environment

# A case keeps its own hash seed, as it does its random bytes. Search paths differ between any two checkouts.
PINNED_VARIABLES = ("PYTHONHASHSEED",)
SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH", "PYTHONHOME")


class Replay(NamedTuple):
    case: str
    signature: Optional[str] = None  # if it still fails
    identity: Optional[str] = None
    staleness: Optional[str] = None  # why a pass, or no result, says nothing of the bug


def folder_of(command: Command, address: Address) -> Path:
    """Its name is readable, and safe whatever a parameter's ID holds."""
    name = "::".join([*address.function[:-1], address.name])
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", name)[-100:].strip(".-")
    return command.out / f"{readable}-{address.digest()[:8]}"


def saved_cases(folder: Path) -> List[Path]:
    return sorted(path.parent for path in folder.glob("[!.]*/case.json"))


def saved_variables(case: Path) -> Dict[str, str]:
    try:
        settings = json.loads((case / "case.json").read_bytes())["target"]["env"]
        return dict(setting.split("=", 1) for setting in settings)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}  # `jostle replay` says what is wrong with the file.


def replay(command: Command, case: Path) -> Replay:
    here = environment(command.config, is_driver=True)
    saved = {name: value for name, value in saved_variables(case).items() if name not in PINNED_VARIABLES}
    words = ["--python", sys.executable, "--target", target.__file__, "--cwd", command.config.rootpath]
    for name in saved:  # Python and the loader take an empty variable as not set.
        words += ["--env", f"{name}={here.get(name, '')}"]
    done = command.run("replay", case, "--json", *words)
    result = json.loads(done.stdout or "{}")
    if result.get("replays", {}).get("failed"):
        return Replay(str(case), result["signature"], result.get("identity"))
    changed = [
        f"{name}={value}"
        for name, value in saved.items()
        if name not in SEARCH_PATHS and here.get(name) != value
    ]
    if changed:
        staleness = f"it was found with {' '.join(changed)}, which this session does not have"
    elif not result:
        staleness = (done.stderr.partition("jostle: ")[2] or done.stderr).strip()
    elif result.get("other_signature"):
        staleness = f"it now fails in another way: {result['other_signature']}"
    elif result.get("stale", result["left_tape"]):
        staleness = result.get("stale_reason") or "the test no longer reaches the places of its choices"
    else:
        return Replay(str(case))
    return Replay(str(case), staleness=staleness)


def replay_all(command: Command, address: Address) -> Iterator[Replay]:
    return (replay(command, case) for case in saved_cases(folder_of(command, address)))
