"""Trains a small classifier for $STEPS steps, with two threads that load its batches.

The last twentieth of the batches is held out, and each loader adds their size to a total without a lock. With
$FIXED set, there is one.
"""

import contextlib
import os
import queue
import threading

import torch

STEPS, LOADERS, BATCH_SIZE, FEATURES, CLASSES = int(os.environ.get("STEPS", 3200)), 2, 512, 512, 10
HELD_OUT = STEPS // 20

torch.set_num_threads(1)


class Dataset:
    def __init__(self) -> None:
        self.inputs = torch.randn(16 * BATCH_SIZE, FEATURES)
        self.labels = (self.inputs @ torch.randn(FEATURES, CLASSES)).argmax(1)
        self.held_out_samples = 0
        self.lock = threading.Lock() if "FIXED" in os.environ else contextlib.nullcontext()

    def load(self, first: int, batches: queue.Queue[tuple[torch.Tensor, torch.Tensor, bool]]) -> None:
        for step in range(first, STEPS, LOADERS):
            rows = torch.arange(step, step + BATCH_SIZE) * 7 % len(self.inputs)
            is_held_out = step >= STEPS - HELD_OUT
            if is_held_out:
                with self.lock:
                    self.held_out_samples += rows.ge(0).sum().item()
            batches.put((self.inputs[rows], self.labels[rows], is_held_out))


def scenario() -> None:
    torch.manual_seed(1)
    dataset = Dataset()
    model = torch.nn.Sequential(
        torch.nn.Linear(FEATURES, 512), torch.nn.ReLU(), torch.nn.Linear(512, CLASSES)
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    batches: queue.Queue[tuple[torch.Tensor, torch.Tensor, bool]] = queue.Queue(4)
    loaders = [threading.Thread(target=dataset.load, args=(first, batches)) for first in range(LOADERS)]
    for loader in loaders:
        loader.start()
    for _ in range(STEPS):
        inputs, labels, is_held_out = batches.get()
        with torch.set_grad_enabled(not is_held_out):
            loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        if not is_held_out:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    for loader in loaders:
        loader.join()
    assert dataset.held_out_samples == HELD_OUT * BATCH_SIZE, "the count of held-out samples is wrong"
