"""What one small edit costs in the gradient of a loop: `python -m benchmarks.cliffs [name ...]`.

Each case builds a program with the edit, and its near twin without. Both run on `native`.
"""

import sys
import timeit

import numpy as np

import autodiff as tf
from autodiff.compiler.executable import MOST_VERSIONS

RANDOM = np.random.default_rng(0)


def gradient_call(y, x, array):
    function = tf.compile([x], [y, *tf.gradients(y, x)], backend="native")
    return lambda: function(array)


def summed(steps, term):
    body = lambda i, total: (i + 1, total + term(i))  # noqa: E731
    return tf.while_loop(lambda i, _: i < steps, body, [0, tf.zeros([], tf.float64)])[1]


def prefix(edited, size=200):
    """`x[:i]` for the same sum under a mask."""
    x = tf.placeholder(tf.float64, [size])

    def term(i):
        part = x[:i] if edited else tf.where(tf.range(size) < i, x, tf.zeros_like(x))
        return tf.sin(tf.reduce_sum(part * part))

    return gradient_call(summed(size, term), x, RANDOM.normal(size=size))


def mask(edited, size=200):
    """`boolean_mask` for `where`."""
    x = tf.placeholder(tf.float64, [size])

    def term(i):
        kept = x > tf.cast(i, tf.float64) / size - 0.5
        part = tf.boolean_mask(x, kept) if edited else tf.where(kept, x, tf.zeros_like(x))
        return tf.sin(tf.reduce_sum(part * part))

    return gradient_call(summed(size, term), x, RANDOM.normal(size=size))


def rare_call(edited, steps=5000):
    """A `py_func` in a branch that runs once in 5,000 iterations."""
    x = tf.placeholder(tf.float64, [])

    def rare():
        one = tf.py_func(lambda: 1.0, [], tf.float64) if edited else tf.constant(1.0, tf.float64)
        return tf.reshape(one, [])

    def term(i):
        factor = tf.cond(tf.equal(i, steps // 2), rare, lambda: tf.constant(0.5, tf.float64))
        return tf.sin(x * tf.cast(i, tf.float64)) * factor

    return gradient_call(summed(steps, term), x, 0.3)


def eigenvalues(edited, steps=1000):
    """Eigenvalues of a 3 x 3 matrix for its Cholesky factor."""
    x = tf.placeholder(tf.float64, [3, 3])

    def term(i):
        matrix = tf.matmul(x, x, transpose_b=True) + tf.cast(i + 1, tf.float64) * np.eye(3)
        found = tf.linalg.eigvalsh(matrix) if edited else tf.linalg.diag_part(tf.cholesky(matrix))
        return tf.reduce_sum(tf.log(found))

    return gradient_call(summed(steps, term), x, RANDOM.normal(size=(3, 3)))


def fortieth_length(edited, length=1000):
    """The 40th length fed to one function, against the same length fed first."""
    xs = tf.placeholder(tf.float64, [None, 4])
    states = tf.scan(lambda h, x: tf.tanh(0.5 * h + x), xs, tf.zeros([4], tf.float64))
    y = tf.reduce_mean(states * states)
    function = tf.compile([xs], [y, *tf.gradients(y, xs)], backend="native")
    assert MOST_VERSIONS < 40
    for shorter in range(length - 39, length) if edited else ():
        function(np.zeros((shorter, 4)))
    array = RANDOM.normal(size=(length, 4))
    return lambda: function(array)


def longer_table(edited):
    """`(2 * xs)[i]` in the body, at ten times the length."""
    size = 10_000 if edited else 1000
    xs = tf.placeholder(tf.float64, [size])
    y = summed(size, lambda i: tf.square((2 * xs)[i]))
    return gradient_call(y, xs, RANDOM.normal(size=size))


def repeated(first, end, step, state):
    return tf.while_loop(lambda i, _: i < end, lambda i, x: (i + 1, step(i, x)), [first, state])[1]


def larger_table(edited):
    """A dynamic program that writes one cell at a time, with ten times the cells."""
    size = 316 if edited else 100
    costs = tf.placeholder(tf.float64, [size, size])

    def cell(i, j, table):
        best = tf.minimum(table[i - 1, j - 1], tf.minimum(table[i - 1, j], table[i, j - 1]))
        return tf.slice_update(table, (i, j), best + tf.square(costs[i, j]))

    def row(i, table):
        return repeated(1, size, lambda j, table: cell(i, j, table), table)

    y = repeated(1, size, row, costs)[-1, -1]
    return gradient_call(y, costs, RANDOM.normal(size=(size, size)))


def elimination(edited, size=100):
    """Gaussian elimination that writes to a corner, for one that shrinks its matrix."""
    matrix = tf.placeholder(tf.float64, [size, size])

    def step(k, state):
        a, total = state
        j = k if edited else 0
        rest = a[j + 1 :, j + 1 :] - (a[j + 1 :, j] / a[j, j])[:, None] * a[j, j + 1 :]
        following = tf.slice_update(a, np.s_[j + 1 :, j + 1 :], rest) if edited else rest
        return following, total + tf.log(a[j, j])

    _, y = repeated(0, size, step, (matrix, tf.zeros([], tf.float64)))
    return gradient_call(y, matrix, RANDOM.normal(size=(size, size)) + size * np.eye(size))


def stencil(edited, size=1000, steps=1000):
    """`u[1:-1] += ...` for a `concat` of the new interior and the old ends."""
    start = tf.placeholder(tf.float64, [size])

    def step(_, u):
        inner = u[1:-1] + 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        if edited:
            return tf.slice_update(u, np.s_[1:-1], inner)
        return tf.concat([u[:1], inner, u[-1:]], 0)

    y = tf.reduce_sum(repeated(0, steps, step, start) ** 2)
    return gradient_call(y, start, RANDOM.normal(size=size))


def tall_jacobian(edited, size=5000):
    """`jacobian` of 5,000 results by 4 inputs: "auto" against "forward"."""
    x, times = tf.placeholder(tf.float64, [4]), np.linspace(0, 1, size)
    y = x[0] * tf.exp(-x[1] * times) * tf.sin(x[2] * times + x[3])
    function = tf.compile([x], tf.jacobian(y, x, mode="auto" if edited else "forward"), "native")
    array = RANDOM.normal(size=4)
    return lambda: function(array)


CASES = [prefix, mask, rare_call, eigenvalues, fortieth_length, longer_table, tall_jacobian]
CASES += [larger_table, elimination, stencil]


def seconds(call):
    call()
    count = max(1, int(0.02 / timeit.timeit(call, number=1)))
    return min(timeit.repeat(call, number=count, repeat=9)) / count


def main():
    print(f"{'case':18}{'edited, ms':>12}{'twin, ms':>12}{'ratio':>8}")
    for case in CASES:
        if case.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tf.Graph().as_default():
                edited, twin = seconds(case(True)), seconds(case(False))
            print(f"{case.__name__:18}{1e3 * edited:12.4f}{1e3 * twin:12.4f}{edited / twin:8.2f}")


if __name__ == "__main__":
    main()
