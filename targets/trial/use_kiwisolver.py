"""Solves a small layout."""

import kiwisolver
from together import together


def alone() -> None:
    left, right = kiwisolver.Variable("left"), kiwisolver.Variable("right")
    solver = kiwisolver.Solver()
    solver.addConstraint(left >= 0)
    solver.addConstraint((right == 2 * left + 10) | "strong")
    solver.updateVariables()
    repr(left + right), right.value()


def shared() -> None:
    width = kiwisolver.Variable("width", [1])
    together(lambda: repr(width.context()), lambda: width.setContext([2]))
