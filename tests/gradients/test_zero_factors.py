"""Masks only turn 0 times infinity into 0. Zero factors keep their slopes, singularities show."""

import numpy as np
import pytest
import sympy

import autodiff as tf

POINTS = np.array([[0.0, 0.0], [3.0, 4.0], [1.0, 0.0]])
FARTHEST = [[-0.6, -0.8], [0.6, 0.8], [0, 0]]
APART = ~np.eye(3, dtype=bool)


def real(*shape):
    return tf.placeholder(tf.float64, shape)


def slope(y, x, *weights):
    return tf.convert_to_tensor(tf.gradients(y, x, *weights)[0])


def distances(x):
    return tf.sqrt(tf.reduce_sum(tf.square(x[:, None] - x[None]), -1))


FARTHEST_BY = {
    "reduce_max": lambda d: tf.reduce_max(d),
    "reduce_min": lambda d: -tf.reduce_min(-d),
    "top_k": lambda d: tf.nn.top_k(tf.reshape(d, [-1]), 1).values,
    "sort": lambda d: tf.sort(tf.reshape(d, [-1]))[-1],
    "relu": lambda d: tf.nn.relu(d - 4.5) / 2,
    "relu6": lambda d: tf.nn.relu6(d - 4.5) / 2,
    "clip": lambda d: tf.clip_by_value(d, 4.5, 9) / 2,
    "segment_max": lambda d: tf.unsorted_segment_max(d, np.zeros((3, 3), int), 1),
    "max_pool": lambda d: tf.nn.max_pool(d[None, :, :, None], 3, 1, "VALID"),
    "infinity norm": lambda d: tf.norm(tf.reshape(d, [-1]), np.inf),
    "flat leaky_relu": lambda d: tf.nn.leaky_relu(d - 4.5, 0) / 2,
    "xlogy": lambda d: tf.xlogy(np.outer([5.0, 0, 0], [0, 1, 0]), d),
    "one_hot": lambda d: d[0] * tf.one_hot(1, 3, dtype=d.dtype),
    "einsum": lambda d: tf.einsum("ij,ij->ij", d, tf.cast(d > 4.5, d.dtype)) / 2,
}


def test_the_distances_of_points_to_themselves_stay_out(session):
    x = real(3, 2)
    slopes = {name: slope(pick(distances(x)), x) for name, pick in FARTHEST_BY.items()}
    for name, found in session.run(slopes, {x: POINTS}).items():
        np.testing.assert_allclose(found, FARTHEST, atol=1e-15, err_msg=name)


def in_a_loop(f, x):
    return tf.while_loop(lambda i, _: i < 1, lambda i, s: (i + 1, f(s)), (0, x))[1]


WEIGHTED_ROOTS = {
    "left": lambda w, x: w * tf.sqrt(x),
    "quotient": lambda w, x: w / tf.rsqrt(x),
    "chain": lambda w, x: tf.exp(tf.log(tf.sqrt(x))) * w,
    "norm": lambda w, x: w * tf.norm(x[None] ** 0.25, axis=0) ** 2,
    "product": lambda w, x: w * tf.reduce_prod(tf.stack([x**0.25, x**0.25]), 0),
    "running product": lambda w, x: w * tf.cumprod(tf.stack([x**0.25, x**0.25]))[1],
    "loop": lambda w, x: w * in_a_loop(tf.sqrt, x),
    "map": lambda w, x: w * tf.map_fn(tf.sqrt, x),
    "branch": lambda w, x: w * tf.cond(x[0] > 0, lambda: tf.sqrt(x), lambda: x),
    "inside a loop": lambda w, x: in_a_loop(lambda s: w * s, tf.sqrt(x)),
    "composite in a loop": lambda w, x: in_a_loop(lambda s: tf.einsum("i,i->i", w, s), tf.sqrt(x)),
    "matrix product": lambda w, x: w * tf.sqrt(x[None] @ np.eye(1))[0],
}


@pytest.mark.parametrize("name", WEIGHTED_ROOTS)
def test_a_zero_factor_keeps_its_own_slope_at_every_order(run, name):
    w, x = real(1), real(1)
    y = WEIGHTED_ROOTS[name](w, x)
    back, (along,) = slope(y, x), tf.jvp(y, x, [1.0])
    mixed = [slope(back, w), slope(along, w), *tf.jvp([back, along], w, [1.0])]
    third = [slope(slope(back, x), w), slope(mixed[0], x)]
    found = run([back, along, *mixed, *third], {w: [0], x: [4]})
    np.testing.assert_allclose(np.ravel(found), [0, 0, *[0.25] * 4, -1 / 32, -1 / 32])


def test_a_zero_factor_hides_a_singularity_but_not_from_its_own_slope(session):
    w, x = real(), real()
    back = slope(w * tf.sqrt(x), x)
    found = session.run([back, slope(back, x), slope(back, w)], {w: 0, x: 0})
    assert found == [0, 0, np.inf]


def test_a_zero_factor_cancels_a_singular_slope_after_it(run):
    w, x = real(2), real(2)
    y = tf.sqrt(w * x)
    found = run([slope(y, x), *tf.jvp(y, x, [1.0, 1.0])], {w: [0, 4], x: [1, 1]})
    np.testing.assert_array_equal(found, [[0, 1]] * 2)


def test_forces_under_a_mask_are_differentiated_by_their_weights(session):
    w, x = real(), real(3, 2)
    mask = tf.placeholder(tf.float64, [3, 3])
    forces = slope(mask * w * distances(w * x), x)
    found = session.run(tf.gradients(forces[1, 1], [w, x])[0], {w: 2, x: POINTS, mask: APART})
    assert found == pytest.approx(2 * 2 * 2 * (4 / 5 + 4 / np.sqrt(20)))


def test_a_mask_is_found_among_factors_that_vary(run):
    w, x = real(), real(2)
    y = np.array([0.0, 1.0]) * w * tf.sqrt(x)
    by_w, by_x = run(tf.gradients(y, [w, x]), {w: 3, x: [0, 4]})
    assert (by_w, by_x.tolist()) == (2, [0, 0.75])


def test_the_zeros_of_a_seed_leave_elements_out_and_keep_their_slopes(run):
    x, seed = real(2), real(2)
    y = tf.sqrt(x)
    products = [slope(y, x, seed), *tf.jvp(y, x, seed), *tf.hvp(y, x, seed)]
    found = run(products, {x: [0, 4], seed: [0, 1]})
    np.testing.assert_array_equal(found, [[0, 0.25], [0, 0.25], [0, -1 / 32]])
    np.testing.assert_array_equal(
        run(slope(products[0], seed), {x: [1, 4], seed: [0, 0]}), [0.5, 0.25]
    )


@pytest.mark.parametrize("mode", ["forward", "reverse"])
@pytest.mark.parametrize("name", ["plain", "map", "loop", "batched"])
def test_a_singular_element_spoils_only_its_own_entries_of_a_jacobian(session, mode, name):
    x = real(2)
    roots = {
        "plain": tf.sqrt,
        "map": lambda x: tf.map_fn(tf.sqrt, x),
        "loop": lambda x: in_a_loop(tf.sqrt, x),
        "batched": lambda x: tf.sqrt(x) + (x[None] @ np.zeros((2, 2)))[0],
    }
    found = session.run(tf.jacobian(roots[name](x), x, mode), {x: [0, 4]})
    np.testing.assert_array_equal(found, [[np.inf, 0], [0, 0.25]])


def test_a_hessian_beside_a_singular_element(run):
    x = real(2)
    (found,) = run(tf.hessians(tf.sqrt(x), x), {x: [0, 4]})
    np.testing.assert_array_equal(found, [[-np.inf, 0], [0, -1 / 32]])


CLAMPS = {
    "maximum": lambda x: tf.maximum(x, 0),
    "relu": tf.nn.relu,
    "clip": lambda x: tf.clip_by_value(x, 0, 9),
    "where": lambda x: tf.where_v2(x > 0, x, 0),
    "pad": lambda x: tf.pad(x[1:], [[1, 0]]),
    "concat": lambda x: tf.concat([tf.zeros([1], x.dtype), x[1:]], 0),
    "scatter": lambda x: tf.scatter_nd([[1]], x[1:], [2]),
    "mask": lambda x: x * [0, 1.0],
    "map": lambda x: tf.map_fn(tf.nn.relu, x),
    "loop": lambda x: in_a_loop(tf.nn.relu, x),
    "branch": lambda x: tf.cond(x[0] < 0, lambda: tf.nn.relu(x), lambda: x),
    "array": lambda x: tf.TensorArray(x.dtype, 2).write(0, np.float64(0)).write(1, x[1]).stack(),
}


@pytest.mark.parametrize("name", CLAMPS)
def test_a_singular_slope_past_a_clamp_adds_nothing(run, name):
    x, ones = real(2), np.ones(2)
    y = tf.sqrt(CLAMPS[name](x))
    firsts = [slope(y, x), *tf.jvp(y, x, ones)]
    seconds = [*(slope(first, x) for first in firsts), *tf.jvp(firsts, x, ones)]
    found = run([*firsts, *seconds], {x: [-1, 4]})
    np.testing.assert_array_equal(found, [[0, 0.25]] * 2 + [[0, -1 / 32]] * 4)


def test_a_loop_that_starts_from_a_constant_at_a_singular_point(run):
    w = real()
    y = tf.while_loop(lambda i, _: i < 2, lambda i, s: (i + 1, tf.sqrt(s) + w), (0, np.float64(0)))[
        1
    ]
    assert run([slope(y, w), *tf.jvp(y, w, 1.0)], {w: 4}) == [1.25, 1.25]


REAL_SINGULARITIES = {
    "square": lambda x: tf.sqrt(x) ** 2,
    "product": lambda x: tf.sqrt(x) * tf.sqrt(x),
    "root of a square": lambda x: tf.sqrt(x * x),
    "kink of relu": lambda x: tf.nn.relu(tf.sqrt(x)) + tf.sqrt(x),
    "under a slice": lambda x: tf.square(tf.sqrt(x))[:1],
    "across a loop": lambda x: in_a_loop(tf.square, tf.sqrt(x))[:1],
    "across a map": lambda x: tf.square(tf.map_fn(tf.sqrt, x))[:1],
}


@pytest.mark.parametrize("name", REAL_SINGULARITIES)
def test_a_zero_that_comes_from_the_xs_hides_no_singularity(run, name):
    x = real(2)
    y = REAL_SINGULARITIES[name](x)
    found = run([slope(y, x)[0], tf.jvp(y, x, [1.0, 0.0])[0][0]], {x: [0, 4]})
    assert not np.isfinite(found).any()


def test_a_seed_that_comes_from_the_xs_hides_no_singularity(run):
    x = real()
    root = tf.sqrt(x)
    assert np.isnan(run(slope(root, x, 2 * root), {x: 0}))


def test_missing_targets_stay_out_of_the_gradient_of_a_weight(run):
    w, targets = real(), np.array([1.0, np.nan, 3.0])
    errors = tf.square(w * [1.0, 2.0, 3.0] - targets)
    assert run(slope(tf.boolean_mask(errors, ~np.isnan(targets)), w), {w: 2}) == 20


def test_a_nan_among_the_candidates_of_a_maximum_shows(run):
    x = real(2)
    assert np.isnan(run(slope(tf.reduce_max(x), x), {x: [np.nan, 1]})).all()


def test_no_mask_is_built_where_no_slope_can_be_singular(graph):
    x, weights = real(4, 4), real(4, 4)
    hidden = tf.tanh(x[1:] @ weights * weights[0])
    tf.gradients(in_a_loop(tf.sin, hidden), x)
    assert not {"SelectV2", "MaskedProduct"} & {op.type for op in graph.get_operations()}


def test_weighted_norms_have_three_derivatives_beside_a_norm_at_the_origin(run):
    w, x = real(2), real(2, 2)
    first = slope(w * tf.norm(x, axis=1), x)
    second = slope(first[:, 0], x)
    feeds = {w: [0, 0], x: [[0, 0], [3, 4]]}
    by_x, by_w = run([slope(second[:, 0], x), slope(second[:, 0], w)], feeds)
    assert not run(second, feeds).any() and not by_x.any()
    np.testing.assert_allclose(by_w, [np.nan, 16 / 125])


def test_an_x_that_is_a_constant_is_spared_too(run):
    x, data = tf.constant([2.0, 2.0]), tf.constant([np.nan, 4.0])
    slopes = [slope(y[1], x) for y in (x * data, data / x, data**x)]
    np.testing.assert_allclose(run(slopes), [[0, 4], [0, -1], [0, 16 * np.log(4)]], 1e-6)


def test_a_zero_factor_keeps_its_slope_through_a_rule_of_the_users(run):
    root = tf.custom_gradient(lambda u: (tf.sqrt(u), lambda grad: grad / (2 * tf.sqrt(u))))
    w, x = real(2), real(2)
    back = slope(w * root(x), x)
    found = run([back, slope(back, w)], {w: [0, 0], x: [0, 4]})
    np.testing.assert_array_equal(found, [[0, 0], [np.nan, 0.25]])


def test_a_fed_mask_leaves_out_data_that_is_not_finite(run):
    w, data, mask = real(), real(2), real(2)
    found = run(slope(tf.sigmoid(w * data) * mask, w), {w: 1, data: [-np.inf, 2], mask: [0, 1]})
    assert found == pytest.approx(2 / (2 + 2 * np.cosh(2)))


def test_masks_pass_each_result_of_an_elementwise_rule(run):
    both = tf.custom_gradient(lambda a, b: ((a, b), lambda by_a, by_b: (by_a, by_b)))
    x = real(2)
    first, second = both(tf.sqrt(x), tf.log(x))
    assert run(slope(first[1] + second[1], x), {x: [0, 4]}).tolist() == [0, 0.5]


def test_a_variable_whose_every_element_is_used_carries_no_counts(graph):
    x, rate = real(4), real()
    (y,) = tf.gradients(in_a_loop(lambda s: s + rate * tf.sqrt(s), x), x)
    backward = next(op for op in graph.get_operations()[::-1] if op.type == "While")
    assert [output.shape for output in backward.outputs if output.dtype.is_floating] == [y.shape]


@pytest.mark.parametrize("pick", [tf.reduce_max, lambda v: tf.exp(tf.reduce_logsumexp(tf.log(v)))])
def test_masks_do_not_stand_in_the_way_of_a_formula(pick):
    x = tf.placeholder(tf.float64, [2], name="x")
    formula = tf.to_sympy(slope(pick(tf.sqrt(x))[None] * [1.0], x)[1])
    point = dict(zip(sympy.flatten(tf.to_sympy(x)), [1, 4], strict=True))
    assert float(formula.subs(point)) == pytest.approx(0.25)
