"""A projected-gradient attack on a classifier, with restarts, as two nested loops.

The inner loop calls `gradients` in its body, carries Adam's moments as loop variables, and keeps
the perturbation within a box. The outer loop restarts it until every example is misclassified, and
keeps each example's worst perturbation. Differentiating the whole attack with respect to the
weights is a second derivative through both loops.
"""

import collections

import numpy as np

import autodiff as tf

Adam = collections.namedtuple("Adam", ["steps", "mean", "square"])


def margins(weights, inputs, labels):
    """How far each example is on the right side of the boundary. Labels are -1 or 1."""
    hidden = tf.tanh(tf.matmul(inputs, weights["hidden"]))
    return labels * tf.reduce_sum(hidden * weights["output"], axis=1)


def adam_step(state, gradient, rate=0.05):
    """The move down the gradient, and the optimiser's next state."""
    steps = state.steps + 1
    mean = 0.9 * state.mean + 0.1 * gradient
    square = 0.99 * state.square + 0.01 * tf.square(gradient)
    move = rate * mean / (1 - 0.9**steps) / tf.sqrt(square / (1 - 0.99**steps) + 1e-2)
    return move, Adam(steps, mean, square)


def descend(margins_at, start, radius, steps):
    """The perturbation after some steps of Adam from `start`, each clipped to the box."""

    def step(perturbation, state):
        (gradient,) = tf.gradients(margins_at(perturbation), perturbation)
        move, state = adam_step(state, gradient)
        return tf.clip_by_value(perturbation - move, -radius, radius), state

    fresh = Adam(tf.zeros([], start.dtype), tf.zeros_like(start), tf.zeros_like(start))
    return tf.while_loop(lambda _, state: state.steps < steps, step, (start, fresh))[0]


def attack(weights, inputs, labels, starts, radius, steps):
    """The number of restarts used, the worst perturbations, and the margins with them."""

    def margins_at(perturbation):
        return margins(weights, inputs + perturbation, labels)

    def some_example_holds(restart, _, lowest):
        return tf.logical_and(restart < tf.shape(starts)[0], tf.reduce_any(lowest > 0))

    def try_again(restart, worst, lowest):
        found = descend(margins_at, starts[restart], radius, steps)
        margin = margins_at(found)
        return restart + 1, tf.where(margin < lowest, found, worst), tf.minimum(margin, lowest)

    unchanged = tf.zeros_like(inputs)
    return tf.while_loop(some_example_holds, try_again, (0, unchanged, margins_at(unchanged)))


def random_problem(examples=6, features=3, restarts=4, radius=0.5):
    """Weights, inputs, the labels that the classifier gives them, and starts for the attack."""
    random = np.random.default_rng(0)
    weights = {"hidden": random.normal(size=(features, 4)), "output": random.normal(size=4)}
    inputs = random.normal(size=(examples, features))
    labels = np.sign(np.tanh(inputs @ weights["hidden"]) @ weights["output"])
    return weights, inputs, labels, random.uniform(-radius, radius, (restarts, *inputs.shape))


def main():
    weights, *data = random_problem()
    weights = {name: tf.constant(value) for name, value in weights.items()}
    inputs, labels, starts = map(tf.constant, data)
    restarts, _, lowest = attack(weights, inputs, labels, starts, radius=0.5, steps=20)
    (sensitivity,) = tf.gradients(lowest, weights["output"])
    with tf.Session() as session:
        before = session.run(margins(weights, inputs, labels))
        restarts, lowest, sensitivity = session.run([restarts, lowest, sensitivity])
    print("margins before:", before.round(3))
    print(f"after {restarts} restarts:", lowest.round(3))
    print("gradient of their sum for the output weights:", sensitivity.round(3))
    print(f"fooled {np.sum(lowest <= 0)} of {len(lowest)}")


if __name__ == "__main__":
    main()
