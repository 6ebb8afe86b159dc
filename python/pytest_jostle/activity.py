"""Tells whether a test used threads, and which third-party native libraries it ran.

A profiler would miss type slots and Cython functions, and would change what the test sees. So the libraries'
code pages are dropped before each test, as the kernel may do at any time, and those that come back have run.
"""

import ctypes
import mmap
import os
import re
import sys
import sysconfig
import threading
from typing import Any, List, NamedTuple, Set, Tuple

CODE_MAPPING = re.compile(
    rb"^([0-9a-f]+)-([0-9a-f]+) r-xp [^/\n]*(/.*)\n"
    rb"(?:[A-Z].*\n)*?Rss: +(\d+).*\n(?:[A-Z].*\n)*?Anonymous: +(\d+)",
    re.MULTILINE,
)
THREAD_EVENTS = ("_thread.start_new_thread", "_thread.start_joinable_thread")


class Code(NamedTuple):
    path: str
    start: int
    end: int
    is_resident: bool
    is_patched: bool


def mapped_code() -> List[Code]:
    with open("/proc/self/smaps", "rb") as file:
        rows = CODE_MAPPING.findall(file.read())
    return [
        Code(os.fsdecode(path), int(start, 16), int(end, 16), int(resident) > 0, int(private) > 0)
        for start, end, path, resident, private in rows
    ]


def is_third_party(path: str) -> bool:
    """As `jostle run --focus third-party` judges it."""
    is_extension = ".cpython-" in path or ".abi3." in path
    return "-packages/" in path or (is_extension and "/lib-dynload/" not in path)


class Activity:
    def __init__(self, project: str) -> None:
        self.madvise = ctypes.CDLL(None).madvise
        self.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
        self.project = os.path.join(os.path.realpath(project), "")
        self.own = {code.path for code in mapped_code() if "/libpython" in code.path}
        self.own.add(os.path.realpath(sys.executable))
        self.standard = tuple(
            os.path.join(os.path.realpath(folder), "")
            for folder in (
                sysconfig.get_path("stdlib"),
                os.path.join(sys.base_prefix, "lib"),
                "/lib",
                "/usr/lib",
            )
        )
        self.module_count = 0
        self.extensions: Set[str] = set()
        self.libraries = self.find_libraries(mapped_code())
        self.has_threads = False
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(self.on_audit)

    def on_audit(self, event: str, arguments: Any) -> None:
        if event in THREAD_EVENTS:
            self.has_threads = True

    def find_libraries(self, mapped: List[Code]) -> List[Code]:
        """Besides what is installed: the project's own libraries, and modules with a bare .so ending."""
        if len(sys.modules) != self.module_count:
            self.module_count = len(sys.modules)
            for module in list(sys.modules.values()):
                path = vars(module).get("__file__") if type(module) is type(sys) else None
                if isinstance(path, str) and path.endswith(".so"):
                    self.extensions.add(os.path.realpath(path))
        return [
            code
            for code in mapped
            if is_third_party(code.path)
            or (
                (code.path.startswith(self.project) or code.path in self.extensions)
                and not code.path.startswith(self.standard)
                and code.path not in self.own
            )
        ]

    def begin(self) -> None:
        self.has_threads = threading.active_count() > 1 or not hasattr(sys, "addaudithook")
        # Read afresh: a library may have been unloaded, and its addresses used for data.
        for code in self.find_libraries(mapped_code()) if any(c.is_resident for c in self.libraries) else ():
            if code.is_resident and not code.is_patched:
                self.madvise(code.start, code.end - code.start, mmap.MADV_DONTNEED)

    def end(self) -> Tuple[bool, List[str]]:
        mapped = mapped_code()
        self.libraries = self.find_libraries(mapped)
        is_blind = not any(code.is_resident for code in mapped)  # Some sandboxes count no pages.
        return self.has_threads, sorted(
            {code.path for code in self.libraries if code.is_resident or is_blind}
        )
