"""Correct: one thread infers with a small model while another takes its gradient."""

import threading

import torch

MODEL = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10))
BATCH = torch.ones(256, 256)


def infer(shapes: list[torch.Size]) -> None:
    with torch.no_grad():
        shapes.append(MODEL(BATCH).shape)


def scenario() -> None:
    shapes: list[torch.Size] = []
    other = threading.Thread(target=infer, args=(shapes,))
    other.start()
    MODEL(BATCH).sum().backward()
    other.join()
    assert shapes == [(256, 10)]
