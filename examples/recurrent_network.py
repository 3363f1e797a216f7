"""A gated recurrent network written by hand, which learns running sums of ragged sequences.

One `TensorArray` holds the inputs and another collects the outputs. The loop runs for as long as
the longest sequence of the batch. A sequence that has ended keeps its state and puts out zeros.
"""

import numpy as np

import autodiff as tf


def cell(weights, x, state):
    both = tf.concat([x, state], axis=1)
    gate = tf.sigmoid(tf.matmul(both, weights["gate"]))
    return gate * state + (1 - gate) * tf.tanh(tf.matmul(both, weights["candidate"]))


def unroll(weights, inputs, lengths):
    """The outputs [time, batch, units] for inputs [time, batch, features], and the last states."""
    time, batch = tf.shape(inputs)[0], tf.shape(inputs)[1]
    units = weights["gate"].shape.as_list()[1]
    pending = tf.TensorArray(inputs.dtype, size=time).unstack(inputs)
    longest = tf.reduce_max(lengths)
    zeros = tf.zeros([batch, units], inputs.dtype)

    def step(t, state, outputs):
        following = cell(weights, pending.read(t), state)
        is_running = t < lengths
        output = tf.where(is_running, following, zeros)
        return t + 1, tf.where(is_running, following, state), outputs.write(t, output)

    # Stacking gives zeros for the steps after the longest sequence, which are never written.
    outputs = tf.TensorArray(inputs.dtype, size=time, element_shape=zeros.shape)
    _, state, outputs = tf.while_loop(lambda t, *_: t < longest, step, (0, zeros, outputs))
    return outputs.stack(), state


def main(time=8, batch=16, units=6):
    random = np.random.default_rng(0)
    inputs = tf.constant(random.uniform(-0.5, 0.5, (time, batch, 1)))
    lengths = tf.constant(random.integers(1, time + 1, batch), tf.int32)
    shapes = {"gate": (1 + units, units), "candidate": (1 + units, units), "readout": (units,)}
    weights = {name: tf.Variable(random.normal(0, 0.5, shape)) for name, shape in shapes.items()}

    outputs, _ = unroll(weights, inputs, lengths)
    errors = tf.reduce_sum(outputs * weights["readout"], axis=2) - tf.cumsum(inputs[:, :, 0])
    counted = tf.transpose(tf.sequence_mask(lengths, time, tf.float64))
    loss = tf.reduce_sum(counted * tf.square(errors)) / tf.reduce_sum(counted)
    variables = list(weights.values())
    gradients = tf.gradients(loss, variables)
    with tf.control_dependencies([loss, *gradients]):
        train = [tf.assign_sub(v, 0.3 * g) for v, g in zip(variables, gradients, strict=True)]

    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for step in range(301):
            value, _ = session.run([loss, train])
            if step % 100 == 0:
                print(f"step {step}: loss {value:.4f}")


if __name__ == "__main__":
    main()
