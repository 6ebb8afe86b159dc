"""Indexes, sorts, reduces and converts small arrays."""

import numpy
from together import together


def alone() -> None:
    grid = numpy.arange(12.0).reshape(3, 4)
    grid[[0, 2], 1:].sum(axis=0)
    numpy.concatenate([grid, grid]).argsort(axis=0)
    numpy.einsum("ij,kj->ik", grid, grid)
    numpy.array(["one", "three" * 9], dtype="T").astype("U50").tolist()
    numpy.array([(1, "a")], dtype=[("id", "i4"), ("name", "U3")]).tolist()
    numpy.array(["2024-02-29"], dtype="M8[D]").astype(str)


def shared() -> None:
    grid = numpy.array([[1.5], [2.5]], dtype=object)
    together(grid.tolist, lambda: grid.fill(float(len(grid))))
