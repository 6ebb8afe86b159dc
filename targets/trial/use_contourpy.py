"""Traces contours of a small grid."""

import contourpy
from together import together

HEIGHTS = [[0, 1, 0], [1, 2, 1], [0, 1, 0]]


def alone() -> None:
    generator = contourpy.contour_generator(z=HEIGHTS)
    generator.lines(0.5)
    generator.filled(0.5, 1.5)


def shared() -> None:
    generator = contourpy.contour_generator(z=HEIGHTS, name="threaded", chunk_count=2, thread_count=2)
    together(lambda: generator.lines(0.5))
