"""Slices, searches and codes bits."""

import bitarray
import bitarray.util
from together import together


def alone() -> None:
    bits = bitarray.bitarray("0110" * 20)
    bits.extend(bits[::3] & ~bits[::3])
    list(bits.search(bitarray.bitarray("11")))
    code = bitarray.util.huffman_code({"a": 3, "b": 1, "c": 1})
    coded = bitarray.bitarray()
    coded.encode(code, "abca")
    list(coded.decode(bitarray.decodetree(code)))
    bitarray.util.sc_decode(bitarray.util.sc_encode(bits))


def shared() -> None:
    bits = bitarray.bitarray("0110" * 20)
    together(bits.to01, lambda: (bits.clear(), bits.extend("01" * 200)))
