"""The `finalizer` lever: the collection runs on another thread."""

import gc
import threading

from .common import Job, provocations


# An exported script takes what follows.
@provocations.append
def collect_on_another_thread(run: Job) -> None:
    run()
    collector = threading.Thread(target=gc.collect)
    collector.start()
    collector.join()
