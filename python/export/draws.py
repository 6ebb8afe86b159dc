"""Stands in for the `jostle` package, with the values that the case drew."""

import sys
import types

from .common import Job, provocations
from .settings import DRAWN, PACKAGE_SOURCE

# An exported script takes what follows.
package = sys.modules["jostle"] = types.ModuleType("jostle")
exec(PACKAGE_SOURCE, vars(package))


@provocations.append
def draw_as_in_the_case(run: Job) -> None:
    drawn = iter(DRAWN)
    vars(package)["_draw"] = lambda: next(drawn, 0)
    run()
