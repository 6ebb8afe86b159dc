"""Builds data/slab, which stands for a user's own extension."""

import subprocess
import sysconfig
from pathlib import Path

SLAB = Path(__file__).parent / "data" / "slab"


def build_slab(folder, *flags, compiler="clang"):
    include = sysconfig.get_path("include")
    command = [compiler, "-shared", "-fPIC", "-O2", "-g", "-I", include, SLAB / "slab.c", *flags]
    subprocess.run([*command, "-o", folder / "slab.so"], check=True)
