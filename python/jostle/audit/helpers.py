"""What an audit's scripts may use. A script holds the source of those definitions that it names.

Two blank lines part the definitions, and each may use only those before it.
"""

import os
import threading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator


def fresh(constant: "Any") -> "Any":
    """An equal object that, unlike a constant, can be freed."""
    return (constant + constant[:1])[: len(constant)]


def primed(subject: "Any", *steps: "Callable[[Any], object]") -> "Any":
    for step in steps:
        step(subject)
    return subject


def discard(result: object) -> None:
    pass


def new_path(content: "bytes | None" = None) -> str:
    """A name that is not in use, or with `content` that of a new file."""
    path = "q" + os.urandom(6).hex()
    if content is not None:
        with open(path, "wb") as file:
            file.write(content)
    return path


def attempt(call: "Callable[[], object]") -> object:
    try:
        return call()
    except BaseException as error:
        if type(error) is SystemError and "return" in str(error):
            raise  # The C API was misused.
        error.__traceback__ = None
        return error


class Callback:
    """An argument that runs Python code when it is used. There the GIL can change hands."""

    uses = 0

    def __init__(self, value: "Any", action: "Callable[[], object] | None" = None) -> None:
        self.value, self.action = value, action

    def use(self) -> "Any":
        Callback.uses += 1
        action, self.action = self.action, None
        if action:
            attempt(action)
        return self.value


class OnIndex(Callback):
    def __index__(self) -> "Any":
        return self.use()


class OnFloat(Callback):
    def __float__(self) -> float:
        return float(self.use())


class OnText(Callback):
    def __repr__(self) -> str:
        return str(self.use())


class OnCompare(Callback):
    def __eq__(self, other: object) -> bool:
        return bool(self.use())

    def __lt__(self, other: object) -> bool:
        return bool(self.use())

    __gt__ = __lt__

    def __hash__(self) -> int:
        return hash(self.use())


class OnCall(Callback):
    def __call__(self, *arguments: object, **keywords: object) -> "Any":
        return self.use()


class OnIter(Callback):
    def __iter__(self) -> "Iterator[object]":
        for item in self.value:
            yield item
            self.use()


class OnDel(Callback):
    def __del__(self) -> None:
        self.use()


def together(*calls: "Callable[[], object]", order: "tuple[int, ...]" = ()) -> "list[object]":
    """Makes each call on a thread of its own: at once, or one after another in this order."""
    results: list[object] = [None] * len(calls)
    *finished, may_leave = locks = [threading.Lock() for _ in range(len(calls) + 1)]

    def work(index: int) -> None:
        results[index] = attempt(calls[index])
        finished[index].release()
        with may_leave:  # A thread that had ended would pass its identity on to the next.
            pass

    for lock in locks:
        lock.acquire()
    threads = [threading.Thread(target=work, args=(index,)) for index in range(len(calls))]
    for index in order or range(len(calls)):
        threads[index].start()
        if order:
            finished[index].acquire()
    for lock in () if order else finished:
        lock.acquire()
    may_leave.release()
    for thread in threads:
        thread.join()
    return results


def twin_or_not(results: "list[object]") -> str:
    return "one object" if results[0] is results[1] else "two objects"


def describe(value: "Any", depth: int = 6) -> str:
    """Short text that is equal for equal results, wherever in memory they are."""
    if isinstance(value, BaseException) and depth == 6:
        words = "borrow concurren thread reentr re-entr simultaneous mutat modified changed already busy lock"
        says_why = any(word in str(value).lower() for word in [*words.split(), "in use"])
        is_refusal = says_why or type(value) in (RuntimeError, BufferError)
        return ("refuses with " if is_refusal else "raises ") + type(value).__name__
    if type(value) in (list, tuple, dict, set) and depth:
        items = [describe(item, depth - 1) for item in (value.items() if type(value) is dict else value)]
        text = "[" + ", ".join(sorted(items) if type(value) is set else items) + "]"
    elif (
        hasattr(type(value), "nbytes")
        and attempt(lambda: len(value) > 32 and memoryview(value).format in "?bBhHiIlLqQfd") is True
    ):
        text = f"{type(value).__name__} {memoryview(value).hex()}"  # The repr of a long array is slow.
    else:
        start, *rest = str(attempt(lambda: repr(value))).split(" 0x")
        text = start + "".join(part.lstrip("0123456789abcdefABCDEF") for part in rest)
    if len(text) > 100:
        text = f"{text[:80]}... #{int.from_bytes(ascii(text).encode(), 'big') % (2**61 - 1):x}"
    return ascii(text)[1:-1]


def expect(results: "list[object]", *serial_orders: "list[str | None]") -> None:
    """None stands for a result that varies even without threads."""
    seen = [describe(result) for result in results]
    if any(text.startswith("refuses") for text in seen[:2]):
        return
    differences = [
        [
            f"result {index} is {got} and not {want}"
            for index, (want, got) in enumerate(zip(order, seen))
            if want not in (None, got)
        ]
        for order in serial_orders
    ]
    if all(differences):
        nearest = "; ".join(min(differences, key=len)[:3])
        raise AssertionError(f"no serial order gives this. Beside the nearest, {nearest}")


def move_on() -> "list[object]":
    """Changes the time, the addresses and the threads' numbers, to show which results depend on those."""
    import time

    time.sleep(400 * 86400 + 3723.456)
    together(int, int, int)
    return [bytearray(os.urandom(size)) for size in range(1, 600, 7)]


def parts_of(result: object) -> "list[object]":
    """Each is compared by itself, so that one which always varies does not hide the others."""
    return [*result, None] if isinstance(result, (list, tuple)) else [result]
