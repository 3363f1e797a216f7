import math

import numpy as np
import pytest

import autodiff as tf

STEPS = [0, 1, 9, 10, 11, 25, 31, 100]


def half_cosine(x):
    return (1 + math.cos(math.pi * x)) / 2


def restarting(step, growth, shrinkage=0.5):
    period, height = 10, 1
    while step >= period:
        step, period, height = step - period, period * growth, height * shrinkage
    return 0.75 * height * half_cosine(step / period) + 0.25


def linear_cosine(step):
    done = min(step, 10) / 10
    return (0.25 + 1 - done) * half_cosine(3 * done) + 0.125


# The arguments after a period of 10 steps, and the factor on a first rate of 2.
DECAYS = [
    ("exponential_decay", [0.5], lambda s: 0.5 ** (s / 10)),
    ("exponential_decay", [0.5, True], lambda s: 0.5 ** (s // 10)),
    ("natural_exp_decay", [0.5], lambda s: math.exp(-s / 20)),
    ("natural_exp_decay", [0.5, True], lambda s: math.exp(-(s // 10) / 2)),
    ("inverse_time_decay", [0.5], lambda s: 1 / (1 + s / 20)),
    ("inverse_time_decay", [0.5, True], lambda s: 1 / (1 + s // 10 / 2)),
    ("polynomial_decay", [0.5, 2], lambda s: 0.75 * max(1 - s / 10, 0) ** 2 + 0.25),
    ("polynomial_decay", [0.0, 1, True], lambda s: 1 - s / (10 * math.ceil(s / 10) or 10)),
    ("cosine_decay", [0.25], lambda s: 0.75 * half_cosine(min(s / 10, 1)) + 0.25),
    ("cosine_decay_restarts", [2.0, 0.5, 0.25], lambda s: restarting(s, 2)),
    ("cosine_decay_restarts", [1.0, 0.5, 0.25], lambda s: restarting(s, 1)),
    ("linear_cosine_decay", [1.5, 0.25, 0.125], linear_cosine),
    ("noisy_linear_cosine_decay", [0.0, 0.5, 1.5, 0.25, 0.125], linear_cosine),
]


@pytest.mark.parametrize(("name", "arguments", "factor"), DECAYS)
@pytest.mark.parametrize(("rate", "tolerance"), [(2.0, 2e-6), (np.float64(2), 1e-13)])
def test_a_decay_follows_its_formula(name, arguments, factor, rate, tolerance, run):
    step = tf.placeholder(tf.int64, [])
    decayed = getattr(tf.train, name)(rate, step, 10, *arguments)
    assert decayed.dtype == tf.convert_to_tensor(rate).dtype
    found = [run(decayed, {step: s}) for s in STEPS]
    np.testing.assert_allclose(found, [2 * factor(s) for s in STEPS], tolerance, tolerance)


def test_the_noise_has_the_decayed_variance(run):
    tf.set_random_seed(0)
    rate = tf.train.noisy_linear_cosine_decay(1.0, 3, 10, 8.0, 0.5, num_periods=0.0)
    assert np.std([run(rate) for _ in range(1000)]) == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64, tf.float32])
def test_a_boundary_belongs_to_the_piece_before_it(dtype, run):
    x = tf.placeholder(dtype)
    rate = tf.train.piecewise_constant(x, [10, 25], [4.0, 2.0, tf.constant(1.0)])
    assert [run(rate, {x: step}) for step in STEPS] == [4, 4, 4, 4, 2, 2, 1, 1]


def test_bad_schedules_are_refused(run):
    with pytest.raises(ValueError, match="needs a global_step"):
        tf.train.exponential_decay(0.1, tf.train.get_global_step(), 10, 0.5)
    with pytest.raises(ValueError, match="one more value"):
        tf.train.piecewise_constant(0, [1, 2], [1.0, 2.0])
    with pytest.raises(ValueError, match="one dtype"):
        tf.train.piecewise_constant(0, [1], [1.0, np.float64(2)])
    with pytest.raises(ValueError, match="dtype of x"):
        tf.train.piecewise_constant(0, [1.5], [1.0, 2.0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="boundaries"):
        run(tf.train.piecewise_constant(0, [2, 1], [1.0, 2.0, 3.0]))


def test_a_graph_has_one_global_step():
    graph = tf.Graph()
    assert tf.train.get_global_step(graph) is None
    step = tf.train.get_or_create_global_step(graph)
    assert (step.graph, step.dtype, step.trainable) == (graph, tf.int64, False)
    assert tf.train.get_global_step(graph) is step
    with pytest.raises(ValueError, match="already exists"):
        tf.train.create_global_step(graph)
    tf.Variable(0.0, name="global_step")
    with pytest.raises(TypeError, match="integer scalar"):
        tf.train.get_global_step()


def test_a_decay_needs_some_steps():
    with pytest.raises(ValueError, match="positive number of steps"):
        tf.train.cosine_decay(1.0, 5, 0)
