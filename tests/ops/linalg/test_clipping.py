import numpy as np
import pytest

import autodiff as tf


def rows():
    return tf.IndexedSlices([[3.0], [-4.0]], [7, 2], [1_000_000_000, 1])


@pytest.mark.parametrize(
    ("clip", "want"),
    [
        (lambda t: tf.clip_by_value(t, -1, 2), [[2], [-1]]),
        (lambda t: tf.clip_by_norm(t, 2.5), [[1.5], [-2]]),
        (lambda t: tf.clip_by_global_norm([None, t], 2.5)[0][1], [[1.5], [-2]]),
    ],
)
def test_clipped_rows_stay_rows(run, clip, want):
    got = run(clip(rows()))
    np.testing.assert_allclose(got.values, want, 1e-6)
    assert (got.indices.tolist(), got.dense_shape.tolist()) == ([7, 2], [1_000_000_000, 1])


def test_the_average_norm_of_rows_counts_every_element_of_the_dense_tensor(run):
    clipped = tf.clip_by_average_norm(tf.IndexedSlices([8.0], [1], [4]), 0.5)
    assert run(clipped).tolist() == [0, 2, 0, 0]


def test_the_slope_at_a_limit_is_one(run):
    x = tf.constant([0.0, 1.0, 2.0, 3.0])
    assert run(tf.gradients(tf.clip_by_value(x, 1, 2), x)[0]).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("limit", [7.0, np.inf])
def test_what_is_within_the_limit_keeps_every_bit(run, limit):
    x = np.array([0.1, 0.7, 1e-30], np.float32)
    for clipped in [tf.clip_by_norm(x, limit), tf.clip_by_global_norm([x], limit)[0][0]]:
        np.testing.assert_array_equal(run(clipped), x)


def test_clipping_is_the_identity_to_second_order_at_the_origin(session):
    x = tf.placeholder(tf.float64, [2])
    for clipped in [tf.clip_by_norm(x, 1), tf.clip_by_global_norm([x], 1)[0][0]]:
        first = tf.gradients(clipped + clipped * clipped, x)[0]
        got = session.run([first, tf.gradients(first, x)[0]], {x: [0, 0]})
        np.testing.assert_array_equal(got, [[1, 1], [2, 2]])


def test_an_exploded_gradient_keeps_its_direction(run):
    (clipped,), norm = run(tf.clip_by_global_norm([tf.constant([3e37, 4e37])], 1e-6))
    np.testing.assert_allclose([*clipped, norm], [6e-7, 8e-7, 5e37], 1e-6)


def test_a_limit_of_zero_or_less_gives_zeros(run):
    x = tf.constant([[0.0], [3.0]])
    assert not np.any(run([tf.clip_by_norm(x, limit, [1]) for limit in (0, -1)]))


def test_an_infinite_global_norm_makes_every_element_nan(run):
    clipped, norm = run(tf.clip_by_global_norm([tf.constant(1.0), tf.constant(np.inf)], 1))
    assert np.isnan(clipped).all()
    assert norm == np.inf


def test_use_norm_replaces_the_computed_norm(run):
    assert run(tf.clip_by_global_norm((tf.constant(4.0),), 1, use_norm=8)) == ([0.5], 8)


def test_limits_may_not_enlarge_the_tensor():
    with pytest.raises(ValueError, match="limits must broadcast to the shape"):
        tf.clip_by_value(1.0, [0.0, 0.5], 2.0)
    with pytest.raises(ValueError, match="limits must broadcast to the shape"):
        tf.clip_by_norm([1.0], [1.0, 2.0])


def test_none_is_refused_outside_a_list():
    with pytest.raises(ValueError, match="None values not supported"):
        tf.clip_by_norm(None, 1.0)


def test_float16_is_clipped_where_its_norm_or_its_size_is_beyond_float16(run):
    assert run(tf.clip_by_norm(tf.fill([4], np.float16(6e4)), 1)).tolist() == [0.5] * 4
    assert run(tf.clip_by_average_norm(tf.ones([2**16], tf.float16), 2**-10))[0] == 0.25
