"""An element that `where` did not select contributes exactly zero, at every order."""

import numpy as np
import pytest

import autodiff as tf

POINT = np.array([-1.0, 0.0, 4.0])
ROOT_DERIVATIVES = [1 / 4, -1 / 32, 3 / 256]

PATHS = {
    "directly": lambda c, root: tf.where(c, root, tf.zeros_like(root)),
    "other side": lambda c, root: tf.where_v2(~c, 0, root),
    "elementwise": lambda c, root: tf.where_v2(c, tf.exp(tf.log(root * root) / 2), 0),
    "nested": lambda c, root: tf.where_v2(c, tf.where_v2([True, False, True], root, 1 / root), 0),
    "two uses": lambda c, root: (tf.where_v2(c, root, 0) + tf.where_v2(c, 3 * root, 0)) / 4,
    "broadcast": lambda c, root: tf.where_v2([[True], [False]] & c, root * np.ones((2, 1)), 0),
    "reshape": lambda c, root: tf.where_v2(c[:, None], tf.transpose(tf.reshape(root, [1, 3])), 0),
    "sum": lambda c, root: tf.where_v2(c, tf.reduce_sum(tf.stack([root, root]), 0) / 2, 0),
    "mean": lambda c, root: tf.where_v2(c, tf.reduce_mean(tf.tile(root[None], [4, 1]), 0), 0),
    "max": lambda c, root: tf.where_v2(c, tf.reduce_max(tf.stack([root, root - 1]), 0), 0),
    "rows": lambda c, root: tf.where(c, root[:, None], tf.zeros_like(root[:, None])),
    "slice": lambda c, root: tf.where_v2(c[::-1], root[::-1], 0),
    "add_n": lambda c, root: tf.where_v2(c, tf.add_n([root, root]) / 2, 0),
}


@pytest.mark.parametrize("shape", [[3], None])
def test_a_nan_that_is_not_selected_stays_out_of_three_derivatives(session, shape):
    x = tf.placeholder(tf.float64, shape)
    derivatives = {}
    for name, path in PATHS.items():
        orders = [path(x > 0, tf.sqrt(x))]
        for _ in range(3):
            orders.append(tf.convert_to_tensor(tf.gradients(orders[-1], x)[0]))
        derivatives[name] = orders[1:]
    for name, results in session.run(derivatives, {x: POINT}).items():
        np.testing.assert_allclose(results, [[0, 0, d] for d in ROOT_DERIVATIVES], err_msg=name)


def test_the_other_factor_of_an_unselected_nan_is_spared(session):
    w = tf.placeholder(tf.float64, [])
    y = tf.where_v2(POINT > 0, w * w * tf.sqrt(POINT), 0)
    (slope,) = tf.gradients(y, w)
    assert session.run([slope, *tf.gradients(slope, w)], {w: 3}) == [12, 4]


def test_the_mask_holds_inside_a_body(session):
    x = tf.placeholder(tf.float64, [3])
    y = tf.foldl(lambda total, _: total + tf.where_v2(total > 0, tf.sqrt(total), 0), tf.range(1), x)
    assert session.run(tf.gradients(y, x)[0], {x: POINT}).tolist() == [1, 1, 1.25]


def test_a_real_singularity_stays_visible(session):
    x = tf.placeholder(tf.float64, [])
    root = tf.sqrt(x)
    ys = [root**2, tf.where_v2(x < 1, root, 0), tf.where_v2(x > 1, root, 0) + root]
    assert not np.isfinite(session.run([tf.gradients(y, x) for y in ys], {x: 0})).any()
