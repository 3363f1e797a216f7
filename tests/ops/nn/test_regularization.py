import numpy as np
import pytest

import autodiff as tf


def test_dropout_keeps_its_share_and_the_gradient_sees_the_same_draw(session):
    x, keep = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    y = tf.nn.dropout(x, keep, seed=1)
    values, grad = session.run([y, *tf.gradients(y, x)], {x: np.ones(10_000), keep: 0.25})
    assert set(values.tolist()) == {0, 4}
    assert abs(np.mean(values > 0) - 0.25) < 5 * np.sqrt(0.25 * 0.75 / 10_000)
    np.testing.assert_array_equal(grad, values)


def test_rate_is_one_minus_keep_prob(run):
    x = tf.ones([100])
    np.testing.assert_array_equal(
        *run([tf.nn.dropout(x, 0.75, seed=1), tf.nn.dropout(x, rate=0.25, seed=1)])
    )


def test_noise_shape_drops_rows_together(run):
    x = tf.placeholder(tf.float32, [None, 3])
    y = tf.nn.dropout(x, 0.5, [None, 1], seed=1)
    assert y.shape.as_list() == [None, 3]
    assert np.unique(run(y, {x: np.ones((50, 3))}), axis=0).tolist() == [[0] * 3, [2] * 3]


def test_a_dropped_element_is_zero_even_if_it_was_infinite(run):
    assert set(run(tf.nn.dropout(tf.fill([50], np.inf), 0.5, seed=1)).tolist()) == {0, np.inf}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either keep_prob or rate"),
        ({"keep_prob": 0.5, "rate": 0.5}, "either keep_prob or rate"),
        ({"keep_prob": 0}, r"keep_prob must be in \(0, 1\]"),
        ({"rate": 1}, r"rate must be in \[0, 1\)"),
        ({"rate": [0.5, 0.5]}, "a scalar"),
        ({"rate": 0.5, "noise_shape": [3, 2]}, "does not broadcast"),
    ],
)
def test_bad_arguments_of_dropout_raise_at_once(options, cause):
    with pytest.raises(ValueError, match=cause):
        tf.nn.dropout([1.0, 2.0], **options)


def test_a_fed_keep_prob_out_of_range_raises(session):
    keep = tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="keep_prob must be in"):
        session.run(tf.nn.dropout([1.0], keep), {keep: 1.5})
