"""Calls FILE:FUNCTION over and over without Jostle. Arguments: that target, and the most calls."""

import importlib
import sys
import time
from pathlib import Path

MOST_CPU_SECONDS, ROUNDS_ON_EACH_THREAD = 1, 300

path, _, name = sys.argv[1].rpartition(":")
sys.path[0] = str(Path(path).parent)
function = getattr(importlib.import_module(Path(path).stem), name)
calls = int(sys.argv[2])
if calls > 1 and "together" in sys.modules:
    vars(sys.modules["together"])["ROUNDS"] = ROUNDS_ON_EACH_THREAD
for _call in range(calls):
    function()
    if time.process_time() > MOST_CPU_SECONDS:
        break
