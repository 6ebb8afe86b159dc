"""The `shutdown` lever."""

import sys
import time
from typing import Any

from .common import Job, provocations, spread


# An exported script takes what follows.
class SlowToFree:
    def __init__(self) -> None:
        self.sleep, self.seconds = time.sleep, spread(0.0005, 2)

    def __del__(self) -> None:
        self.sleep(self.seconds)


@provocations.append
def linger_in_shutdown(run: Job) -> None:
    """The interpreter empties sys.modules after it has barred other threads, so they wake during that."""
    lingerer: Any = SlowToFree()
    sys.modules["slow_to_free"] = lingerer
    del lingerer
    run()
