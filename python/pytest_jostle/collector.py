"""Keeps the interpreter's collector and caches from slowing a driver's runs, or making them differ."""

import gc
import sys
import sysconfig
from typing import Dict, List

from .runtime import runtime


class WrittenInPython:
    pass


def is_third_party_native(kind: type) -> bool:
    package = sys.modules.get(str(kind.__module__).partition(".")[0])
    path = getattr(package, "__file__", None) or ""
    is_standard = not path or (path.startswith(sysconfig.get_path("stdlib")) and "-packages/" not in path)
    return not is_standard and bool(runtime.has_native_slots(kind, WrittenInPython))


def native_objects() -> List[object]:
    objects = gc.get_objects()
    kinds = {id(type(each)): type(each) for each in objects}  # A metaclass may refuse to be hashed.
    is_native: Dict[int, bool] = {
        key: any(map(is_third_party_native, kind.__mro__)) for key, kind in kinds.items()
    }
    return [each for each in objects if is_native[id(type(each))]]


def freeze_collected_tests() -> None:
    """Hides a suite's many objects from later collections, but for those whose traversal is under test."""
    if not hasattr(gc, "freeze"):
        return
    gc.collect()
    kept = native_objects()
    if kept and sysconfig.get_config_var("Py_GIL_DISABLED"):  # There a frozen object cannot be thawed alone.
        return
    gc.freeze()
    if kept:
        import ctypes

        for each in map(ctypes.py_object, kept):
            ctypes.pythonapi.PyObject_GC_UnTrack(each)
            ctypes.pythonapi.PyObject_GC_Track(each)


def reset_caches() -> None:
    """A tape counts allocations and frees, and these caches add some that depend on addresses and history."""
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
    if gc.isenabled():
        gc.collect()  # It empties the free lists.
