"""Solves a small layout."""

import kiwisolver


def alone() -> None:
    left, right = kiwisolver.Variable("left"), kiwisolver.Variable("right")
    solver = kiwisolver.Solver()
    solver.addConstraint(left >= 0)
    solver.addConstraint((right == 2 * left + 10) | "strong")
    solver.updateVariables()
    repr(left + right), right.value()
