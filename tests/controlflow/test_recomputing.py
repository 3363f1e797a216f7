import tracemalloc

import numpy as np
import pytest

import autodiff as tf

POINT = np.array([0.5, -1.5, 2.0])


@pytest.fixture
def x():
    return tf.placeholder(tf.float64, [3], name="x")


def reverse(y, x):
    return tf.gradients(y, x)[0]


def forward(y, x):
    return tf.jvp(y, x, tf.ones_like(x))[0]


def repeated(step, x, count, **options):
    return tf.while_loop(lambda _: True, step, [x], maximum_iterations=count, **options)


square = tf.recompute_grad(lambda y: y * y)
FOURTH_POWERS = {
    "twice": lambda x: square(square(x)),
    "nested": tf.recompute_grad(lambda x: square(x) * x * x),
    "in a loop": lambda x: repeated(square, x, 2),
    "in a checkpointed loop": lambda x: repeated(square, x, 2, checkpoints=1),
    "around a loop": tf.recompute_grad(lambda x: repeated(tf.square, x, 2)),
    "in map_fn": lambda x: tf.map_fn(lambda y: square(y * y), x),
    "in vmap": tf.vmap(lambda y: square(y * y)),
}


@pytest.mark.parametrize("name", FOURTH_POWERS)
def test_it_has_three_orders_in_any_mix_of_modes(name, x, run):
    ys = [FOURTH_POWERS[name](x)]
    for expected in (4 * POINT**3, 12 * POINT**2, 24 * POINT):
        ys = [mode(y, x) for y in (ys[0], *ys[1:][-1:]) for mode in (reverse, forward)]
        np.testing.assert_allclose(run(ys, {x: POINT}), [expected] * len(ys))


def test_it_has_a_jacobian_in_either_mode(x, run):
    for mode in ("forward", "reverse"):
        jacobian = tf.jacobian(square(tf.sin(x)), x, mode=mode)
        np.testing.assert_allclose(run(jacobian, {x: POINT}), np.diag(np.sin(2 * POINT)))


def peak_in_arrays(function, array):
    """Of the first call, which makes the workspace of C, but after compiling."""
    function.explain(array)
    tracemalloc.start()
    function(array)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / array.nbytes


def test_memory_is_that_of_the_inputs_and_of_one_function(backend):
    blocks, layers, start = 5, 5, np.full((400, 400), 0.1)
    x, weights = tf.placeholder(tf.float64, start.shape), tf.constant(start / 50)

    def block(y):
        for _ in range(layers):
            y = tf.tanh(y @ weights)
        return y * tf.random_uniform(start.shape, dtype=tf.float64)

    def peak(block):
        y = x
        for _ in range(blocks):
            y = block(y)
        return peak_in_arrays(tf.compile([x], [tf.reduce_sum(y), reverse(y, x)], backend), start)

    assert peak(tf.recompute_grad(block)) < blocks + layers + 8 < blocks * layers < peak(block)


def test_a_loop_stacks_only_its_inputs(x):
    w = tf.Variable(np.float64(0.5))

    def step(y):
        return tf.sin(tf.sin(tf.sin(y * w) * w) * w)

    def stacks(step):
        slopes = tf.gradients(repeated(step, x, 4), [x, w])
        return tf.compile([x], slopes).explain(POINT).regions[0].stacks

    assert (stacks(tf.recompute_grad(step)), stacks(step)) == (1, 6)


def test_no_effect_happens_twice_and_the_gradient_has_the_values_that_the_function_had(x, session):
    count, calls = tf.Variable(np.float64(1)), []

    @tf.recompute_grad
    def noisy(y):
        asked = tf.py_func(lambda: calls.append(0) or 2.0 + len(calls), [], tf.float64)
        with tf.control_dependencies([count.assign_add(1)]):
            factor = count * tf.reshape(asked, []) * tf.random_uniform([3], 1, 2, tf.float64)
        return y * y * factor

    y = noisy(noisy(x))
    session.run(count.initializer)
    value, slope = session.run([y, reverse(y, x)], {x: POINT})
    np.testing.assert_allclose(slope, 4 * value / POINT)
    assert (len(calls), session.run(count)) == (2, 3)


def test_variables_that_it_makes_get_gradients_and_rows_stay_rows(session):
    @tf.recompute_grad
    def embedded(ids):
        table = tf.get_variable("table", initializer=[1.0, 2.0, 3.0])
        return tf.square(tf.gather(table, ids))

    (rows,) = tf.gradients(embedded(np.array([2, 0])), tf.trainable_variables())
    session.run(tf.global_variables_initializer())
    rows = session.run(rows)
    assert (rows.indices.tolist(), rows.values.tolist()) == ([2, 0], [6, 2])


def test_what_is_not_used_adds_nothing(x, run):
    roots, _ = tf.recompute_grad(lambda y: (tf.sqrt(y), tf.log(-y)))(x)
    np.testing.assert_allclose(run(reverse(roots[::2], x), {x: POINT}), [0.5**0.5, 0, 0.125**0.5])


def test_it_takes_and_gives_nests_and_keywords(x, run):
    def parts(pair, *, value):
        return {"sum": pair[0] + pair[1], "rest": [None, len(value), pair[1].shape.ndims]}

    result = tf.recompute_grad(parts)((x, POINT), value="abc")
    assert result["rest"][0] is None and run(result["rest"][1:]) == [3, 1]
    np.testing.assert_array_equal(run(result["sum"], {x: POINT}), 2 * POINT)
    assert tf.recompute_grad(parts).__wrapped__ is parts
    with pytest.raises(TypeError, match="takes a function"):
        tf.recompute_grad(x)


def test_the_decorator_of_contrib_takes_hints_and_says_that_it_is_not_recomputing(x, run):
    @tf.contrib.layers.recompute_grad(use_data_dep=True)
    def cube(y, is_recomputing):
        assert is_recomputing is False
        return y * y * y

    np.testing.assert_allclose(run(reverse(cube(x), x), {x: POINT}), 3 * POINT**2)


@pytest.mark.parametrize("name", FOURTH_POWERS)
def test_it_and_its_gradient_have_formulas(name, x):
    y, symbols = FOURTH_POWERS[name](x), tf.to_sympy(x)
    assert list(tf.to_sympy(y)) == [symbol**4 for symbol in symbols]
    assert list(tf.to_sympy(reverse(y, x))) == [4 * symbol**3 for symbol in symbols]
