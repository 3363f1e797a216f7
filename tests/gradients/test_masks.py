"""An element that `where` did not select contributes exactly zero, at every order."""

import numpy as np
import pytest

import autodiff as tf

POINT = np.array([-1.0, 0.0, 4.0])
UNIT = np.array([1.0, 0.0, 0.0])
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


def once(f, x, **options):
    return tf.while_loop(lambda i, _: i < 1, lambda i, s: (i + 1, f(s)), (0, x), **options)[1]


BODIES = {
    "loop": once,
    "checkpointed": lambda f, x: once(f, x, checkpoints=2),
    "captured": lambda f, x: once(lambda _: f(x), x),
    "branch": lambda f, x: tf.cond(x[0] < 0, lambda: f(x), lambda: x),
    "nested": lambda f, x: once(lambda s: tf.cond(s[0] < 0, lambda: f(s), lambda: s), x),
}


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    "body", [pytest.param(name, marks=[pytest.mark.full] * (name != "nested")) for name in BODIES]
)
def test_the_mask_holds_to_the_third_order_inside_a_body(run, body, path):
    x = tf.placeholder(tf.float64, [3])
    orders = [BODIES[body](lambda s: tf.reduce_sum(PATHS[path](s > 0, tf.sqrt(s)))[None] * UNIT, x)]
    for _ in range(3):
        orders.append(tf.convert_to_tensor(tf.gradients(orders[-1], x)[0]))
    np.testing.assert_allclose(run(orders[1:], {x: POINT}), [[0, 0, d] for d in ROOT_DERIVATIVES])


def test_a_real_singularity_stays_visible(session):
    x = tf.placeholder(tf.float64, [])
    root = tf.sqrt(x)
    ys = [root**2, tf.where_v2(x < 1, root, 0), tf.where_v2(x > 1, root, 0) + root]
    assert not np.isfinite(session.run([tf.gradients(y, x) for y in ys], {x: 0})).any()


def test_what_only_untaken_branches_use_adds_no_nan_however_deep_they_are(session):
    x, k = tf.placeholder(tf.float64, []), tf.placeholder(tf.int32, [])
    root = tf.matmul(tf.sqrt(x)[None, None], tf.sqrt(x)[None, None])[0, 0]

    def choice(otherwise):
        return tf.cond(k > 5, lambda: root, lambda: otherwise)

    ys = [
        tf.cond(k > 0, lambda: choice(x * x), lambda: root),
        tf.switch_case(k, [lambda: root, lambda: x * x, lambda: 2 * root]),
        tf.foldl(lambda s, _: choice(s * x), tf.range(1), x),
        tf.cond(k > 5, lambda: tf.cond(k > 0, lambda: tf.log(x), lambda: x), lambda: x * x),
    ]
    first = [tf.gradients(y, x)[0] for y in ys]
    second = [tf.gradients(y, x)[0] for y in first]
    assert session.run([first, second], {x: -3, k: 1}) == [[-6] * 4, [2] * 4]


def test_a_loop_variable_that_nothing_uses_at_the_end_adds_no_nan(session):
    x = tf.placeholder(tf.float64, [])
    _, y, _ = tf.while_loop(
        lambda i, *_: i < 2, lambda i, a, b: (i + 1, a * b, tf.sqrt(b - 1)), (0, x, x)
    )
    (slope,) = tf.gradients(y, x)  # y is x**2 sqrt(x - 1). The next b is sqrt(0).
    assert session.run([slope, *tf.gradients(slope, x)], {x: 2}) == [6, 5]


def test_a_mask_does_not_erase_what_a_users_rule_returns(graph, run):
    tf.RegisterGradient("CentredCotangent")(lambda op, grad: grad - tf.reduce_mean(grad))
    x = tf.constant([1.0, 4.0])
    with graph.gradient_override_map({"Identity": "CentredCotangent"}):
        y = tf.identity(x * 2)
    assert run(tf.gradients(tf.maximum(y, 3.0), x)[0]).tolist() == [-1, 1]
