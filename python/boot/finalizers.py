"""The `finalizer` lever: what other code in the process could do around a collection."""

import _thread

import _jostle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REVIVE, WALK, OTHER_THREAD = 0, 1, 2
MOST_OBJECTS = 300

gc: "Any" = None
saved: "list[int]" = []


class Plain:
    pass


def use(instance: object) -> None:
    """An exception from here is correct behaviour."""
    _jostle.excuse("finalizer")
    _jostle.count_finalized(1)
    try:
        repr(instance)
    except Exception:
        pass
    for base in type(instance).__mro__[:-1]:
        for name, member in list(vars(base).items()):
            if hasattr(type(member), "__set__") and not name.startswith("__"):
                try:
                    getattr(instance, name)
                except Exception:
                    pass


def is_native(kind: type) -> bool:
    """Whether an extension module defines the type or one of its bases."""
    return any(
        base.__module__ != "builtins" and _jostle.has_native_slots(base, Plain) for base in kind.__mro__
    )


def revive(starting: int) -> None:
    """As under gc.DEBUG_SAVEALL: finalizers run, nothing is cleared, and the garbage is looked at."""
    if starting:
        saved[:] = gc.get_debug(), len(gc.garbage)
        gc.set_debug(saved[0] | gc.DEBUG_SAVEALL)
        return
    gc.set_debug(saved[0])
    finalized = [instance for instance in gc.garbage[saved[1] :] if hasattr(type(instance), "__del__")]
    if not saved[0] & gc.DEBUG_SAVEALL:
        del gc.garbage[saved[1] :]
    for instance in finalized[:MOST_OBJECTS]:
        use(instance)


def walk() -> None:
    """As a memory profiler does from a finalizer, while the newest objects may be half built."""
    try:
        objects = gc.get_objects(0)
    except TypeError:  # before 3.8
        objects = gc.get_objects()[: gc.get_count()[0]]
    native: dict[type, bool] = {}
    for instance in objects[::-1][: 10 * MOST_OBJECTS]:
        kind = type(instance)
        if kind not in native:
            native[kind] = is_native(kind)
        if native[kind]:
            gc.get_referents(instance)
            use(instance)


def act(action: int, starting: int) -> None:
    if action == REVIVE:
        revive(starting)
    elif action == WALK and starting:
        walk()


def collect_and_release(lock: "_thread.LockType") -> None:
    try:
        gc.collect()
    finally:
        lock.release()


def collect(action: int) -> None:
    """The collection after the target has returned."""
    if action % 3 == OTHER_THREAD:
        lock = _thread.allocate_lock()
        lock.acquire()
        thread = _thread.start_new_thread(collect_and_release, (lock,))
        lock.acquire()
        _jostle.join(thread)
    else:
        act(action % 3, True)
        gc.collect()
        act(action % 3, False)


def attach(collector: "Any") -> None:
    global gc
    gc = collector
    _jostle.gc_set_actor(act)
