"""Which of a test's fixtures a driver sets up once, before it forks the runs."""

import inspect
from typing import Any, Hashable, List

import pytest


def is_plain_function(function: Any) -> bool:
    kinds = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    return not any(is_kind(each) for is_kind in kinds for each in (function, inspect.unwrap(function)))


def shared_fixtures(item: Any) -> List[Any]:
    """The leading wide-scoped fixtures that have no teardown, which a driver would never get to run."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})

    def can_share(name: str) -> bool:
        if name == "pytestconfig" or name not in definitions:  # `request` has none, and can add finalizers.
            return name == "pytestconfig"
        fixture = definitions[name][-1]
        return (
            fixture.scope in ("session", "package", "module")
            and is_plain_function(fixture.func)
            and name not in fixture.argnames
            and all(map(can_share, fixture.argnames))
        )

    shared = []
    for name in getattr(item, "fixturenames", ()):
        if not can_share(name):
            break
        shared.append(definitions[name][-1])
    return shared


def owner_of(fixtures: List[Any], item: pytest.Item) -> Any:
    """The session or the module: the tests under it can all use the same values of these fixtures."""
    if all(fixture.scope == "session" for fixture in fixtures):
        return item.session
    return item.getparent(pytest.Module)


def sharing_key(item: pytest.Item) -> Hashable:
    """Equal for tests that can run in one driver."""
    fixtures = shared_fixtures(item)
    return (owner_of(fixtures, item), *fixtures)


def set_up_shared(item: Any) -> None:
    fixtures = shared_fixtures(item)
    if fixtures:
        item.session._setupstate.setup(owner_of(fixtures, item))
    for fixture in fixtures:
        item._request.getfixturevalue(fixture.argname)
