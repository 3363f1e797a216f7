"""What a program's structure leaves out adds exactly zero, in both modes and at every order.

Each program sums `f` over the last two of four elements. The first two hold points at which `f` is
singular, so its derivatives are those of `f` in the last two places, and zero in the first two.
"""

import functools

import numpy as np
import pytest
import sympy

import autodiff as tf

KEEP = np.array([False, False, True, True])
GOOD = np.array([0.25, 0.5])
ORDERS = 3

# The function, its formula, and two points at which a derivative of it is not finite.
FUNCTIONS = {
    "sqrt": (tf.sqrt, sympy.sqrt, [0, -1]),
    "log": (tf.log, sympy.log, [0, np.nan]),
    "power": (lambda x: x**1.5, lambda x: x**1.5, [0, -1]),
    "quotient": (lambda x: 1 / x, lambda x: 1 / x, [0, np.nan]),
    "acos": (tf.acos, sympy.acos, [1, 2]),
    "exp": (tf.exp, sympy.exp, [1000, np.inf]),
    "smooth": (lambda x: tf.sin(x) * tf.square(x), lambda x: sympy.sin(x) * x**2, [np.inf, np.nan]),
    "chain": (
        lambda x: tf.tanh(tf.sqrt(x * x * x)),
        lambda x: sympy.tanh(x * sympy.sqrt(x)),
        [0, -1],
    ),
    "norm": (
        lambda x: tf.norm(tf.stack([x, x * x], -1), axis=-1),
        lambda x: sympy.sqrt(x**2 + x**4),
        [0, np.nan],
    ),
}


def array_of(v):
    return tf.TensorArray(v.dtype, 4).unstack(v)


def loop(count, step, state, **options):
    body = lambda i, s: (i + 1, step(i, s))  # noqa: E731
    return tf.while_loop(lambda i, _: i < count, body, (0, state), **options)[1]


def overwritten_array(v):
    zero = tf.constant(0, v.dtype)
    return array_of(v).write(0, zero).write(1, zero).stack()


ZERO = np.float64(0)
STRUCTURES = {
    "where": lambda v: tf.where_v2(KEEP, v, 0),
    "slice": lambda v: v[2:],
    "block": lambda v: tf.slice(v, [2], [2]),
    "elements": lambda v: v[2] + v[3],
    "split": lambda v: tf.split(v, 2)[1],
    "unstack": lambda v: tf.add_n(tf.unstack(v, 4)[2:]),
    "gather": lambda v: tf.gather(v, [3, 2]),
    "gather columns": lambda v: tf.gather(v[None], [3, 2], axis=1),
    "gather_nd": lambda v: tf.gather_nd(tf.reshape(v, [2, 2]), [[1, 0], [1, 1]]),
    "boolean_mask": lambda v: tf.boolean_mask(v, KEEP),
    "partition": lambda v: tf.dynamic_partition(v, [0, 0, 1, 1], 2)[1],
    "stitch": lambda v: tf.dynamic_stitch([[0, 1, 2, 3], [0, 1]], [v, np.zeros(2)]),
    "overwritten": lambda v: tf.tensor_scatter_nd_update(v, [[0], [1]], np.zeros(2)),
    "overwritten slice": lambda v: tf.slice_update(v, np.s_[:2], 0),
    "segments": lambda v: tf.unsorted_segment_sum(v, [-1, -1, 0, 0], 1),
    "diagonal": lambda v: tf.diag_part(tf.reshape(tf.gather(v, [2, 0, 1, 3]), [2, 2])),
    "band": lambda v: tf.matrix_band_part(tf.reshape(tf.gather(v, [2, 0, 1, 3]), [2, 2]), 0, 0),
    "running sum": lambda v: tf.cumsum(v, reverse=True)[2],
    "running product": lambda v: tf.cumprod(tf.concat([v[3:], v[:3]], 0))[0] + v[2],
    "constant mask": lambda v: v * KEEP.astype(float),
    "cast mask": lambda v: tf.cast(KEEP, v.dtype) * v,
    "array read": lambda v: array_of(v).read(2) + array_of(v).read(3),
    "array gather": lambda v: array_of(v).gather([2, 3]),
    "array overwritten": overwritten_array,
    "loop over rows": lambda v: loop(2, lambda i, s: s + v[i + 2], ZERO),
    "branch in a loop": lambda v: loop(
        4, lambda i, s: tf.cond(i < 2, lambda: s, lambda: s + v[i]), ZERO
    ),
    "overwritten in a loop": lambda v: loop(
        2, lambda i, s: tf.tensor_scatter_nd_update(s, [[i]], np.zeros(1)), v
    ),
    "elements overwritten in a loop": lambda v: loop(2, lambda i, s: tf.slice_update(s, i, 0), v),
    "branch": lambda v: tf.cond(tf.size(v) > 0, lambda: v[2:], lambda: v[:2]),
}


def rotated(v):
    return tf.concat([v[1:], v[:1]], 0)


def last_of(f, x):
    """Each element is overwritten twice by a singular one before it gets its own."""
    return loop(3, lambda i, _: f(tf.where_v2(i < 2, x[0], x)), x)


# Ways to apply `f` to each element of x.
PLACES = {
    "plain": lambda f, x: f(x),
    "map": lambda f, x: tf.map_fn(f, x),
    "scan": lambda f, x: tf.scan(lambda _, row: f(row), x, ZERO, reverse=True),
    "nested map": lambda f, x: tf.reshape(
        tf.map_fn(lambda row: tf.map_fn(f, row), tf.reshape(x, [2, 2])), [4]
    ),
    "loop variable": lambda f, x: loop(1, lambda _, s: f(s), x),
    "before a loop": lambda f, x: loop(4, lambda _, s: rotated(s), f(x)),
    "captured": lambda f, x: (lambda v: loop(2, lambda _, s: s + v / 2, tf.zeros_like(x)))(f(x)),
    "first iteration": lambda f, x: loop(
        5, lambda i, s: tf.cond(i < 1, lambda: f(s), lambda: rotated(s)), x
    ),
    "checkpointed": lambda f, x: loop(
        5, lambda i, s: tf.cond(i < 1, lambda: f(s), lambda: rotated(s)), x, checkpoints=2
    ),
    "branch": lambda f, x: tf.cond(x[3] > 0, lambda: f(x), lambda: x),
    "last iteration": last_of,
    "own rule": lambda f, x: with_own_rule(f)(x),
}


def with_own_rule(f):
    @tf.custom_gradient
    def wrapped(u):
        slope = tf.gradients(f(u), u)[0]
        return tf.stop_gradient(f(u)), lambda grad: grad * slope

    return wrapped


@functools.cache
def expected(name):
    t = sympy.Symbol("t", positive=True)
    slopes = [FUNCTIONS[name][1](t).diff(t, order + 1) for order in range(ORDERS)]
    return np.array([[0, 0, *(float(slope.subs(t, point)) for point in GOOD)] for slope in slopes])


def back(y, x):
    return tf.convert_to_tensor(tf.gradients(y, x)[0])


def along(y, x):
    return tf.jvp(y, x, tf.ones_like(x))[0]


def check(session, function, structure, place, modes, shape=(4,)):
    """`modes` gives each order in turn. Each term has one element, so sums lose nothing."""
    f, _, bad = FUNCTIONS[function]
    x = tf.placeholder(tf.float64, shape)
    orders = [tf.reduce_sum(STRUCTURES[structure](PLACES[place](f, x)))]
    for mode in modes:
        orders.append(mode(orders[-1], x))
    found = session.run(orders[1:], {x: [*bad, *GOOD]})
    for order, (got, want) in enumerate(zip(found, expected(function), strict=False)):
        message = f"order {order + 1} of {function}, {structure}, {place}"
        np.testing.assert_allclose(got, want if got.ndim else want.sum(), 1e-9, err_msg=message)


@pytest.fixture
def on_numpy():
    with tf.Session(backend="numpy") as session:
        yield session


@pytest.mark.parametrize("structure", STRUCTURES)
def test_each_structure_leaves_elements_out(on_numpy, structure):
    check(on_numpy, "sqrt", structure, "plain", [back, back, back])
    check(on_numpy, "smooth", structure, "plain", [along, back], shape=[None])


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("structure", ["slice", "constant mask"])
def test_no_function_lets_an_unused_element_in(on_numpy, function, structure):
    check(on_numpy, function, structure, "plain", [back, along, back])


@pytest.mark.parametrize("place", PLACES)
def test_the_promise_holds_across_control_flow(on_numpy, place):
    check(on_numpy, "sqrt", "slice", place, [back, back])
    check(on_numpy, "log", "constant mask", place, [along])


@pytest.mark.parametrize("place", ["map", "first iteration"])
def test_masks_run_as_c(place):
    with tf.Session(backend="native") as session:
        check(session, "sqrt", "array gather", place, [back, back])


@pytest.mark.full
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("structure", STRUCTURES)
def test_each_structure_in_each_place(on_numpy, structure, place):
    index = list(STRUCTURES).index(structure) + list(PLACES).index(place)
    function = list(FUNCTIONS)[index % len(FUNCTIONS)]
    modes = [[back, back, back], [back, along], [along, back], [along, along]][index % 4]
    check(on_numpy, function, structure, place, modes)
