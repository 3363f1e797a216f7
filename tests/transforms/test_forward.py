import itertools
import tracemalloc

import numpy as np
import pytest

import autodiff as tf
from tests.gradients.test_masks import BODIES, PATHS, POINT, ROOT_DERIVATIVES


def repeated(step, start, count):
    return tf.while_loop(lambda i, _: i < count, lambda i, s: (i + 1, step(s)), (0, start))[1]


def slope(y, x):
    return tf.jvp(y, x, tf.ones_like(x))[0]


def test_each_y_gets_the_sum_over_the_xs_or_none(run):
    a, b, other = tf.constant(2.0), tf.constant([1.0, 3.0]), tf.constant(1.0)
    found = tf.jvp([a * b, a, tf.sign(a), other, tf.floor(a)], [a, b], [10.0, [1.0, 2.0]])
    assert [np.array(x).tolist() for x in run(found[:3])] == [[12, 34], 10, 0]
    assert found[3:] == [None, None]


def test_an_x_that_depends_on_another_moves_with_both(run):
    x = tf.constant(3.0)
    square = x * x
    assert run(tf.jvp(2 * square, [x, square], [1.0, 10.0])) == [32]


@pytest.mark.parametrize(
    ("vs", "error", "cause"),
    [
        (lambda: [tf.ones([3])], ValueError, "shapes must be equal"),
        (lambda: [1.0], ValueError, "shapes must be equal"),
        (lambda: [tf.ones([2], tf.float64)], TypeError, "dtypes must be equal"),
        (lambda: [tf.ones([2])] * 2, ValueError, "2 vs for 1 xs"),
    ],
)
@pytest.mark.parametrize("product", [tf.jvp, tf.hvp])
def test_a_direction_that_does_not_fit_is_refused(product, vs, error, cause):
    x = tf.ones([2])
    with pytest.raises(error, match=cause):
        product(x * x, [x], vs())


@pytest.mark.parametrize("fed", [[1.0], 1.0, [[1.0, 2.0]]])
def test_a_fed_direction_is_not_broadcast(run, fed):
    x, v = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape of its x"):
        run(tf.jvp(x * x, x, v), {x: [1, 1], v: fed})


def test_an_integer_x_and_a_missing_rule_are_reported():
    count, x = tf.constant(1), tf.constant(1.0)
    with pytest.raises(TypeError, match="floats for x"):
        tf.jvp(tf.to_float(count), count, 1)
    with pytest.raises(LookupError, match="Python function"):
        slope(tf.py_func(np.sin, [x], tf.float32), x)


def test_nested_loops_have_three_orders_with_a_direction_that_the_loop_gave(session):
    x = tf.placeholder(tf.float64, [])
    y = repeated(lambda s: repeated(lambda t: t * x, s, 2), x, 3)  # x ** 7
    second = slope(slope(y, x), x)
    found = session.run([*tf.jvp(y, x, y), second, slope(second, x)], {x: 2})
    assert found == [7 * 2**13, 42 * 2**5, 210 * 2**4]


def test_a_loop_keeps_nothing_for_each_iteration():
    x, count = tf.placeholder(tf.float64, [200]), tf.placeholder(tf.int32, [])
    scale = tf.Variable(np.full(200, 0.5))

    def noisy(s):
        return tf.sin(s * tf.random_normal([], dtype=tf.float64))

    def step(s):
        return tf.cond(s[0] > 0, lambda: noisy(s) * scale + x, lambda: repeated(noisy, s, 2))

    f = tf.compile([x, count], slope(slope(repeated(step, x, count), x), x), backend="numpy")

    def peak(iterations):
        tracemalloc.start()
        f(np.ones(200), iterations)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    f(np.ones(200), 1)
    assert peak(1000) < peak(10) + 4000


def test_a_loop_has_the_draws_and_the_trip_count_of_the_first(session):
    x = tf.placeholder(tf.float64, [])

    def step(s):
        return repeated(lambda t: t * tf.random_uniform([], 1, 2, tf.float64), s, 2)

    y = tf.while_loop(lambda s: s < tf.random_uniform([], 20, 40, tf.float64), step, [x])
    for _ in range(3):
        np.testing.assert_allclose(*session.run([y, slope(y, x)], {x: 1}))


def test_effects_happen_once_and_reads_see_them(run, capsys):
    x, counter, calls = tf.constant(1.0), tf.Variable(0.0), []

    def step(s):
        noted = tf.py_func(lambda: calls.append(1) or np.float32(1), [], tf.float32)
        with tf.control_dependencies([counter.assign_add(1)]):
            return tf.Print(s, [], "step") * counter * tf.reshape(noted, [])

    y = repeated(step, x, 4)
    for fetches, want in [([y, slope(y, x)], [24, 24]), ([slope(y, x)], [24])]:
        run(counter.initializer)
        calls.clear()
        assert (run(fetches), run(counter), len(calls)) == (want, 4, 4)
        assert capsys.readouterr().err.count("step") == 4


def test_a_variable_moves_in_all_its_reads(run):
    w = tf.Variable([2.0, 3.0])
    y = repeated(lambda s: s * w, tf.gather(w, [0, 1]), 2)
    run(w.initializer)
    first = slope(y, w)
    found = run([first, slope(first, w), tf.convert_to_tensor(tf.gradients(first, w)[0])])
    np.testing.assert_array_equal(found, [[12, 27], [12, 18], [12, 18]])


@tf.custom_gradient
def opaque_square(x):
    twice = 2 * x
    return tf.reshape(tf.py_func(np.square, [x], x.dtype), []), lambda grad: grad * twice


@pytest.mark.parametrize("body", ["top", "loop", "branch"])
def test_a_custom_gradient_stands_for_its_function_at_two_orders(run, body):
    x = tf.constant(3.0)
    y = {
        "top": lambda: opaque_square(opaque_square(x)),
        "loop": lambda: repeated(opaque_square, x, 2),
        "branch": lambda: tf.cond(x > 0, lambda: repeated(opaque_square, x, 2), lambda: x),
    }[body]()
    first = slope(y, x)
    assert run([first, slope(first, x), *tf.gradients(first, x)]) == [108, 108, 108]


@pytest.mark.parametrize("inner", [slope, lambda y, x: tf.gradients(y, x)[0]])
@pytest.mark.parametrize("outer", [slope, lambda y, x: tf.gradients(y, x)[0]])
def test_a_rule_may_take_derivatives_itself(run, inner, outer):
    @tf.custom_gradient
    def cube(x):
        y = x**3
        return y, lambda grad: grad * inner(y, x)

    x = tf.constant(2.0)
    assert run(outer(repeated(cube, x, 2), x)) == 9 * 2**8


def test_a_rule_that_is_not_linear_is_refused(run):
    x = tf.constant(1.0)
    clipped = tf.custom_gradient(lambda x: (x, lambda grad: tf.clip_by_value(grad, -1, 1)))
    with pytest.raises(ValueError, match="not linear"):
        slope(clipped(x), x)
    deaf = tf.custom_gradient(lambda x: (x, lambda grad: x))
    with pytest.raises(tf.errors.InvalidArgumentError, match="ignores its cotangent"):
        run(slope(deaf(x), x))
    flat = tf.custom_gradient(lambda x: (x, lambda grad: tf.zeros_like(x)))
    assert run(slope(flat(x), x)) == 0


@pytest.mark.parametrize(
    "rule", [tf.stop_gradient, lambda g: g + tf.round(g), lambda g: tf.to_float(tf.to_int32(g))]
)
def test_a_rule_that_hides_its_cotangent_is_refused(rule):
    x = tf.constant(1.0)
    with pytest.raises(ValueError, match="sends the cotangent through"):
        slope(tf.custom_gradient(lambda x: (x, rule))(x), x)


def test_a_rule_may_use_the_shape_of_its_cotangent_and_hide_it_in_a_custom_gradient(run):
    x = tf.placeholder(tf.float32, [None])
    double = tf.custom_gradient(lambda g: (tf.stop_gradient(2 * g), lambda h: 2 * h))
    y = tf.custom_gradient(lambda x: (x, lambda g: double(g) * tf.ones_like(g)))(x)
    assert run(tf.jvp(y, x, x)[0], {x: [3]}) == [6]


def test_inside_a_body_it_follows_captures_and_refuses_a_path_through_the_state(run):
    x = tf.constant(2.0)
    cube = x**3
    assert run(repeated(lambda s: s + slope(cube * x, x), 0.0, 2)) == 64
    assert run(repeated(lambda s: slope(s**3, s), 1.0, 2)) == 27
    with pytest.raises(ValueError, match="through a loop variable"):
        repeated(lambda s: slope(s * x, x), x, 2)


def reverse(y, x):
    return tf.convert_to_tensor(tf.gradients(y, x)[0])


@pytest.mark.parametrize("modes", [(slope, slope), (slope, reverse), (reverse, slope)])
def test_a_nan_that_is_not_selected_stays_out_in_any_mix_of_modes(run, modes):
    x = tf.placeholder(tf.float64, [3])

    def guarded(x):
        return tf.where_v2(x > 0, tf.sqrt(x), 0)

    ys = {name: path(x > 0, tf.sqrt(x)) for name, path in PATHS.items()}
    ys |= {name: body(guarded, x) for name, body in BODIES.items()}
    seconds = {name: modes[1](modes[0](y, x), x) for name, y in ys.items()}
    for name, second in run(seconds, {x: POINT}).items():
        assert np.count_nonzero(second) == 1, name
        np.testing.assert_allclose(np.sum(second), ROOT_DERIVATIVES[1], err_msg=name)


def test_a_real_singularity_stays_visible(run):
    x = tf.constant(0.0)
    assert np.isnan(run([slope(tf.sqrt(x) ** 2, x), slope(tf.sqrt(x * x), x)])).all()


def test_hvp_has_a_dense_block_for_each_x(run):
    a, table, unused = tf.constant(2.0), tf.Variable([1.0, 3.0]), tf.constant(0.0)
    y = repeated(lambda s: s * a, tf.gather(table, 1) ** 2, 2)
    *blocks, none = tf.hvp(y, [a, table, unused], [1.0, [5.0, 10.0], 1.0])
    run(table.initializer)
    assert [np.array(b).tolist() for b in run(blocks)] == [18 + 240, [0, 24 + 80]]
    assert none is None and run(tf.hvp(3 * a, a, 1.0)) == [0]


@pytest.mark.full
def test_a_long_chain_needs_no_recursion(run):
    x = y = tf.constant(1.0)
    for _ in range(1200):
        y = -y
    assert run(slope(y, x)) == 1


@pytest.mark.parametrize("shape", [(), (1,), (100,)])
def test_a_seeds_zero_keeps_out_an_infinite_slope_at_any_shape(run, shape):
    x = tf.constant(np.stack([np.ones(shape), np.full(shape, 1000.0)]))
    found = run(tf.jacobian(tf.reduce_sum(tf.exp(x[1])) + tf.reduce_sum(x[0]), x, mode="forward"))
    assert (found[0] == 1).all() and np.isposinf(found[1]).all()


@pytest.mark.parametrize("modes", list(map("".join, itertools.product("rf", repeat=3))))
@pytest.mark.parametrize(
    "first_root",
    [
        lambda x: tf.map_fn(tf.sqrt, x)[0],
        lambda x: tf.scan(lambda total, a: total + tf.sqrt(a), x, 0.0)[0],
    ],
)
def test_an_unused_iteration_adds_nothing_to_a_third_derivative(run, first_root, modes):
    y = first_root(x := tf.constant([1.0, 0, -1]))
    for mode in modes:
        y = tf.gradients(y, x)[0] if mode == "r" else tf.jvp(y, x, tf.ones_like(x))
    assert np.sum(run(y)) == 3 / 8
