"""Loads a sanitizer's runtime, without which an extension that was built with one cannot be imported."""

import os
import shutil
import subprocess

from .settings import ENVIRONMENT, SANITIZER

# An exported script takes what follows.
compilers = filter(shutil.which, ["clang-%d" % version for version in range(30, 14, -1)] + ["clang"])
for compiler in compilers if "LD_PRELOAD" not in os.environ else ():
    for runtime in (
        "libclang_rt.%s.so" % SANITIZER,
        "libclang_rt.%s-%s.so" % (SANITIZER, os.uname().machine),
    ):
        answer = subprocess.check_output([compiler, "-print-file-name=" + runtime]).decode().strip()
        if os.path.isabs(answer):
            ENVIRONMENT.setdefault("LD_PRELOAD", answer)
