"""The operations of Jostle's harnesses, for Atheris: on real threads, with no say in schedule or faults.

Usage: atheris_target.py HARNESS [LIBFUZZER FLAG...]
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import sys
import threading
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    Operation = Callable[[bytes], object]
    Parts = tuple[list[Operation], Callable[[], object], Callable[[], object]]

RECORD, MOST_OPERATIONS, THREADS, SLOTS = 11, 64, 2, 4

first: list[Any] = [None] * SLOTS
second: list[Any] = [None] * SLOTS


def take(shelf: list[Any], byte: int) -> Any:
    for offset in range(SLOTS):
        found = shelf[(byte + offset) % SLOTS]
        if found is not None:
            return found
    raise LookupError


def put(shelf: list[Any], byte: int, value: object) -> None:
    shelf[byte % SLOTS] = value


def nothing() -> None:
    pass


def gc_tracking() -> Parts:
    heap = importlib.import_module("sampling_heap")
    operations: list[Operation] = [
        lambda b: put(first, b[1], [[], {}][b[0] % 2]),
        lambda b: take(first, b[0]).append(take(first, b[1])),
        lambda b: put(first, b[0], None),
        lambda b: gc.collect(b[0] % 3),
        lambda b: gc.get_referents(take(first, b[0])),
        lambda b: put(second, b[1], heap.Loader(1 + b[0] % 6, 2)),
        lambda b: put(first, b[1], next(take(second, b[0]), None)),
    ]
    return operations, heap.start, heap.stop


def finalizer() -> Parts:
    engine = importlib.import_module("dependency_engine")
    revived: dict[int, object] = {}

    class Holder:
        def __init__(self, action: int) -> None:
            self.held: list[object] = []
            self.action = action

        def __del__(self) -> None:
            if self.action == 1:
                repr(self.held)
            if self.action == 2:
                revived[threading.get_ident()] = self
            if self.action == 3:
                gc.collect(0)

    operations: list[Operation] = [
        lambda b: put(first, b[1], Holder(b[0] % 4)),
        lambda b: take(first, b[1]).held.append(engine.Array(1 + b[0] % 3)),
        lambda b: take(first, b[1]).held.append(take(first, b[0])),
        lambda b: repr(take(first, b[0]).held),
        lambda b: put(first, b[0], None),
        lambda b: gc.collect(b[0] % 3),
        lambda b: put(first, b[0], revived.pop(threading.get_ident(), None)),
    ]
    return operations, revived.clear, nothing


def engine_callbacks() -> Parts:
    engine = importlib.import_module("dependency_engine")
    operations: list[Operation] = [
        lambda b: put(first, b[0], engine.Array(2, 1.0)),
        lambda b: put(second, b[3], engine.Executor(*(take(first, byte) for byte in b[:3]))),
        lambda b: take(second, b[0]).forward(nothing if b[1] % 2 else None),
        lambda b: take(first, b[0]).add(take(first, b[1]), nothing if b[2] % 2 else None),
        lambda b: take(first, b[0]).tolist(),
        lambda b: put(second, b[0], None),
        lambda b: engine.wait(),
    ]
    return operations, lambda: engine.start(2), engine.stop


def signal_sampling() -> Parts:
    sampler = importlib.import_module("stack_sampler")
    operations: list[Operation] = [
        lambda b: put(first, b[1], sampler.Vector([1.0] * 4 ** (b[0] % 3))),
        lambda b: take(first, b[0]).dot(take(first, b[1])),
        lambda b: put(first, b[0], None),
    ]
    return operations, lambda: sampler.start(1), sampler.stop  # Its only source of signals, at full speed.


def graph_teardown() -> Parts:
    autograd = importlib.import_module("autograd")

    def apply(times: int, b: bytes) -> None:
        result, operand = take(first, b[2]), take(first, b[3])
        for _ in range(times):
            result = result * operand if b[1] % 2 else result + operand
        put(first, b[4], result)

    operations: list[Operation] = [
        lambda b: put(first, b[0], autograd.Scalar(1.0)),
        lambda b: apply(1, b),
        lambda b: apply(2 << b[0] % 12, b),
        lambda b: take(first, b[0]).backward(),
        lambda b: put(first, b[0], None),
    ]
    return operations, nothing, nothing


def main() -> None:
    atheris = importlib.import_module("atheris")
    operations, start, stop = globals()[sys.argv.pop(1).replace("-", "_")]()

    def perform(records: list[bytes]) -> None:
        for record in records:
            with contextlib.suppress(LookupError, ValueError, AttributeError):
                operations[record[0] % len(operations)](record[2:])

    def run(data: bytes) -> None:
        ends = range(RECORD, min(len(data), RECORD * MOST_OPERATIONS) + 1, RECORD)
        records = [data[end - RECORD : end] for end in ends]
        shares = [[each for each in records if each[1] % THREADS == number] for number in range(THREADS)]
        threads = [threading.Thread(target=perform, args=(share,)) for share in shares[1:] if share]
        start()
        for thread in threads:
            thread.start()
        perform(shares[0])
        for thread in threads:
            thread.join()
        first[:] = second[:] = [None] * SLOTS
        stop()
        gc.collect()

    for operation in operations:
        atheris.instrument_func(operation)
    atheris.Setup(sys.argv, run)
    gc.freeze()
    atheris.Fuzz()


main()
