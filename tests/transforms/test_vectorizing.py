"""`vmap` and `vectorized_map`, against a Python loop over the elements."""

import numpy as np
import pytest

import autodiff as tf
from tests.samples import numbers


def types_in(graph):
    return {op.type for op in graph.get_operations()}


def two_values(row):
    return tf.SparseTensor([[0], [3]], row, [4])


def without_fallback(fn):
    return tf.vectorized_map(fn, numbers(3, 2), fallback_to_while_loop=False)


def test_straight_code_is_batched_with_no_loop(graph, run):
    xs, w = numbers(5, 3), numbers(3, 4)
    y = tf.vmap(lambda x, w: tf.reduce_sum(tf.tanh(x[None] @ w)), (0, None))(xs, tf.constant(w))
    assert not {"Map", "While"} & types_in(graph)
    np.testing.assert_allclose(run(y), np.tanh(xs @ w).sum(1))


@pytest.mark.parametrize("in_axis", [0, 1, -1])
@pytest.mark.parametrize("out_axis", [0, 1, -1])
def test_axes_are_as_in_numpy(run, in_axis, out_axis):
    x = numbers(2, 3, 4)
    y = tf.vmap(lambda a: tf.cumsum(a), in_axis, out_axis)(tf.constant(x))
    want = np.stack([np.cumsum(a, 0) for a in np.moveaxis(x, in_axis, 0)], out_axis)
    np.testing.assert_allclose(run(y), want)


def test_axes_may_be_nests_and_keywords_are_mapped(run):
    def f(parts, scale):
        return {"sum": parts["a"] * scale + parts["b"], "same": parts["b"] * 2, "none": None}

    a, b, scale = numbers(3), numbers(2), numbers(3, seed=1)
    out_axes = {"sum": 1, "same": None, "none": 0}
    got = tf.vmap(f, ({"a": 0, "b": None},), out_axes)({"a": tf.constant(a), "b": b}, scale=scale)
    assert got["none"] is None
    np.testing.assert_allclose(run(got["sum"]), a * scale + b[:, None])
    np.testing.assert_allclose(run(got["same"]), 2 * b)


def tensor(*sizes):
    return tf.constant(numbers(*sizes))


@pytest.mark.parametrize(
    ("build", "error", "text"),
    [
        (lambda: tf.vmap(tf.add)(tensor(2), tensor(3)), ValueError, "differ"),
        (lambda: tf.vmap(tf.add, (0,))(tensor(2), tensor(2)), ValueError, "in_axes has"),
        (lambda: tf.vmap(tf.sin, 1)(tensor(2)), ValueError, "has no axis 1"),
        (lambda: tf.vmap(tf.sin)(tf.constant(1.0)), ValueError, "has no axis 0"),
        (lambda: tf.vmap(tf.sin, None)(tensor(2)), ValueError, "no tensor to map"),
        (lambda: tf.vmap(tf.sin, 0, None)(tensor(2)), ValueError, "depends on what is mapped"),
        (lambda: tf.vmap(tf.sin, "0"), TypeError, "integers or None"),
        (lambda: tf.vmap(tf.sin, 0, [True]), TypeError, "out_axes must hold"),
        (lambda: tf.vmap(tf.sin, 0, -3)(tensor(2, 2)), ValueError, "has no axis -3"),
        (lambda: tf.vmap(two_values, 0, 1)(tensor(3, 2)), ValueError, "0 for a SparseTensor"),
        (lambda: without_fallback(lambda x: tf.unique(x).idx), ValueError, "Unique.*one by one"),
        (
            lambda: without_fallback(lambda x: tf.py_func(np.sin, [x], x.dtype)),
            ValueError,
            "PyFunc.*one by one",
        ),
    ],
)
def test_a_mistake_names_the_line(build, error, text):
    with pytest.raises(error, match=f"(?s){text}.*test_vectorizing.py"):
        build()


@pytest.mark.parametrize("shape", [[1], [None]])
def test_vectorized_map_broadcasts_a_single_row(run, shape):
    a, b = tf.placeholder(tf.float64, shape), numbers(4)
    y = tf.vectorized_map(lambda pair: pair[0] * pair[1], (a, b))
    np.testing.assert_allclose(run(y, {a: [3.0]}), 3 * b)


@pytest.mark.parametrize("shapes", [([None], [None]), ([3], [None]), ([None], [1])])
def test_vmap_does_not_broadcast_a_single_row(run, shapes):
    a, b = (tf.placeholder(tf.float64, shape) for shape in shapes)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"first axes .* differ"):
        run(tf.vmap(tf.add)(a, b), {a: numbers(3), b: numbers(1)})


def test_branches_checks_and_unmapped_ops_need_no_fallback(run):
    def f(x):
        kept = tf.reduce_sum(tf.unique(np.array([1.0, 1.0, 2.0])).y)
        return (
            tf.cond(x[0] > 0, lambda: tf.check_numerics(x, "x"), lambda: tf.nn.l2_loss(x) + x)
            * kept
        )

    x = numbers(3, 2)
    want = 3 * np.where(x[:, :1] > 0, x, (x * x).sum(1, keepdims=True) / 2 + x)
    np.testing.assert_allclose(run(without_fallback(f)), want)


def test_an_unmapped_result_needs_no_element(run):
    xs, w = tf.zeros((0, 2), tf.float64), numbers(2)
    each, same = run(tf.vmap(lambda x, w: (x * w, tf.sin(w)), (0, None), (0, None))(xs, w))
    assert each.shape == (0, 2)
    np.testing.assert_allclose(same, np.sin(w))


def test_sparse_results_are_stacked(run):
    x = numbers(3, 2)
    want = np.zeros((3, 4))
    want[:, [0, 3]] = x
    np.testing.assert_array_equal(run(tf.sparse.to_dense(tf.vectorized_map(two_values, x))), want)


def test_the_slopes_of_a_gather_come_as_dense_tensors(run):
    table = tf.constant([1.0, 2.0, 3.0])
    ids = tf.constant([[0, 0], [2, 1]])
    each = tf.vectorized_map(lambda k: tf.gradients(tf.gather(table, k) ** 2, table)[0], ids)
    assert run(each).tolist() == [[4, 0, 0], [0, 4, 6]]


def test_an_op_as_a_result_runs_for_each_row(run):
    total = tf.Variable(0.0)
    adding = tf.vectorized_map(lambda x: tf.assign_add(total, x).op, tf.constant([1.0, 2.0]))
    checking = tf.vectorized_map(tf.assert_positive, tf.constant([1.0, -2.0]))
    run(total.initializer)
    assert (run(adding), run(total)) == (None, 3)
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(checking)


def test_a_layer_is_made_once_for_all_rows(run):
    x = numbers(4, 3)
    y = tf.vectorized_map(lambda row: tf.layers.dense(row[None], 2)[0], x)
    run(tf.global_variables_initializer())
    kernel, bias = run(tf.trainable_variables())
    np.testing.assert_allclose(run(y), x @ kernel + bias)


@pytest.mark.parametrize("count", [0, 3, 300])
def test_a_branch_that_is_not_taken_adds_nothing(session, count):
    x, w = tf.placeholder(tf.float64, [None]), tf.constant(2.0, tf.float64)
    y = tf.vmap(lambda a: tf.cond(a > 0, lambda: tf.sqrt(a * w), lambda: a * a))(x)
    slopes = tf.gradients(y, [x, w])
    (curvature,) = tf.gradients(slopes[0], x)
    a = numbers(count)
    root, is_up = np.sqrt(2 * np.abs(a)), a > 0
    want = [
        np.where(is_up, root, a * a),
        np.where(is_up, 1 / root, 2 * a),
        np.sum(np.where(is_up, a / (2 * root), 0)),
        np.where(is_up, -1 / root**3, 2),
        np.where(is_up, 1 / root, 2 * a),
    ]
    got = session.run([y, *slopes, curvature, *tf.jvp(y, x, tf.ones_like(x))], {x: a})
    for found, expected in zip(got, want, strict=True):
        np.testing.assert_allclose(found, expected, 1e-12)


def test_a_branch_that_is_not_taken_does_not_raise_or_loop(session):
    table = tf.constant([10.0, 20.0])

    def f(k):
        def endless_unless_positive():
            return tf.while_loop(lambda n: tf.not_equal(n, 0), lambda n: n - 1, [k])

        return (
            tf.cond((k >= 0) & (k < 2), lambda: table[k], lambda: -1.0),
            tf.cond(k > 0, endless_unless_positive, lambda: k),
        )

    found, left = session.run(tf.vmap(f)(np.tile(np.int32([-5, 0, 1, 7]), 8)))
    assert found.tolist() == [-1, 10, 20, -1] * 8
    assert left.tolist() == [-5, 0, 0, 0] * 8


@pytest.mark.parametrize("count", [4, 200])
def test_each_element_has_its_own_trip_count(session, count):
    def power(x, n):
        return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, y * x), [0, x * 0 + 1])[1]

    a, n = numbers(count, low=0.5), np.arange(count, dtype=np.int32) % 7
    x = tf.constant(a)
    y = tf.vmap(power)(x, n)
    (slope,) = tf.gradients(y, x)
    got = session.run([y, slope, *tf.gradients(slope, x), *tf.jvp(slope, x, tf.ones_like(x))])
    curvature = n * (n - 1) * a ** (n - 2.0)
    np.testing.assert_allclose(got, [a**n, n * a ** (n - 1.0), curvature, curvature], 1e-12)


def test_a_loop_with_shared_weights_is_batched(graph, session):
    xs, w = numbers(4, 5, 3), numbers(3, 3) / 3

    def loss(weights, rows):
        last = tf.foldl(lambda h, x: tf.tanh(h @ weights + x), rows, tf.zeros([1, 3], tf.float64))
        return tf.reduce_sum(last)

    weights = tf.constant(w)
    each = tf.vmap(lambda rows: tf.gradients(loss(weights, rows), weights)[0])(xs)
    assert "Map" not in types_in(graph)
    alone = [tf.gradients(loss(weights, tf.constant(rows)), weights)[0] for rows in xs]
    (total,) = tf.gradients(tf.vmap(loss, (None, 0))(weights, xs), weights)
    each, alone, total = session.run([each, alone, total])
    np.testing.assert_allclose(each, alone, 1e-11)
    np.testing.assert_allclose(total, np.sum(alone, 0), 1e-11)


def test_maps_nest(session):
    def steps(a, b):
        return tf.while_loop(lambda y: y < 10, lambda y: y * a + b, [b])

    def plain(a, b):
        y, slope = b, 0.0
        while y < 10:
            y, slope = y * a + b, slope * a + y
        return y, slope

    a, b = numbers(9, low=1.1), numbers(11, low=0.5)
    x = tf.constant(a)
    y = tf.vmap(tf.vmap(steps, (None, 0)), (0, None))(x, tf.constant(b))
    want = np.array([[plain(p, q) for q in b] for p in a])
    got, slope = session.run([y, *tf.gradients(y, x)])
    np.testing.assert_allclose(got, want[..., 0], 1e-12)
    np.testing.assert_allclose(slope, want[..., 1].sum(1), 1e-12)


def test_a_users_rule_sees_one_element(session):
    @tf.custom_gradient
    def clipped(x):
        return x, lambda grad: grad / tf.norm(grad)

    x, weights = tf.constant(numbers(20, 3)), numbers(20, 3, seed=1)
    (slope,) = tf.gradients(tf.vmap(clipped)(x), x, tf.constant(weights))
    want = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    np.testing.assert_allclose(session.run(slope), want)


def test_each_element_draws_its_own_numbers(session):
    x = tf.ones([40], tf.float64)

    def noisy(a):
        return a * tf.random_normal([2], dtype=tf.float64, seed=3)

    batched, mapped = tf.vmap(noisy)(x), tf.map_fn(noisy, x)
    a, b, slope = session.run([batched, mapped, *tf.gradients(mapped, x)])
    assert len(np.unique(a)) == 80
    np.testing.assert_allclose(a, b, 1e-12)
    np.testing.assert_allclose(slope, b.sum(1), 1e-12)


def test_effects_happen_once_for_each_element_in_order(session):
    seen, total = [], tf.Variable(0.0)

    def f(x):
        noted = tf.py_func(lambda a: seen.append(a) or a, [tf.stop_gradient(x)], tf.float32)
        return x * tf.reshape(noted, []) + tf.assign_add(total, 1.0)

    x = tf.constant([1.0, 2.0, 3.0])
    y = tf.vmap(f)(x)
    session.run(total.initializer)
    got = session.run([y, *tf.gradients(y, x)])
    assert (np.array(got).tolist(), seen) == ([[2, 6, 12], [1, 2, 3]], [1, 2, 3])


def test_sizes_may_differ_inside_the_function(session):
    x = numbers(6, 4)
    y = tf.vmap(lambda row: tf.reduce_sum(tf.boolean_mask(row, row > 0)))(tf.constant(x))
    np.testing.assert_allclose(session.run(y), np.maximum(x, 0).sum(1))


def test_a_failure_in_a_batched_op_names_its_line(session):
    def look_up(k):
        return tf.gather([1.0, 2.0], k)

    k = tf.placeholder(tf.int32, [2])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)index 5.*tf.gather\(\[1.0"):
        session.run(tf.vmap(look_up)(k), {k: [0, 5]})
