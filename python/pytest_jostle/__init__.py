"""`pytest --jostle`. Every pytest run loads this file, so it imports nothing until it is asked to act.

The user's pytest process runs no test. A fork of it runs each once for its ordinary outcome, and
`jostle run` then explores it in drivers that load target.py.

PYTEST_DONT_REWRITE
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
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
    add("--jostle-time", type=float, metavar="SECONDS", help="the longest search for one test (default: 5)")
    add("--jostle-runs", type=int, metavar="N", help="the most runs for one test")
    add("--jostle-faults", metavar="LIST", help="the levers, as for `jostle run --faults` (default: all)")
    add(
        "--jostle-focus",
        action="append",
        metavar="MODULE",
        help="keep faults to this library; may be repeated (default: all outside the standard library)",
    )
    add("--jostle-sanitizer", metavar="NAME", help="none, address or thread")
    add(
        "--jostle-threads", type=int, metavar="N", help="run single-threaded test bodies on N threads at once"
    )
    add("--jostle-seed", type=int, metavar="N", help="the seed of every search (default: random)")
    add("--jostle-jobs", type=int, default=1, metavar="N", help="runs of one test at a time (default: 1)")
    add(
        "--jostle-out", metavar="DIR", help="where cases are kept (default: jostle-out/pytest in the rootdir)"
    )


def pytest_configure(config: "pytest.Config") -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    if config.option.jostle or config.option.jostle_marked:
        from .explorer import register

        register(config)
