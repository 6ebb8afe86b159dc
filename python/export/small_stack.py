"""The `stack` lever."""

import ctypes
import threading

from .common import Job, provocations
from .settings import STACK_SIZE


# An exported script takes what follows.
@provocations.append
def run_on_small_stacks(run: Job) -> None:
    """Every new thread gets one, native threads too. musl's default is 128 KiB, and macOS's 512 KiB."""
    pthread, attributes = ctypes.CDLL("libpthread.so.0"), ctypes.create_string_buffer(128)
    pthread.pthread_attr_init(attributes)
    pthread.pthread_attr_setstacksize(attributes, ctypes.c_size_t(STACK_SIZE))
    pthread.pthread_setattr_default_np(attributes)
    threading.stack_size(STACK_SIZE)
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
