"""Uses bitarray. In `shared`, the operation that $OPERATION names meets a thread that replaces the bits."""

import os
import pickle
from collections.abc import Callable

from bitarray import bitarray, decodetree, frozenbitarray, util  # type: ignore[import-not-found]
from serial import check_serial

BEFORE, AFTER = "0110" * 20, "10111" * 60

OPERATIONS: dict[str, Callable[[bitarray], object]] = {
    "append": lambda bits: bits.append(1),
    "bytereverse": lambda bits: bits.bytereverse(),
    "clear": lambda bits: bits.clear(),
    "concat": lambda bits: bits + bitarray("1"),
    "copy": lambda bits: bits.copy(),
    "count": lambda bits: bits.count(),
    "delete": lambda bits: bits.__delitem__(slice(3, 20)),
    "equal": lambda bits: bits == bitarray(BEFORE),
    "extend": lambda bits: bits.extend(bitarray("101")),
    "find": lambda bits: bits.find(bitarray("111")),
    "insert": lambda bits: bits.insert(5, 1),
    "invert": lambda bits: bits.invert(),
    "pop": lambda bits: bits.pop(),
    "repeat": lambda bits: bits * 2,
    "reverse": lambda bits: bits.reverse(),
    "slice": lambda bits: bits[5:],
    "sort": lambda bits: bits.sort(),
    "to01": lambda bits: bits.to01(),
    "tobytes": lambda bits: bits.tobytes(),
    "tolist": lambda bits: bits.tolist(),
}


def shared() -> None:
    check_serial(
        lambda: bitarray(BEFORE),
        OPERATIONS[os.environ["OPERATION"]],
        lambda bits: bits.__setitem__(slice(None), bitarray(AFTER)),
    )


def alone() -> None:
    bits = bitarray(BEFORE)
    bits += bits[::3]
    bits *= 2
    bits &= ~bits
    bits <<= 1
    list(bits.search(bitarray("11"))), list(bits), bytes(memoryview(bits))
    code = util.huffman_code({"first": 3, "second": 1, ("third", 3): 1})
    coded = bitarray()
    coded.encode(code, ["first", "second", ("third", 3)])
    list(coded.decode(decodetree(code))), decodetree(code).todict()
    pickle.loads(pickle.dumps(frozenbitarray(bits)))
    util.sc_decode(util.sc_encode(bits))


if __name__ == "__main__":
    print(*OPERATIONS)
