"""What every other part builds on."""

import random
from typing import Callable

# An exported script takes what follows.
Job = Callable[[], object]
provocations: "list[Callable[[Job], None]]" = []  # Each runs one round of the workload in its own way.
at_window: "list[Job]" = []  # What a thread does as it comes to one of WINDOW_LINES.


def spread(low: float, high: float) -> float:
    """A random number, as likely in each power of two as in any other."""
    return float(low * (high / low) ** random.random())
