"""The `finalizer` lever: finalized garbage is used."""

import gc

from .common import Job, provocations
from .use_object import use


# An exported script takes what follows.
@provocations.append
def use_finalized_garbage(run: Job) -> None:
    """Under DEBUG_SAVEALL a collection runs finalizers and keeps the garbage, as leak hunts have it do."""
    gc.set_debug(gc.DEBUG_SAVEALL)
    run()
    gc.collect()
    gc.set_debug(0)
    for instance in gc.garbage:
        if hasattr(type(instance), "__del__"):
            use(instance)
    del gc.garbage[:]
