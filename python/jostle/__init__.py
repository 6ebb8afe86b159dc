"""Draw a workload's choices from Jostle's tape, and run its operations on threads (docs/python-harnesses.md).

Jostle searches, replays and shrinks what is drawn. Outside Jostle every draw gives its plainest value, so a
harness is also an ordinary test. This package runs on CPython 3.6 and later.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import builtins
    from typing import Callable, Sequence, TypeVar

    T = TypeVar("T")

__all__ = ["boolean", "bytes", "choose", "concurrently", "integer", "interleave", "is_active"]

_Bytes = type(b"")


def is_active() -> bool:
    """Whether this interpreter was started by Jostle."""
    return "_jostle" in sys.builtin_module_names


if is_active():
    from _jostle import draw as _draw
else:

    def _draw() -> int:
        return 0


def _below(count: int) -> int:
    number = 0
    for _ in range(((count - 1).bit_length() + 7) // 8):
        number = number << 8 | _draw()
    return number % count


def integer(low: int = 0, high: int = 255) -> int:
    """A whole number from `low` to `high`, both included. The plainest is the one nearest to zero."""
    if not (isinstance(low, int) and isinstance(high, int)):
        raise TypeError("jostle.integer() takes two ints, not {!r} and {!r}".format(low, high))
    if low > high:
        raise ValueError("jostle.integer() needs low <= high, not {} and {}".format(low, high))
    count, plainest = high - low + 1, min(max(low, 0), high)
    if count > 256:  # A uniform draw from a wide range would never be small, or at an edge.
        shape = _draw() % 8
        if shape == 7:
            return (low, high, low + 1, high - 1)[_below(4)]
        if shape < 4:
            distance = _below(16 if shape < 2 else 256)
            return plainest + distance if plainest + distance <= high else plainest - distance % (count - 255)
    return low + (plainest - low + _below(count)) % count


def boolean() -> bool:
    """The plainest is False."""
    return bool(_below(2))


def choose(options: "Sequence[T]") -> "T":
    """One item of a sequence. The plainest is the first."""
    if isinstance(options, (set, frozenset, dict)) or not hasattr(options, "__getitem__"):
        raise TypeError("jostle.choose() takes a list or tuple, not a " + type(options).__name__)
    if not len(options):
        raise ValueError("jostle.choose() needs at least one option")
    return options[_below(len(options))]


def bytes(max_size: int = 64, min_size: int = 0) -> "builtins.bytes":
    """From `min_size` to `max_size` bytes. The plainest is `min_size` zeros."""
    if not 0 <= min_size <= max_size:
        raise ValueError("jostle.bytes() needs 0 <= min_size <= max_size")
    return _Bytes([_draw() for _ in range(integer(min_size, max_size))])


def _check_callable(name: str, operations: "Sequence[object]") -> None:
    for operation in operations:
        if not callable(operation):
            raise TypeError("jostle.{}() takes functions, not {!r}; use a lambda".format(name, operation))


def concurrently(*operations: "Callable[[], T]") -> "list[T]":
    """Calls each function on a thread of its own, waits for all, and returns their results in order.

    The first exception that any of them raised is raised again here.
    """
    import threading

    _check_callable("concurrently", operations)
    results: dict[int, T] = {}
    errors: list[BaseException] = []

    def run(index: int) -> None:
        try:
            results[index] = operations[index]()
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=run, args=(index,)) for index in range(len(operations))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(operations))]


def interleave(
    operations: "Sequence[Callable[[], object]]",
    threads: int = 2,
    steps: int = 4,
    allowed: "type[BaseException] | tuple[type[BaseException], ...]" = (),
) -> None:
    """Starts `threads` threads, each of which calls from 1 to `steps` of the operations, as the tape picks.

    An exception of an `allowed` class is ignored. The plainest is the first operation, once on each thread.
    """
    _check_callable("interleave", operations)
    if threads < 1 or steps < 1:
        raise ValueError("jostle.interleave() needs at least one thread and one step")

    def draw_worker() -> "Callable[[], None]":
        # Every step is drawn, used or not, so that an edit to one thread leaves the others as they were.
        count = integer(1, steps)
        picked = [choose(operations) for _ in range(steps)][:count]

        def work() -> None:
            for operation in picked:
                try:
                    operation()
                except allowed:
                    pass

        return work

    concurrently(*[draw_worker() for _ in range(threads)])
