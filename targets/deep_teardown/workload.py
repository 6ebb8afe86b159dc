"""Differentiates a long recurrence, as training a recurrent network on one sequence does."""

from autograd import Scalar

STEPS = 6000


def scenario() -> None:
    decay, bias, state = Scalar(0.5), Scalar(1.0), Scalar(0.0)
    for _ in range(STEPS):
        state = state * decay + bias
    state.backward()
    # The state converges to bias / (1 - decay).
    assert abs(state.value - 2) < 1e-9
    assert abs(bias.gradient - 2) < 1e-9
    assert abs(decay.gradient - 4) < 1e-9


if __name__ == "__main__":
    scenario()
