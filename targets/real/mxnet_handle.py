"""Builds a Gluon layer, and runs it once."""

import mxnet
from mxnet.gluon import nn


def scenario() -> None:
    layer = nn.Dense(2, in_units=3)
    layer.initialize(mxnet.init.One())
    assert layer(mxnet.nd.ones((1, 3))).asnumpy().tolist() == [[3, 3]]


if __name__ == "__main__":
    scenario()
