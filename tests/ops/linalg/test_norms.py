import numpy as np
import pytest

import autodiff as tf

VECTOR_ORDERS = [0.5, 1, 1.5, 2, 3, 4, np.inf]


def test_a_squared_norm_has_gradient_zero_at_the_origin(session):
    x = tf.placeholder(tf.float64, [2, 2])
    gradient = tf.gradients(tf.square(tf.norm(x, axis=1)), x)[0]
    np.testing.assert_allclose(session.run(gradient, {x: [[0, 0], [3, 4]]}), [[0, 0], [6, 8]])


@pytest.mark.parametrize("outer", [tf.identity, tf.square])
@pytest.mark.parametrize(
    ("ord", "axis"),
    [*((ord, None) for ord in VECTOR_ORDERS), *((ord, (0, 1)) for ord in ["fro", 1, 2, np.inf])],
)
def test_at_the_origin_the_gradient_is_zero_and_the_next_order_is_nan(run, outer, ord, axis):
    x = tf.placeholder(tf.float64, [2, 2])
    first = tf.gradients(outer(tf.norm(x, ord, axis)), x)[0]
    got = run([first, tf.gradients(first, x)[0]], {x: np.zeros((2, 2))})
    assert not got[0].any()
    assert np.isnan(got[1]).all()


def test_a_zero_row_leaves_the_second_derivatives_of_other_rows_alone(session):
    x = tf.placeholder(tf.float64, [2, 2])
    first = tf.gradients(tf.square(tf.norm(x, axis=1)), x)[0]
    second = session.run(tf.gradients(first, x)[0], {x: [[0, 0], [3, 4]]})
    np.testing.assert_allclose(second, [[np.nan, np.nan], [2, 2]])


def test_distances_with_a_masked_diagonal_have_a_finite_hessian(run):
    x = tf.placeholder(tf.float64, [2])
    distances = tf.norm((x[:, None] - x)[..., None], axis=-1)
    energy = tf.reduce_sum(tf.where_v2(np.eye(2, dtype=bool), 0, 1 / distances))
    (hessian,) = run(tf.hessians(energy, x), {x: [0, 2]})
    np.testing.assert_allclose(hessian, [[0.5, -0.5], [-0.5, 0.5]])


def test_distances_times_a_constant_mask_have_a_finite_hessian(run):
    x = tf.placeholder(tf.float64, [2, 2])
    energy = tf.reduce_sum(tf.norm(x[:, None] - x, axis=-1) * [[0, 1], [0, 0]])
    (hessian,) = run(tf.hessians(energy, x), {x: [[0, 0], [3, 4]]})
    across = np.array([[16, -12], [-12, 9]]) / 125
    np.testing.assert_allclose(hessian.reshape(4, 4), np.kron([[1, -1], [-1, 1]], across))


def test_a_zero_factor_on_a_norms_gradient_keeps_its_slope_in_the_curvature(run):
    x, w = tf.constant([3.0, 4.0]), tf.placeholder(tf.float32, [2])
    (bend,) = tf.gradients(w * tf.gradients(tf.norm(x), x)[0], x)
    (mixed,) = tf.gradients(bend[0], w)
    np.testing.assert_allclose(run(mixed, {w: [0, 0]}), [16 / 125, -12 / 125], 1e-6)


@pytest.mark.parametrize(
    ("dtype", "sizes"),
    [(tf.float32, [1e-42, 1e-25, 1e-12, 1e12, 1e25, 5e37]), (tf.float64, [1e-320, 1e-200, 3e307])],
)
def test_huge_and_tiny_vectors_keep_their_norms_and_gradients(session, dtype, sizes):
    x = tf.placeholder(dtype, [len(sizes), 2])
    units = np.array(sizes, dtype.as_numpy_dtype)
    norms = [tf.norm(x, ord, 1) for ord in (2, 3)]
    got = session.run(
        [(norm, tf.gradients(norm, x)[0]) for norm in norms], {x: units[:, None] * [3, -4]}
    )
    for ord, (norm, gradient) in zip((2, 3), got, strict=True):
        length = (3**ord + 4**ord) ** (1 / ord)
        np.testing.assert_allclose(norm, units * length, 1e-6, np.spacing(units.min()))
        slope = np.array([3 ** (ord - 1), -(4 ** (ord - 1))]) / length ** (ord - 1)
        np.testing.assert_allclose(gradient, [slope] * len(sizes), 1e-6)


def test_the_gradient_is_right_even_where_the_norm_itself_overflows(run):
    x = tf.constant([3e38, 3e38])
    np.testing.assert_allclose(run(tf.gradients(tf.norm(x), x)[0]), [0.5**0.5] * 2, 1e-6)


def test_the_fourth_derivative_of_the_4_norm_is_right_at_a_zero_element(run):
    t = tf.placeholder(tf.float64, [])
    y = tf.norm([t, 1], 4)
    for _ in range(4):
        y = tf.gradients(y, t)[0]
    assert run(y, {t: 0}) == pytest.approx(6)  # (1 + t**4) ** (1 / 4) is 1 + t**4 / 4 + ...


def test_float16_squares_do_not_overflow(run):
    got = run(tf.norm(tf.constant([3000, 4000], tf.float16)))
    assert (got, got.dtype) == (5000, np.float16)


@pytest.mark.parametrize("ord", VECTOR_ORDERS)
def test_no_elements_have_norm_zero(run, ord):
    assert run(tf.norm(tf.zeros([0]), ord)) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"ord": 0}, "positive number"),
        ({"ord": np.nan}, "positive number"),
        ({"ord": "fro"}, "give two axes"),
        ({"ord": 3, "axis": (0, 1)}, "matrix norm"),
        ({"axis": [0]}, "two different ones"),
        ({"axis": (1, 1)}, "two different ones"),
        ({"axis": (1, -1)}, "one axis twice"),
        ({"axis": (1, -1), "ord": 2}, "one axis twice"),
        ({"axis": 2}, "out of range"),
    ],
)
def test_a_bad_ord_or_axis_raises(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        tf.norm(tf.ones([2, 2]), **arguments)


def test_global_norm_takes_rows_and_none_and_does_not_overflow(run):
    rows = tf.IndexedSlices([[3e30]], [7], [1_000_000_000, 1])
    assert run(tf.global_norm([rows, None, tf.constant(4e30)])) == pytest.approx(5e30)
    assert run(tf.global_norm([None])) == 0


def test_global_norm_refuses_a_lone_tensor_and_mixed_dtypes():
    with pytest.raises(TypeError, match="a list or a tuple"):
        tf.global_norm(tf.ones([2]))
    with pytest.raises(TypeError, match="float32 and float64 differ"):
        tf.global_norm([tf.ones([2]), tf.ones([2], tf.float64)])


def test_the_spread_keeps_its_digits_beside_a_large_mean_and_at_extreme_sizes(run):
    assert run(tf.reduce_variance(np.array([1e9 + 1, 1e9 + 3]))) == 1
    deviations = run(tf.reduce_std(np.array([[1e200, 3e200], [1e-200, 3e-200]]), 1))
    np.testing.assert_allclose(deviations, [1e200, 1e-200], 1e-14)


def test_equal_elements_give_the_standard_deviation_a_zero_gradient(run):
    x = tf.constant([2.0, 2.0])
    assert run(tf.gradients(tf.reduce_std(x), x)[0]).tolist() == [0, 0]


@pytest.mark.parametrize("function", [tf.reduce_variance, tf.reduce_std, tf.norm])
def test_integers_are_refused(function):
    with pytest.raises(TypeError, match="int32"):
        function([1, 2])


@pytest.mark.parametrize("ord", [2.5, 3, 3.5, 5])
@pytest.mark.parametrize("forward", [False, True])
def test_a_zero_complex_element_has_the_derivatives_below_the_order(run, ord, forward):
    """Along this line the norm is 2 + t, but for a term in |t|**ord."""
    t = tf.placeholder(tf.float64, [])
    y, derivatives = tf.norm([tf.complex(t, -2 * t), 1j * tf.cast(2 + t, tf.complex128)], ord), []
    for _ in range(min(int(np.ceil(ord)), 3)):
        (y,) = tf.jvp(y, t, tf.ones_like(t)) if forward else tf.gradients(y, t)
        derivatives.append(y)
    np.testing.assert_allclose(run(derivatives, {t: 0}), [1, 0, 0 if ord > 3 else np.nan], 0, 1e-14)
