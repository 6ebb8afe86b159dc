"""`pytest --jostle`. Every pytest run loads this file, so it imports nothing until it is asked to act.

The user's pytest process runs no test. A fork of it runs each once for its ordinary outcome, and
`jostle suite` then explores them in a driver that loads target.py.

PYTEST_DONT_REWRITE
"""

import importlib
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse
    from types import ModuleType

    import pytest

MARKERS = (
    "jostle(time, runs, faults, focus, sanitizer, threads): always explore this test, with these settings",
    "no_jostle(reason): never explore this test",
)


def pytest_addoption(parser: "pytest.Parser") -> None:
    add = parser.getgroup("jostle", "exploring schedules and faults with Jostle").addoption
    add(
        "--jostle", action="store_true", help="explore each test that uses threads or third-party native code"
    )
    add("--jostle-marked", action="store_true", help="explore only the tests that are marked `jostle`")
    add(
        "--jostle-total-time",
        type=float,
        metavar="SECONDS",
        help="the time that all searches share (default: 60, or 0.3 a test if that is more)",
    )
    add("--jostle-time", type=float, metavar="SECONDS", help="the longest search for one test (default: 5)")
    add("--jostle-runs", type=int, metavar="N", help="the most runs for one test")
    add("--jostle-faults", metavar="LIST", help="the levers, as for `jostle run --faults`")
    add(
        "--jostle-focus",
        action="append",
        metavar="MODULE",
        help="keep faults to this library; may be repeated (default: all outside the standard library)",
    )
    add("--jostle-sanitizer", metavar="NAME", help="address or thread: pytest restarts with it loaded")
    add("--jostle-strict", action="store_true", help="fail a test that was not tested, or has a stale case")
    add(
        "--jostle-config", metavar="FILE", help="where suppressions are (default: jostle.yaml in the rootdir)"
    )
    add(
        "--jostle-threads", type=int, metavar="N", help="run single-threaded test bodies on N threads at once"
    )
    add("--jostle-seed", type=int, metavar="N", help="the seed of every search (default: random)")
    add("--jostle-jobs", type=int, default=1, metavar="N", help="runs of one test at a time (default: 1)")
    add(
        "--jostle-out", metavar="DIR", help="where cases are kept (default: jostle-out/pytest in the rootdir)"
    )


def import_own(name: str) -> "ModuleType":
    """pytest would rewrite the assertions of a plugin's modules, which is slow where it cannot cache them."""
    finders = sys.meta_path[:]
    sys.meta_path[:] = [finder for finder in finders if type(finder).__name__ != "AssertionRewritingHook"]
    try:
        return importlib.import_module(f"{__name__}.{name}")
    finally:
        sys.meta_path[:] = finders


def load_sanitizer(config: "pytest.Config", options: "argparse.Namespace") -> None:
    is_asked = options.jostle or options.jostle_marked
    if is_asked and options.jostle_sanitizer not in (None, "none") and "_jostle" not in sys.modules:
        sanitizer = import_own("sanitizer")
        if sanitizer.in_this_process() == "none":
            sanitizer.restart_with(options.jostle_sanitizer, config)


def pytest_load_initial_conftests(early_config: "pytest.Config") -> None:
    """A conftest may import the extension, so the sanitizer has to be there first."""
    load_sanitizer(early_config, early_config.known_args_namespace)


def pytest_configure(config: "pytest.Config") -> None:
    load_sanitizer(config, config.option)  # in case a conftest loaded this plugin
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    if config.option.jostle or config.option.jostle_marked:
        import_own("plugin").register(config)
