"""Builds a few small models in turn, and runs each once."""

import dependency_engine
from dependency_engine import Array, Executor

WIDTH = 4


class Scope:
    """Names the parameters of the layer that it belongs to."""

    def __init__(self, layer: "Layer") -> None:
        self.layer = layer

    def name(self, parameter: str) -> str:
        return f"{self.layer.name}.{parameter}"


class Layer:
    def __init__(self, name: str, weight: float) -> None:
        self.name = name
        self.scope = Scope(self)
        self.parameters = {self.scope.name("weight"): Array(WIDTH, weight)}

    def __call__(self, batch: Array) -> Array:
        output = Array(WIDTH)
        Executor(batch, self.parameters[self.scope.name("weight")], output).forward()
        return output


def scenario() -> None:
    dependency_engine.start(2)
    try:
        for weight in (1.0, 2.0, 3.0):
            layer = Layer("dense", weight)
            assert layer(Array(WIDTH, 2.0)).tolist() == [2 * weight] * WIDTH
    finally:
        dependency_engine.stop()


if __name__ == "__main__":
    scenario()
