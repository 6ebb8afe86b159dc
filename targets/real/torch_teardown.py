"""Fills a tensor, element by element, with values that need gradients."""

import torch

LENGTH = 5000


def scenario() -> None:
    value = torch.tensor(2.0, requires_grad=True)
    series = torch.zeros(LENGTH)
    for index in range(LENGTH):
        series[index] = value
    assert series.sum().item() == 2 * LENGTH


if __name__ == "__main__":
    scenario()
