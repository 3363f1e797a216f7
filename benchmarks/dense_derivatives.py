"""Dense Hessians and per-example gradients beside JAX, and Jacobians beside their near twins.

    python -m benchmarks.dense_derivatives [--size 200] [--batch 128]

A time is the median of the calls that fit in a second, in float64, NumPy arrays in and out. JAX
is left out if it is not installed. A ratio of twins is that of their least times, in alternate
calls. The exit status is 1 if two results disagree.
"""

import argparse
import importlib.util
import statistics
import sys
import time
import timeit
from functools import partial

import numpy as np

import autodiff as tf

INPUTS, HIDDEN, OUTPUTS, ROWS = 32, 64, 10, 500
STEPS, RESULTS = 1000, 5000


def rosenbrock(xp, total, x):
    return total(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def regression(xp, total, x, data):
    return total(xp.log(1 + xp.exp(data @ x[:, None])))


def example_loss(xp, total, weights, row, target):
    first, first_bias, second, second_bias = weights
    predicted = xp.tanh(row[None] @ first + first_bias) @ second + second_bias
    return total((predicted - target) ** 2)


def cases(size, batch):
    normal = np.random.default_rng(0).normal
    shapes = [(INPUTS, HIDDEN), (HIDDEN,), (HIDDEN, OUTPUTS), (OUTPUTS,)]
    examples = [normal(size=(batch, INPUTS)), normal(size=(batch, OUTPUTS))]
    return {
        rosenbrock: [normal(size=size)],
        regression: [normal(0, 0.1, size), normal(size=(ROWS, size))],
        example_loss: [*examples, *(normal(0, 0.2, shape) for shape in shapes)],
    }


def ours(loss, arrays):
    with tf.Graph().as_default():
        inputs = [tf.placeholder(tf.float64, array.shape) for array in arrays]
        if loss is not example_loss:
            outputs = tf.hessians(loss(tf, tf.reduce_sum, *inputs), inputs[0])
        else:
            rows, targets, *weights = inputs
            outputs = tf.map_fn(
                lambda pair: tf.gradients(loss(tf, tf.reduce_sum, weights, *pair), weights),
                (rows, targets),
                dtype=[tf.float64] * len(weights),
            )
        return tf.compile(inputs, outputs, "native")


def with_jax(loss, _):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def bound(*arrays):
        return loss(jnp, jnp.sum, *arrays)

    def outputs(*arrays):
        if loss is not example_loss:
            return [jax.hessian(bound)(*arrays)]
        return jax.vmap(jax.grad(bound), (None, 0, 0))(arrays[2:], *arrays[:2])

    compiled = jax.jit(outputs)
    return lambda *arrays: [np.asarray(y) for y in compiled(*arrays)]


def measure(engine, loss, arrays):
    """The median time, the time to build and call once, and the results."""
    started = time.perf_counter()
    function = engine(loss, arrays)
    results = function(*arrays)
    first = time.perf_counter() - started
    times, deadline = [], time.perf_counter() + 1
    while len(times) < 3 or time.perf_counter() < deadline:
        started = time.perf_counter()
        function(*arrays)
        times.append(time.perf_counter() - started)
    return statistics.median(times), first, results


def by_gradients(y, x):
    return tf.stack([tf.gradients(element, x)[0] for element in tf.unstack(y)])


def by_forward_mode(y, x):
    return tf.jacobian(y, x, "forward")


def curve_fit(jacobian, p):
    times = np.linspace(0, 1, RESULTS)
    return jacobian(p[0] * tf.exp(-p[1] * times) + p[2] * tf.sin(p[3] * times), p)


def extended_kalman_filter(jacobian, p):
    """The gradient of its squared errors."""
    size = p.shape[0].value
    readings = tf.constant(np.random.default_rng(0).normal(size=STEPS))

    def step(k, x, spread, loss):
        mean = 0.9 * x + 0.1 * tf.sin(p * x[::-1])
        motion = jacobian(mean, x)
        spread = tf.matmul(motion @ spread, motion, transpose_b=True) + 0.1 * np.eye(size)
        gain, error = spread[0] / (spread[0, 0] + 1), readings[k] - mean[0]
        return k + 1, mean + gain * error, spread - gain[:, None] * spread[0], loss + error**2

    first = (0, np.ones(size), np.eye(size), np.float64(0))
    return tf.gradients(tf.while_loop(lambda k, *_: k < STEPS, step, first)[-1], p)[0]


TWINS = [
    (curve_fit, 4, by_forward_mode),
    *((extended_kalman_filter, size, by_gradients) for size in (2, 4, 12)),
]


def beside_twin(program, size, twin):
    """The time with `jacobian` over that with the twin, and whether they agree."""
    with tf.Graph().as_default():
        p, at = tf.placeholder(tf.float64, [size]), np.full(size, 0.5)
        functions = [tf.compile([p], program(way, p), "native") for way in (tf.jacobian, twin)]
    agree = np.allclose(*(function(at) for function in functions))
    times = [[timeit.timeit(partial(f, at), number=1) for f in functions] for _ in range(100)]
    return np.divide(*np.min(times, 0)), agree


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=200)
    parser.add_argument("--batch", type=int, default=128)
    options = parser.parse_args()
    disagreed = False
    for loss, arrays in cases(options.size, options.batch).items():
        name = "per-example gradients" if loss is example_loss else f"Hessian of {loss.__name__}"
        seconds, first, results = measure(ours, loss, arrays)
        line = f"{name:22} ours {seconds * 1e3:7.3f} ms, first {first:.2f} s"
        if importlib.util.find_spec("jax"):
            theirs, first, wanted = measure(with_jax, loss, arrays)
            line += f"; JAX {theirs * 1e3:7.3f} ms, first {first:.2f} s"
            line += f"; JAX / ours {theirs / seconds:.2f}"
            if not all(np.allclose(*pair) for pair in zip(results, wanted, strict=True)):
                disagreed, line = True, line + "; THE RESULTS DISAGREE"
        print(line, flush=True)
    for program, size, twin in TWINS:
        ratio, agree = beside_twin(program, size, twin)
        line = f"{program.__name__}, {size} inputs: jacobian / {twin.__name__} {ratio:.2f}"
        print(line if agree else line + "; THE RESULTS DISAGREE", flush=True)
        disagreed |= not agree
    return disagreed


if __name__ == "__main__":
    sys.exit(main())
