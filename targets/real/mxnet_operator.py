"""Binds, runs and drops an executor for each batch, while small array operations keep a running total."""

import mxnet

STEPS = 3
WIDTH = 4


def scenario() -> None:
    network = mxnet.sym.Variable("data") * 2
    loss, seen = mxnet.nd.zeros(WIDTH), mxnet.nd.zeros(1)
    for step in range(1, STEPS + 1):
        executor = network.bind(mxnet.cpu(), {"data": mxnet.nd.ones(WIDTH) * step})
        (output,) = executor.forward()
        del executor
        seen += 1
        assert output.asnumpy().tolist() == [2 * step] * WIDTH
        loss += output
    mxnet.nd.waitall()
    assert loss.asnumpy().tolist() == [STEPS * (STEPS + 1)] * WIDTH
    assert seen.asscalar() == STEPS


if __name__ == "__main__":
    scenario()
