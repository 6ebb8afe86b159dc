"""The file that a driver loads. Importing it collects tests, and each forked run calls run().

Its first argument is JSON that names one test, and which saved cases hold: see Searcher.driver_argument. Any
further arguments are files whose tests are all collected, so that the supervisor can select one for each run.
"""

import gc
import json
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .session import DriverSession

# From 2 on, collected tests are frozen, caches are reset before a body, and arguments may mark the rootdir.
FORMAT = 2
ADDRESS_KEYS = ("function", "name", "index")


def load() -> "DriverSession":
    del sys.path[0], sys.path[-1]  # Jostle added them to load this file. The tests must not see them.
    description, files = json.loads(sys.argv[1]), sys.argv[2:]

    from .addresses import Address
    from .session import DriverSession, give_up

    if description["format"] > FORMAT:
        give_up("this case is from a newer version of Jostle's pytest plugin; upgrade Jostle")
    if hasattr(gc, "freeze"):  # Injected collections then spend no time on pytest's own modules.
        gc.freeze()
    return DriverSession(description, Address(*(description["test"][key] for key in ADDRESS_KEYS)), files)


# Outside a driver, this file is imported for its constants, or to run the test as a control.
session = load() if "_jostle" in sys.modules else None


def run() -> None:
    (session or load()).run()
