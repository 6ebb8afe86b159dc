"""Profiles the memory use of one pass over a data set."""

import sampling_heap

BATCHES = 3
SIZE = 16


def scenario() -> None:
    total = 0.0
    sampling_heap.start()
    try:
        for batch in sampling_heap.Loader(BATCHES, SIZE):
            total += batch.total
    finally:
        samples = sampling_heap.stop()
    assert total == sum(range(BATCHES * SIZE))
    assert samples > 0


if __name__ == "__main__":
    scenario()
