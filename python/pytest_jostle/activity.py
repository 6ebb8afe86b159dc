"""Tells whether a test used threads, and which third-party native libraries it ran.

A profiler would miss type slots, Cython functions and native threads, and would change what the test sees. So
the kernel's own counts are used, which are the same on every version of Python.
"""

import ctypes
import mmap
import os
import re
import sys
import sysconfig
import threading
import time
from typing import Any, List, NamedTuple, Optional, Set, Tuple

CODE_MAPPING = re.compile(rb"^([0-9a-f]+)-([0-9a-f]+) r-xp [^/\n]*(/.*)", re.MULTILINE)
# /proc/PID/pagemap has 8 bytes for each page. These are bits of the last.
ENTRY_SIZE, IS_PRESENT, IS_SWAPPED, IS_FROM_FILE = 8, 0x80, 0x40, 0x20


class ThreadWatch:
    """Another thread has run if the process has used more processor time than this thread."""

    def __init__(self) -> None:
        self.clock = time.clock_gettime  # A test may replace the module's.
        first, second = (self.clock(time.CLOCK_THREAD_CPUTIME_ID) for _ in range(2))
        self.is_blind = first == second  # Some sandboxes count in whole ticks.
        self.begin()

    def time_of_others(self) -> Tuple[float, float]:
        """The least and the most that it can be, since the two clocks cannot be read at once."""
        before = self.clock(time.CLOCK_THREAD_CPUTIME_ID)
        total = self.clock(time.CLOCK_PROCESS_CPUTIME_ID)
        return total - self.clock(time.CLOCK_THREAD_CPUTIME_ID), total - before

    def begin(self) -> None:
        self.least, self.most = self.time_of_others()

    def saw_threads(self) -> bool:
        least, most = self.time_of_others()
        return least > self.most or most < self.least or self.is_blind or threading.active_count() > 1


class Code(NamedTuple):
    path: str
    start: int
    end: int


class LoadedObject(ctypes.Structure):
    """The start of libc's dl_phdr_info."""

    _fields_ = (("unused", ctypes.c_void_p * 4), ("loads", ctypes.c_uint64), ("unloads", ctypes.c_uint64))


def mapped_code() -> List[Code]:
    with open("/proc/self/maps", "rb") as file:
        rows = CODE_MAPPING.findall(file.read())
    return [Code(os.fsdecode(path), int(start, 16), int(end, 16)) for start, end, path in rows]


def is_third_party(path: str) -> bool:
    """As `jostle run --focus third-party` judges it."""
    is_extension = ".cpython-" in path or ".abi3." in path
    return "-packages/" in path or (is_extension and "/lib-dynload/" not in path)


def loaded_extensions() -> Set[str]:
    modules = [module for module in list(sys.modules.values()) if type(module) is type(sys)]
    paths = (vars(module).get("__file__") for module in modules)
    return {os.path.realpath(path) for path in paths if isinstance(path, str) and path.endswith(".so")}


class LibraryWatch:
    """Drops the libraries' code pages before a test, as the kernel may. Those that come back have run."""

    def __init__(self, project: str) -> None:
        self.libc = ctypes.PyDLL(None)  # It keeps the GIL, which a thread that loads a library may hold.
        self.libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
        self.on_object = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(LoadedObject))(self.count_changes)
        self.project = os.path.join(os.path.realpath(project), "")
        self.interpreter = {code.path for code in mapped_code() if "/libpython" in code.path}
        self.interpreter.add(os.path.realpath("/proc/self/exe"))
        folders = (sysconfig.get_path("stdlib"), os.path.join(sys.base_prefix, "lib"), "/lib", "/usr/lib")
        self.standard = tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)
        self.changes = self.changes_seen = 0
        self.libraries: List[Code] = []

    def count_changes(self, first: Any) -> int:
        self.changes = first.contents.loads + first.contents.unloads
        return 1  # Every object has the same counts.

    def refresh(self) -> None:
        """Finds what is installed, the project's own libraries, and modules with a bare .so ending."""
        self.libc.dl_iterate_phdr(self.on_object, None)
        if self.changes == self.changes_seen:
            return
        self.changes_seen, extensions = self.changes, loaded_extensions()
        self.libraries = [
            code
            for code in mapped_code()
            if code.path not in self.interpreter
            and "/lib/jostle/" not in code.path
            and (
                is_third_party(code.path)
                or (
                    (code.path.startswith(self.project) or code.path in extensions)
                    and not code.path.startswith(self.standard)
                )
            )
        ]

    def loaded(self) -> List[str]:
        self.refresh()
        return [code.path for code in self.libraries]

    def page_states(self) -> List[Tuple[Code, Optional[Set[int]]]]:
        """For each library, the states that its pages are in, or None where the system does not say."""
        self.refresh()
        if not self.libraries:
            return []
        try:
            pagemap = os.open("/proc/self/pagemap", os.O_RDONLY)
        except OSError:
            return [(code, None) for code in self.libraries]
        states: List[Tuple[Code, Optional[Set[int]]]] = []
        for code in self.libraries:
            first, end = (address // mmap.PAGESIZE * ENTRY_SIZE for address in (code.start, code.end))
            states.append((code, set(os.pread(pagemap, end - first, first)[ENTRY_SIZE - 1 :: ENTRY_SIZE])))
        os.close(pagemap)
        return states

    def begin(self) -> None:
        for code, states in self.page_states():
            in_use = [state for state in states or () if state & (IS_PRESENT | IS_SWAPPED)]
            if in_use and all(state & IS_FROM_FILE for state in in_use):  # A patched page would be lost.
                self.libc.madvise(code.start, code.end - code.start, mmap.MADV_DONTNEED)

    def libraries_run(self) -> List[str]:
        return sorted(
            {
                code.path
                for code, states in self.page_states()
                if not states or any(state & IS_PRESENT for state in states)
            }
        )
