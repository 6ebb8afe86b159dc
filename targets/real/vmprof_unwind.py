"""Profiles a small matrix-vector product with vmprof, native frames included."""

import tempfile

import vmprof
from stack_sampler import Vector

SIZE = 8


def scenario() -> None:
    rows = [Vector([row] * SIZE) for row in range(SIZE)]
    weights = Vector([0.5] * SIZE)
    with tempfile.TemporaryFile() as profile:
        vmprof.enable(profile.fileno(), period=0.01, native=True)
        try:
            product = [row.dot(weights) for row in rows]
        finally:
            vmprof.disable()
    assert product == [row * SIZE / 2 for row in range(SIZE)]


if __name__ == "__main__":
    scenario()
