"""A training loop that binds an executor for each batch, and keeps its running totals on the engine."""

import dependency_engine
from dependency_engine import Array, Executor

STEPS = 3
WIDTH = 4


class Progress:
    def __init__(self) -> None:
        self.steps = []

    def on_step(self) -> None:
        self.steps.append("done")


def scenario() -> None:
    weight, output, loss = Array(WIDTH, 2.0), Array(WIDTH), Array(WIDTH)
    seen, one = Array(1), Array(1, 1.0)
    progress = Progress()
    dependency_engine.start(2)
    try:
        for step in range(1, STEPS + 1):
            Executor(Array(WIDTH, step), weight, output).forward()
            seen.add(one, progress.on_step)
            assert output.tolist() == [2 * step] * WIDTH
            loss.add(output)
    finally:
        dependency_engine.stop()
    assert loss.tolist() == [STEPS * (STEPS + 1)] * WIDTH
    assert seen.tolist() == [STEPS]
    assert len(progress.steps) == STEPS


if __name__ == "__main__":
    scenario()
