import numpy as np

import autodiff as tf


def test_an_extreme_keeps_nan_and_infinity_and_is_finite_for_no_rows(session):
    x = tf.placeholder(tf.float32, [5])
    ids = [0, 1, 1, 2, 2]
    ys = [tf.unsorted_segment_max(x, ids, 4), -tf.unsorted_segment_min(-x, ids, 4)]
    for y in session.run(ys, {x: [-np.inf, np.nan, 1, 1, np.nan]}):
        np.testing.assert_array_equal(y, [-np.inf, np.nan, np.nan, tf.float32.min])


def test_ties_share_the_gradient_and_a_row_left_out_gets_none(run):
    x = tf.constant([2.0, 2.0, 1.0, 0.0, np.nan])
    (slope,) = run(tf.gradients(tf.unsorted_segment_max(x, [0, 0, 0, -1, -1], 1), x))
    assert slope.tolist() == [0.5, 0.5, 0, 0, 0]


def test_a_product_of_zeros_has_its_third_derivative(run):
    t = tf.placeholder(tf.float64, [])
    derivatives = [tf.segment_prod(tf.stack([t, 2 * t, t + 3, t, t + 1]), [0, 0, 0, 0, 1])[0]]
    for _ in range(4):
        derivatives += tf.gradients(derivatives[-1], t)
    assert run(derivatives, {t: 0}) == [0, 0, 0, 36, 48]  # 6 t**3 + 2 t**4


def test_a_segment_that_where_did_not_select_adds_exactly_zero(run):
    x = tf.constant([4.0, -1.0, 9.0])
    for reduce in (tf.segment_sum, tf.segment_mean, tf.segment_max, tf.segment_prod):
        y = tf.where([True, False], reduce(tf.sqrt(x), [0, 1, 1]), [0.0, 0.0])
        assert run(tf.gradients(y, x)[0]).tolist() == [0.25, 0, 0]


def test_a_mean_of_many_small_numbers_does_not_overflow(run):
    ids = np.zeros(5000, np.int32)
    assert run(tf.segment_mean(np.full(5000, 100, np.int8), ids)) == [100]
    assert run(tf.unsorted_segment_mean(np.full(5000, 100, np.float16), ids, 1)) == [100]


def test_the_unsorted_mean_of_integers_is_a_float(run):
    mean = run(tf.unsorted_segment_mean([1, 2], [0, 0], 1))
    np.testing.assert_array_equal(mean, np.array([1.5]), strict=True)


def test_a_long_sum_of_narrow_floats_does_not_stall(session):
    x = tf.placeholder(tf.float32, [4001])
    ids = np.zeros(4001, np.int32)
    assert (
        session.run(tf.unsorted_segment_sum(x, ids, 1), {x: [2**24] + [1] * 4000}) == 2**24 + 4000
    )
    assert session.run(tf.segment_sum(np.ones(3000, np.float16), ids[:3000])) == 3000
