import numpy as np

import autodiff as tf
from examples.training_in_a_loop import loss_of, random_problem, train
from tests.programs.comparing import assert_close, assert_gradients, placeholders_for

WEIGHTS, INPUTS, TARGETS = random_problem()
STEPS = 12


def backpropagate(weights, inputs, targets):
    """The loss, and its gradients by hand."""
    hidden, bias, output = weights
    activations = np.tanh(inputs @ hidden + bias)
    errors = activations @ output - targets
    outer = 2 * errors / errors.size
    inner = outer @ output.T * (1 - activations**2)
    return np.mean(errors**2), [inputs.T @ inner, inner.sum(axis=0), activations.T @ outer]


def train_in_numpy(rate, momentum, *weights):
    velocities = [0, 0, 0]
    for i in range(STEPS):
        _, gradients = backpropagate(weights, INPUTS[i % len(INPUTS)], TARGETS[i % len(INPUTS)])
        velocities = [momentum * v + g for v, g in zip(velocities, gradients, strict=True)]
        weights = [w - rate * v for w, v in zip(weights, velocities, strict=True)]
    return weights


def final_loss(*point):
    return backpropagate(train_in_numpy(*point), INPUTS[0], TARGETS[0])[0]


def test_a_training_run_and_the_gradient_through_it_match_numpy(backend):
    point = [0.05, 0.8, *WEIGHTS]
    rate, momentum, *weights = arguments = placeholders_for(point)
    inputs, targets = tf.constant(INPUTS), tf.constant(TARGETS)
    trained = train(weights, inputs, targets, rate, momentum, STEPS)
    gradients = tf.gradients(loss_of(trained, inputs[0], targets[0]), arguments)
    f = tf.compile(arguments, [trained, gradients], backend)
    trained, gradients = f(*point)
    assert_close(trained, train_in_numpy(*point))
    assert_gradients(gradients, final_loss, point)
    assert f.explain(*point).fallbacks == []


def test_a_training_run_that_writes_variables_matches_numpy(backend):
    weights = [tf.Variable(w, use_resource=True) for w in WEIGHTS]
    velocities = [tf.Variable(np.zeros_like(w), use_resource=True) for w in WEIGHTS]
    inputs, targets = tf.constant(INPUTS), tf.constant(TARGETS)

    def step(i):
        batch = i % len(INPUTS)
        with tf.control_dependencies([i]):
            current = [w.read_value() for w in weights]
        gradients = tf.gradients(loss_of(current, inputs[batch], targets[batch]), current)
        with tf.control_dependencies(gradients):
            moved = [v.assign(0.8 * v + g) for v, g in zip(velocities, gradients, strict=True)]
            updates = [w.assign_sub(0.05 * v) for w, v in zip(weights, moved, strict=True)]
        with tf.control_dependencies(updates):
            return i + 1

    with tf.control_dependencies([tf.while_loop(lambda i: i < STEPS, step, [0])]):
        f = tf.compile([], [w.read_value() for w in weights], backend)
    assert_close(f(), train_in_numpy(0.05, 0.8, *WEIGHTS))
    assert f.explain().fallbacks == []
