"""Exits while a daemon thread polls. Before CPython 3.10.8, its last request for the GIL could outlive it."""

import sys
import threading
import time


class Log:
    def __del__(self, sleep=time.sleep):
        sleep(0.001)


def poll():
    while True:
        time.sleep(0.001)


sys.log = Log()  # The daemon keeps this module's globals alive.
threading.Thread(target=poll, daemon=True).start()
time.sleep(0.001)
