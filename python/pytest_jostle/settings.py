"""How a test is to be explored: the command line's settings, then its markers'."""

import math
from typing import Any, Callable, Dict, NamedTuple, Optional, Tuple

import pytest

DEFAULT_SECONDS = 5.0
MOST_THREADS = 64


class Settings(NamedTuple):
    time: Optional[float] = None
    runs: Optional[int] = None
    faults: Tuple[str, ...] = ()  # the command's default
    focus: Tuple[str, ...] = ()
    sanitizer: str = "none"
    threads: int = 1

    def seconds(self) -> Optional[float]:
        """The longest search for one test."""
        return self.time or (None if self.runs else DEFAULT_SECONDS)


def is_names(value: Any) -> bool:
    return isinstance(value, tuple) and bool(value) and all(isinstance(name, str) and name for name in value)


# Which levers and sanitizers exist is for the jostle command to say.
RULES: Dict[str, Tuple[str, Callable[[Any], bool]]] = {
    "time": (
        "a number of seconds above 0",
        lambda value: type(value) in (int, float) and 0 < value < math.inf,
    ),
    "runs": ("a whole number above 0", lambda value: type(value) is int and value > 0),
    "faults": ("names of levers", is_names),
    "focus": ("names of modules or libraries", is_names),
    "sanitizer": ("the name of a sanitizer", lambda value: isinstance(value, str)),
    "threads": (
        f"a whole number from 1 to {MOST_THREADS}",
        lambda value: type(value) is int and 1 <= value <= MOST_THREADS,
    ),
}


def changed(settings: Settings, changes: Dict[str, Any], source: str) -> Settings:
    """`source` comes before a setting's name in an error."""
    for name, given in changes.items():
        if name not in RULES:
            raise pytest.UsageError(f"{source}{name} is unknown; choose from {', '.join(RULES)}")
        value = given
        if name in ("faults", "focus") and isinstance(given, (str, list)):
            value = tuple(given.replace(",", " ").split() if isinstance(given, str) else given)
        wanted, is_valid = RULES[name]
        if not is_valid(value):
            raise pytest.UsageError(f"{source}{name} takes {wanted}, not {given!r}")
        settings = settings._replace(**{name: value})
    return settings


def from_options(config: pytest.Config, defaults: Settings) -> Settings:
    total = config.option.jostle_total_time
    if total is not None and not 0 < total < math.inf:
        raise pytest.UsageError(f"--jostle-total-time takes a number of seconds above 0, not {total}")
    if config.option.jostle_jobs < 1:
        raise pytest.UsageError("--jostle-jobs takes a whole number above 0")
    if (config.option.jostle_seed or 0) < 0:
        raise pytest.UsageError("--jostle-seed takes a whole number from 0 up")
    given = {name: getattr(config.option, "jostle_" + name) for name in RULES}
    return changed(defaults, {name: value for name, value in given.items() if value is not None}, "--jostle-")


def for_item(item: pytest.Item, settings: Settings) -> Settings:
    """The closest marker wins."""
    source = f"{item.nodeid}: the jostle marker's "
    for marker in reversed(list(item.iter_markers("jostle"))):
        if marker.args:
            raise pytest.UsageError(source + "settings need names, as in jostle(time=30)")
        settings = changed(settings, dict(marker.kwargs), source)
    return settings
