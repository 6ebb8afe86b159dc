"""Prints the seconds that one call of FILE's scenario() takes, as the mean of COUNT calls in one process."""

import runpy
import sys
import time


def main(path: str, count: int) -> None:
    scenario = runpy.run_path(path)["scenario"]
    began = time.perf_counter()
    for _ in range(count):
        scenario()
    print((time.perf_counter() - began) / count)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
