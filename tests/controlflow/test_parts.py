"""A loop that reads or writes parts of a matrix never makes or keeps a whole one, at any order.

Each program is written once. With NumPy's functions and Python's loops it is its own reference.
"""

import functools
from types import SimpleNamespace

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.program import Instruction, walk
from tests.compiler.programs import fed, loops, names, optimized
from tests.differences import directional
from tests.samples import numbers
from tests.samples.arrays.subscripts import assigned

N = 9


def while_loop(first, end, step, state):
    return tf.while_loop(lambda i, _: i < end, lambda i, x: (i + 1, step(i, x)), (first, state))[1]


GRAPH = SimpleNamespace(
    loop=while_loop,
    cond=tf.cond,
    put=tf.slice_update,
    scatter=lambda x, place, value: tf.tensor_scatter_nd_update(x, [place], [value]),
    add_at=lambda x, place, value: tf.tensor_scatter_nd_add(x, [place], [value]),
    take=tf.gather,
    sin=tf.sin,
    sum=tf.reduce_sum,
)
PLAIN = SimpleNamespace(
    loop=lambda first, end, f, x: functools.reduce(lambda x, i: f(i, x), range(first, end), x),
    cond=lambda holds, first, second: first() if holds else second(),
    put=assigned,
    scatter=assigned,
    add_at=lambda x, place, value: assigned(x, place, x[place] + value),
    take=lambda x, indices, axis: np.take(x, indices, axis),
    sin=np.sin,
    sum=np.sum,
)


def elimination(m, a):
    def step(k, a):
        factors = a[k + 1 :, k] / a[k, k]
        return m.put(a, np.s_[k + 1 :, k:], a[k + 1 :, k:] - factors[:, None] * a[k, k:])

    return m.loop(0, N - 1, step, a + 9 * np.eye(N))


def table_by_cells(m, a):
    def cell(i, j, t):
        return m.cond(
            (i + j) % 3 > 0,
            lambda: m.scatter(t, (i, j), m.sin(t[i - 1, j - 1]) * a[i, j]),
            lambda: m.add_at(t, (i, j), t[i, j - 1] * t[i - 1, j]),
        )

    return m.loop(1, N, lambda i, t: m.loop(1, N, functools.partial(cell, i), t), a)


def read_in_an_inner_loop(m, a):
    def step(i, t):
        total = m.loop(0, i, lambda k, total: total + m.sin(t[i, k] * t[i, i]), a[0, 0])
        return m.put(t, (i, i), total)

    return m.loop(0, N, step, a)


def stencil(m, a):
    def step(_, u):
        return m.put(u, np.s_[1:-1], u[1:-1] + 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2]))

    return m.loop(0, 5, step, a)


def element_of_a_result(m, a):
    return m.loop(0, N, lambda i, total: total + m.sin(a * total + 1)[i, 0], a[0, 0])


def row_of_a_result(m, a):
    column = a[:, :1]
    return m.loop(0, N, lambda i, h: m.sin(a * h + column)[i], a[0])


def gathered_from_a_result(m, a):
    def step(i, h):
        return m.take(m.sin(a * h) * a, [i, i], axis=1)[:, 0]

    return m.loop(0, N, step, a[0])


def window_of_the_state(m, a):
    return m.loop(0, N - 3, lambda i, x: m.put(x, (i, i), m.sum(m.sin(x * a)[i : i + 3, 1])), a)


def sweeps(m, a):
    """Every write needs all of the matrix, in two of its versions."""

    def step(i, x):
        y = m.put(x, np.s_[i, 1:], m.sin(m.sum(x * a) / 50))
        y = m.add_at(
            y, (i, i), m.cond(i % 2 > 0, lambda: m.sin(m.sum(y * y) / 50), lambda: x[0, 0])
        )
        return m.scatter(y, (0, i), y[i, 0])

    return m.loop(0, 2, lambda _, x: m.loop(0, 3, step, x), a) * 0.1


WRITES = [elimination, table_by_cells, read_in_an_inner_loop, stencil]
PICKS = [element_of_a_result, row_of_a_result, gathered_from_a_result, window_of_the_state]
POINT, ALONG = numbers(N, N, low=-1, high=1), numbers(N, N, low=-1, high=1, seed=1)


def two_orders(program, a):
    orders = [tf.reduce_sum(tf.sin(program(GRAPH, a)))]
    for _ in range(2):
        orders.append(tf.reduce_sum(tf.gradients(orders[-1], a)[0] * ALONG))
    return orders


def check_values(program, shape, backend):
    def value(x):
        return np.sum(np.sin(program(PLAIN, x)))

    def slope(x):
        return directional(value, [x], [ALONG])

    a = fed(*shape)
    wanted = value(POINT), slope(POINT), directional(slope, [POINT], [ALONG])
    np.testing.assert_allclose(
        tf.compile([a], two_orders(program, a), backend)(POINT), wanted, 1e-5
    )


@pytest.mark.parametrize("program", [read_in_an_inner_loop, sweeps, *PICKS[1:]])
def test_two_orders_match_differences(program):
    check_values(program, [N, N], "numpy")


@pytest.mark.full
@pytest.mark.parametrize("shape", [[N, N], [None, None]])
@pytest.mark.parametrize("program", [*WRITES, *PICKS, sweeps])
def test_two_orders_match_differences_in_c(program, shape):
    check_values(program, shape, "native")


@pytest.mark.parametrize(
    "program", [pytest.param(elimination, marks=pytest.mark.full), *WRITES[1:], *PICKS]
)
def test_no_iteration_makes_a_whole_matrix(program):
    inside = walk(loops(optimized(two_orders(program, fed(N, N)))))
    for node in inside:
        if isinstance(node, Instruction) and node.primitive.fresh:
            assert node.outputs[0].spec.depth or node.outputs[0].spec.shape != (N, N), node


def test_elimination_keeps_no_matrix_and_a_linear_stencil_keeps_nothing():
    a = fed(N, N)
    nodes = walk(optimized(two_orders(elimination, a)[1]).block.nodes)
    assert 2 not in {x.spec.rank for node in nodes for x in node.outputs if x.spec.depth}
    assert "ListNew" not in names(optimized(two_orders(stencil, a)))


def rows_from_the_whole(m, a):
    return m.loop(0, N, lambda i, x: m.put(x, i, m.sum(x * a)), a)


def test_writes_are_undone_where_a_rule_needs_the_whole_matrix():
    nodes = walk(optimized(two_orders(rows_from_the_whole, fed(N, N))[1]).block.nodes)
    assert 2 not in {x.spec.rank for node in nodes for x in node.outputs if x.spec.depth}


def test_undoing_does_not_depend_on_the_result_that_the_user_has(run):
    a = fed(N, N)
    last = rows_from_the_whole(GRAPH, a)
    (slope,) = tf.gradients(last, a, ALONG)
    assert tf.gradients(slope, last) == [None]
    np.testing.assert_array_equal(run(slope, {a: POINT, last: ALONG}), run(slope, {a: POINT}))


def test_what_is_undone_and_never_used_adds_nothing(run):
    a = tf.constant(np.r_[0.0, np.ones(99)])

    def step(i, state):
        x = tf.slice_update(state[0], i, 0)
        return x, state[1] + tf.reduce_sum(x**4)  # Each element that is left adds its a**2.

    (first,) = tf.gradients(while_loop(0, 2, step, (tf.sqrt(a), np.float64(0)))[1], a)
    found = run([first, *tf.gradients(first, a)])
    np.testing.assert_allclose(found, [[0, 2, *[4] * 98]] * 2)


def test_what_is_not_picked_from_a_result_adds_nothing(run):
    array = np.r_[1.0, 4.0, np.zeros(98)]
    xs, weights = tf.constant(array), np.r_[1.0, 1.0, np.zeros(98)]
    total = while_loop(0, 3, lambda i, total: total + (tf.sqrt(xs) * weights)[i], np.float64(0))
    (first,) = tf.gradients(total, xs)
    first, second = run([first, *tf.gradients(first, xs)])
    assert first.tolist() == [1 / 2, 1 / 4, *[0] * 98]
    assert second.tolist() == [-1 / 4, -1 / 32, *[0] * 98]


def test_a_result_that_is_picked_from_keeps_its_overridden_rule(graph, run):
    xs = tf.ones([100])

    def step(i, total):
        with graph.gradient_override_map({"Square": "Neg"}):
            return total + (3 * tf.square(xs))[i]

    assert run(tf.gradients(while_loop(0, 2, step, 0.0), xs))[0][:3].tolist() == [-3, -3, 0]


def test_inside_a_body_a_result_that_is_picked_from_can_still_be_a_stop(run):
    xs = tf.ones([100])

    def step(i, _):
        cubes = xs**3
        (slope,) = tf.gradients(cubes[i] ** 2, xs)  # 2 * cubes * 3 * xs**2
        return tf.gradients(slope, xs, stop_gradients=cubes)[0][i]

    assert run(while_loop(0, 2, step, 0.0)) == 12


@pytest.mark.full
def test_in_c_a_slice_that_is_read_after_a_write_has_the_old_elements():
    def step(i, state):
        x, total = state
        old, negated = x[1:], -x[:-1]
        x = tf.slice_add(x, np.s_[1:], negated)  # What is added overlaps where it goes.
        return x, total + old * x[:-1]

    start = fed(4)
    found = tf.compile([start], while_loop(0, 1, step, (start, np.zeros(3))), "native")
    assert [x.tolist() for x in found([1.0, 3.0, 7.0, 15.0])] == [[1, 2, 4, 8], [3, 14, 60]]


def test_outside_a_loop_only_the_picked_part_is_computed_too():
    program = optimized(tf.exp(fed(100, 3) * fed(3))[7])
    assert names(program) == ["StridedSlice", "Mul", "Exp"]


def test_a_users_rule_gets_the_whole_of_a_result_that_is_picked_from(run):
    centred = tf.define_op(
        "Centred",
        np.positive,
        infer=lambda x: (x.dtype, [x.shape[0]]),
        gradient=lambda op, grad: grad - tf.reduce_mean(grad),
    )
    xs = tf.constant(np.ones(100))
    total = while_loop(0, 2, lambda i, total: total + centred(xs)[i], np.float64(0))
    np.testing.assert_allclose(run(tf.gradients(total, xs))[0], (np.arange(100) < 2) - 0.02)


def test_a_rule_may_give_the_written_array_itself(run):
    def step(i, state):
        x, y = state
        return tf.slice_update(x, i, 5), tf.custom_gradient(lambda y: (y + 1, lambda _: x))(y)

    start = tf.zeros([100])
    (slope,) = tf.gradients(while_loop(0, 2, step, (tf.range(100.0), start))[1], start)
    assert run(slope).tolist() == list(range(100))
