import numpy as np
import pytest

import autodiff as tf


def test_a_custom_gradient_is_differentiated_again_in_a_loop(session):
    @tf.custom_gradient
    def cube(u):
        square = u * u
        return tf.stop_gradient(square * u), lambda grad: 3 * grad * square

    x = tf.placeholder(tf.float64, [])
    orders = [tf.foldl(lambda s, _: cube(s) * cube(x) / x**3, tf.range(2), x)]
    for _ in range(3):
        orders += tf.gradients(orders[-1], x)
    want = [1.2**9, 9 * 1.2**8, 72 * 1.2**7, 504 * 1.2**6]
    assert session.run(orders, {x: 1.2}) == pytest.approx(want)


def test_several_arguments_and_results(run):
    @tf.custom_gradient
    def swap(a, b, count):
        return {"first": b, "second": a}, lambda first, second: (10 * second, 100 * first, None)

    a, b = tf.constant(1.0), tf.constant(2.0)
    assert run(tf.gradients(swap(a, b, 3)["first"], [a, b])) == [0, 100]


def test_variables_get_the_gradients_that_the_function_gives_them(session):
    v, x = tf.Variable(3.0), tf.constant(2.0)

    @tf.custom_gradient
    def scaled(u):
        def gradient(grad, variables):
            assert [w.name for w in variables] == [v.name]
            return grad * v, [10 * grad * u]

        return u * v, gradient

    y = tf.foldl(lambda s, _: scaled(s), tf.range(1), x)
    to_x, to_v = tf.gradients(y, [x, v])
    session.run(v.initializer)
    assert session.run([to_x, to_v, *tf.gradients(to_x, v)]) == [3, 20, 1]


def test_a_function_that_reads_variables_must_take_them():
    v = tf.Variable(3.0)
    with pytest.raises(TypeError, match="keyword `variables`"):
        tf.custom_gradient(lambda u: (u * v, lambda grad: grad))(1.0)


def test_a_captured_tensor_gets_its_gradient_through_the_functions_own_ops(run):
    x = tf.constant(2.0)
    scale = x * x
    y = tf.custom_gradient(lambda u: (u * scale, lambda grad: grad * scale))(x)
    (slope,) = tf.gradients(y, x)
    assert run([slope, *tf.gradients(slope, x), *tf.jvp(y, x, 1.0)]) == [12, 12, 12]


def test_captures_that_depend_on_each_other_and_are_arguments_too_count_once(run):
    x = tf.constant(2.0)
    square = x * x
    cube = square * x
    frozen = tf.Variable(5.0, trainable=False)

    @tf.custom_gradient
    def product(u):
        return u * square * cube * frozen, lambda grad: grad * square * cube * frozen

    run(frozen.initializer)
    assert run(tf.gradients(product(square), [x, frozen])) == [5 * 7 * 2**6, 2**7]


def test_a_capture_behind_an_op_with_no_rule_is_an_error():
    x, scale = tf.constant(2.0), tf.constant(3.0)

    @tf.custom_gradient
    def scaled(u):
        return tf.py_func(np.multiply, [u, scale], tf.float32), lambda grad: grad * scale

    y = scaled(x)
    assert tf.gradients(y, x)[0] is not None
    with pytest.raises(LookupError, match="Python function"):
        tf.gradients(y, scale)


def bisected_root(a):
    def halved(low, high):
        middle = (low + high) / 2
        is_above = middle * middle > a
        return tf.where(is_above, low, middle), tf.where(is_above, middle, high)

    ends = tf.zeros_like(a), tf.stop_gradient(a) + 1
    return tf.while_loop(lambda *_: True, halved, ends, maximum_iterations=60)[0]


@tf.custom_gradient
def root_by_result(a):
    root = tf.stop_gradient(bisected_root(a))
    return root, lambda grad: grad / (2 * root)


@tf.custom_gradient
def root_by_what_follows_from_it(a):
    root = tf.stop_gradient(tf.sqrt(a))
    slope = 0.5 / root
    return root, lambda grad: grad * slope


@tf.custom_gradient
def root_by_what_it_copies(a):
    root = bisected_root(a)
    return tf.identity(root), lambda grad: grad / (2 * root)


@tf.custom_gradient
def root_by_its_residual(a):
    root = tf.stop_gradient(bisected_root(a))

    def rule(grad):
        residual = root * root - a
        by_root, by_a = tf.gradients(residual, [root, a])
        return -grad * by_a / by_root

    return root, rule


def twice(f, x, **options):
    return tf.while_loop(lambda i, _: i < 2, lambda i, s: (i + 1, f(s)), (0, x), **options)[1]


FOURTH_ROOTS = {
    "plain": lambda f, x: f(f(x)),
    "loop": twice,
    "checkpointed": lambda f, x: twice(f, x, checkpoints=2),
    "invariant": lambda f, x: twice(lambda _: f(f(x)), x),
    "branch": lambda f, x: tf.cond(x > 0, lambda: f(f(x)), lambda: x),
}
ROOTS = [root_by_result, root_by_what_follows_from_it, root_by_what_it_copies, root_by_its_residual]


@pytest.mark.parametrize("place", FOURTH_ROOTS)
@pytest.mark.parametrize("root", ROOTS)
def test_a_rule_sees_its_own_result_with_the_slope_that_it_gives(run, root, place):
    x = tf.placeholder(tf.float64, [])
    y = FOURTH_ROOTS[place](root, x)
    (back,), (along,) = tf.gradients(y, x), tf.jvp(y, x, 1.0)
    seconds = [*tf.gradients(back, x), *tf.gradients(along, x), *tf.jvp([back, along], x, 1.0)]
    found = run([back, along, *seconds, *tf.gradients(seconds[0], x)], {x: 16})
    first, second, third = 16**-0.75 / 4, -3 * 16**-1.75 / 16, 21 * 16**-2.75 / 64
    assert found == pytest.approx([first] * 2 + [second] * 4 + [third], rel=1e-12)


def test_a_sparse_hessian_has_the_entries_that_come_from_the_rules_own_result(run):
    x = tf.placeholder(tf.float64, [2])
    hessian = tf.sparse_hessian(tf.reduce_sum(root_by_what_follows_from_it(x)), x)
    found = run(tf.sparse_tensor_to_dense(hessian), {x: [4, 1]})
    np.testing.assert_allclose(found, np.diag([-1 / 32, -1 / 4]))


def test_a_rule_may_differentiate_its_own_function(run):
    @tf.custom_gradient
    def doubled_slope(u):
        y = tf.sin(u)
        return y, lambda grad: 2 * tf.gradients(y, u, grad)[0]

    x = tf.constant(0.5, tf.float64)
    (slope,) = tf.gradients(doubled_slope(x), x)
    assert run([slope, *tf.gradients(slope, x)]) == pytest.approx(
        [2 * np.cos(0.5), -2 * np.sin(0.5)]
    )


def test_a_method_may_have_a_custom_gradient(run):
    class Clipped:
        limit = 0.5

        @tf.custom_gradient
        def __call__(self, u):
            return u, lambda grad: tf.minimum(grad, self.limit)

    x = tf.constant(1.0)
    assert run(tf.gradients(Clipped()(x), x)) == [0.5]


def test_the_wrong_number_of_gradients_is_refused():
    x = tf.constant(np.ones(2))
    y = tf.custom_gradient(lambda a, b: (a + b, lambda grad: grad))(x, x)
    with pytest.raises(ValueError, match="1 gradients for 2 arguments"):
        tf.gradients(y, x)


def test_the_hessian_of_a_linear_function_is_zeros_and_of_no_function_none(run):
    x, unused = tf.ones([2, 1]), tf.ones([2])
    linear, none = tf.hessians(3 * x, [x, unused])
    assert none is None
    assert run(linear).shape == (2, 1, 2, 1) and not run(linear).any()


PLACES = {
    "top": lambda f, x: f(x),
    "cond": lambda f, x: tf.cond(x > 0, lambda: f(x), lambda: x),
    "loop": lambda f, x: tf.foldl(lambda s, _: f(s), tf.range(1), x),
    "captured": lambda f, x: tf.foldl(lambda s, _: s + f(x) / 2, tf.range(2), 0 * x),
    "nested": lambda f, x: PLACES["loop"](lambda s: PLACES["cond"](f, s), x),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_rule_may_call_gradients_on_old_and_new_tensors(run, place):
    @tf.custom_gradient
    def cube(u):
        square = u * u
        return tf.stop_gradient(square * u), lambda grad: tf.gradients(square * u, u, grad)[0]

    x = tf.placeholder(tf.float64, [])
    (slope,) = tf.gradients(PLACES[place](cube, x), x)
    assert run([slope, *tf.gradients(slope, x)], {x: 2}) == [12, 12]


def test_a_product_can_take_the_rule_of_add(graph, run):
    x, scale = tf.constant([0.5, -2.0]), tf.constant(3.0)
    with graph.gradient_override_map({"Sign": "Identity", "Mul": "Add"}):
        y = tf.sign(x) * scale
    to_x, to_scale = run(tf.gradients(y, [x, scale]))
    assert (to_x.tolist(), to_scale) == ([1, 1], 2)


def test_a_function_that_is_given_variables_must_return_their_gradients_apart():
    scale, x = tf.Variable(2.0), tf.constant([1.0, 2.0])
    scaled = tf.custom_gradient(lambda x: [x * scale, lambda grad, variables: grad * scale])
    with pytest.raises(ValueError, match=r"(?s)list of the variables' gradients.*test_custom\.py"):
        tf.gradients(scaled(x), x)


def test_a_result_that_the_function_also_hands_out_keeps_its_own_slope(run):
    handed_out = []

    @tf.custom_gradient
    def reversed_exp(u):
        y = tf.exp(u)
        handed_out.append(y)
        return y, lambda grad: -grad * y

    x = tf.constant(0.0)
    y = reversed_exp(x) + 3 * handed_out[0]
    (slope,) = tf.gradients(y, x)
    assert run([slope, *tf.gradients(slope, x)]) == [-1 + 3, 1 + 3]


def test_a_rule_sees_a_result_that_was_reshaped_and_what_a_loop_made_of_it(run):
    @tf.custom_gradient
    def root(a):
        found = tf.stop_gradient(tf.sqrt(a))
        doubled = tf.foldl(lambda total, _: total + found, tf.range(2), tf.zeros_like(a))
        return tf.reshape(found, [1]), lambda grad: grad[0] / doubled

    x = tf.constant(4.0)
    (slope,) = tf.gradients(root(x), x)
    assert run([slope, *tf.gradients(slope, x)]) == [1 / 4, -1 / 32]


def test_forward_mode_passes_a_rule_that_holds_a_loop(run):
    scaled = tf.custom_gradient(lambda u: (8 * u, lambda grad: 2 * twice(lambda g: 2 * g, grad)))
    x = tf.constant(1.0)
    assert run(tf.jvp(scaled(x), x, 1.0)) == [8]


@pytest.mark.parametrize("solve", [bisected_root, lambda a: tf.stop_gradient(tf.sqrt(a))])
def test_a_capture_of_a_solver_is_refused(solve):
    x, scale = tf.constant(4.0), tf.constant(1.0, name="scale")

    @tf.custom_gradient
    def root(a):
        found = solve(a * scale)
        return found, lambda grad: grad * scale / (2 * found)

    y = root(x) + scale
    assert tf.gradients(y, x)[0] is not None
    with pytest.raises(ValueError, match=r"'scale:0'.*not among its arguments"):
        tf.gradients(y, scale)


def test_a_capture_may_be_held_constant_or_stand_for_the_argument(run):
    x, scale = tf.constant(3.0), tf.constant(2.0)
    y = tf.custom_gradient(lambda _: (x * tf.stop_gradient(scale), lambda grad: grad * scale))(x)
    by_x, by_scale = tf.gradients(y, [x, scale])
    assert (run(by_x), by_scale) == (2, None)


def test_rows_of_a_captured_table_stay_rows(run):
    table, x = tf.Variable([1.0, 2.0, 3.0]), tf.constant(5.0)
    read = table.read_value()
    y = tf.custom_gradient(lambda u: (u * tf.gather(read, [1, 1]), lambda grad: None))(x)
    run(table.initializer)
    rows = run(tf.gradients(y, table)[0])
    assert (rows.indices.tolist(), rows.values.tolist()) == ([1, 1], [5, 5])
