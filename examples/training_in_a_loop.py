"""A whole training run, with minibatches and momentum, inside one `while_loop`.

The weights and their velocities are loop variables, and the body calls `gradients`. One call of
`run` trains the network. Since the run is an ordinary part of the graph, the loss on held-out data
has a gradient with respect to the learning rate and the momentum, which then tunes them.
"""

import numpy as np

import autodiff as tf


def loss_of(weights, inputs, targets):
    hidden, bias, output = weights
    predictions = tf.matmul(tf.tanh(tf.matmul(inputs, hidden) + bias), output)
    return tf.reduce_mean(tf.square(predictions - targets))


def train(weights, inputs, targets, rate, momentum, steps):
    """The weights after `steps` minibatches, taken in turn from the first axis of the data."""

    def step(i, weights, velocities):
        batch = i % tf.shape(inputs)[0]
        gradients = tf.gradients(loss_of(weights, inputs[batch], targets[batch]), weights)
        velocities = [momentum * v + g for v, g in zip(velocities, gradients, strict=True)]
        return i + 1, [w - rate * v for w, v in zip(weights, velocities, strict=True)], velocities

    at_rest = [tf.zeros_like(w) for w in weights]
    return tf.while_loop(lambda i, *_: i < steps, step, (0, weights, at_rest))[1]


def random_problem(units=5):
    """First weights, and five minibatches of a sine wave."""
    random = np.random.default_rng(0)
    weights = [random.normal(0, 0.5, shape) for shape in [(1, units), (units,), (units, 1)]]
    inputs = random.uniform(-3, 3, (5, 16, 1))
    return weights, inputs, np.sin(inputs)


def main():
    weights, inputs, targets = random_problem()
    weights = [tf.constant(w) for w in weights]
    inputs, targets = tf.constant(inputs), tf.constant(targets)
    settings = tf.placeholder(tf.float64, [2])
    rate, momentum = tf.exp(settings[0]), tf.sigmoid(settings[1])

    trained = train(weights, inputs[1:], targets[1:], rate, momentum, steps=100)
    held_out = loss_of(trained, inputs[0], targets[0])
    (slope,) = tf.gradients(tf.log(held_out), settings)

    values = np.array([-5.0, 0.0])
    with tf.Session() as session:
        for _ in range(8):
            *shown, downhill = session.run([rate, momentum, held_out, -slope], {settings: values})
            print("rate {:.4f}, momentum {:.3f}: held-out loss {:.4f}".format(*shown))
            values += 0.4 * downhill / np.linalg.norm(downhill)


if __name__ == "__main__":
    main()
