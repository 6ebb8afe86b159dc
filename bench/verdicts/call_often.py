"""Calls FILE:FUNCTION over and over without Jostle. Arguments: that target, and the most calls."""

import importlib
import sys
import time
from pathlib import Path

MOST_CPU_SECONDS = 0.5

path, _, name = sys.argv[1].rpartition(":")
sys.path[0] = str(Path(path).parent)
function = getattr(importlib.import_module(Path(path).stem), name)
for _call in range(int(sys.argv[2])):
    function()
    if time.process_time() > MOST_CPU_SECONDS:
        break
