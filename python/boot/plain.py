"""Calls a target's function in an interpreter that Jostle has not touched, as a control.

The arguments are the source of loading.py, and then those of its load().
"""

import sys


class NoRuntime:
    """Stands in for `_jostle` while the loader runs."""

    def __getattr__(self, name: str) -> object:
        return lambda *arguments: b""


def main() -> None:
    loading: dict = {"__name__": "loading"}  # type: ignore[type-arg]
    sys.modules["_jostle"] = NoRuntime()  # type: ignore[assignment]
    exec(sys.argv[1], loading)
    del sys.modules["_jostle"]
    loading["load"](int(sys.argv[2]), *sys.argv[3:])()


main()
