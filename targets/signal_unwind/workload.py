"""Profiles a small matrix-vector product."""

import stack_sampler

SIZE = 8


def scenario() -> None:
    rows = [stack_sampler.Vector([row] * SIZE) for row in range(SIZE)]
    weights = stack_sampler.Vector([0.5] * SIZE)
    stack_sampler.start()
    try:
        product = [row.dot(weights) for row in rows]
    finally:
        stacks = stack_sampler.stop()
    assert product == [row * SIZE / 2 for row in range(SIZE)]
    assert all(stacks)


if __name__ == "__main__":
    scenario()
