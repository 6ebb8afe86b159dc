"""The file that a driver loads. Importing it collects tests, and each forked run calls run().

Its first argument is JSON that names one test, and which saved cases hold: see Searcher.driver_argument. Any
further arguments are files whose tests are all collected, so that the supervisor can select one for each run.
"""

import gc
import json
import sys

# From 2 on, collected tests are frozen, caches are reset before a body, and arguments may mark the rootdir.
FORMAT = 2
ADDRESS_KEYS = ("function", "name", "index")

if "_jostle" in sys.modules:
    import _jostle

    del sys.path[0], sys.path[-1]  # Jostle added them to load this file. The tests must not see them.
    description, files = json.loads(sys.argv[1]), sys.argv[2:]
    if description["format"] > FORMAT:
        _jostle.give_up(b"this case is from a newer version of Jostle's pytest plugin; upgrade Jostle")

    from .addresses import Address
    from .session import DriverSession

    if hasattr(gc, "freeze"):  # Injected collections then spend no time on pytest's own modules.
        gc.freeze()
    session = DriverSession(description, Address(*(description["test"][key] for key in ADDRESS_KEYS)), files)


def run() -> None:
    session.run()
