"""The file that `jostle run` loads. Importing it collects one test, and each forked run calls run().

Its one argument is JSON, which saved cases hold: see Campaign.target_arguments.
"""

import gc
import json
import sys

FORMAT = 2

if "_jostle" in sys.modules:
    import _jostle

    del sys.path[0], sys.path[-1]  # Jostle added them to load this file. The tests must not see them.
    description = json.loads(sys.argv[1])
    if description["format"] > FORMAT:
        _jostle.give_up(b"this case is from a newer version of Jostle's pytest plugin; upgrade Jostle")

    from .session import TestSession

    if hasattr(gc, "freeze"):  # Injected collections then spend no time on pytest's own modules.
        gc.freeze()
    session = TestSession(description)


def run() -> None:
    session.run()
