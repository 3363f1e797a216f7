import numpy as np

import autodiff as tf
from tests.compiler.programs import fed, loops, names, optimized


def nested(x, counts, outer=1):
    """Multiplies by sin(x) and by cos(x) once in each innermost iteration, and counts those."""
    if not counts:
        return lambda y: y * tf.sin(x + 0 * y) * tf.cos(x + 0 * y)

    def run(y):
        body = lambda i, y: (i + 1, nested(x, counts[1:], i)(y))  # noqa: E731
        return tf.while_loop(lambda i, _: i < counts[0] - outer, body, (0, y))[1]

    return run


def test_nested_loops_add_to_one_stack_of_records(backend):
    x = fed()
    y = nested(x, [5, 3, 3])(x)
    (slope,) = tf.gradients(y, x)
    program = optimized(slope)
    depths = {value.spec.depth for loop in loops(program) for value in loop.state}
    assert (depths, names(loops(program)[2].body.nodes).count("ListAppend")) == ({0, 1}, 0)
    n = sum(3 - j for i in range(4) for j in range(3 - i))
    factor, a = np.sin(0.8) / 2, 0.4
    expected = factor**n + a * n * factor ** (n - 1) * np.cos(0.8)
    np.testing.assert_allclose(tf.compile([x], slope, backend)(a), expected)


def test_a_record_gives_back_each_number_in_its_own_dtype(backend):
    x, table = fed(dtype=tf.float32), np.arange(1.0, 4.0, dtype=np.float32)

    def step(i, y):
        row = tf.gather(x * table, i % 3)
        return i + 2**30 - 1, tf.where(i > 0, y * row, y * x)

    y = tf.while_loop(lambda i, _: i >= 0, step, (1, x), maximum_iterations=2)[1]
    assert "AppendRecord" in names(optimized(tf.gradients(y, x)))
    (slope,) = tf.compile([x], tf.gradients(y, x), backend)(0.5)
    assert (slope, slope.dtype) == (3 * 4 * 0.5**2, np.float32)
