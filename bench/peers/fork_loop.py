"""Prints the runs a second of a bare fork-call-exit loop. Usage: python fork_loop.py WORKLOAD.py RUNS"""

import os
import sys
import time
from typing import Any

namespace: "dict[str, Any]" = {"__name__": "workload"}
with open(sys.argv[1]) as source:
    exec(compile(source.read(), sys.argv[1], "exec"), namespace)
began = time.monotonic()
for _ in range(int(sys.argv[2])):
    child = os.fork()
    if child == 0:
        namespace["scenario"]()
        os._exit(0)
    os.waitpid(child, 0)
print(int(sys.argv[2]) / (time.monotonic() - began))
