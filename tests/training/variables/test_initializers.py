import numpy as np
import pytest
from scipy import stats

import autodiff as tf

NAMES = [
    "constant",
    "glorot_normal",
    "glorot_uniform",
    "ones",
    "orthogonal",
    "random_normal",
    "random_uniform",
    "truncated_normal",
    "variance_scaling",
    "zeros",
]
KERNEL = [5, 2, 30, 70]
FAN_IN, FAN_OUT = 300, 700


def uniform(variance):
    return stats.uniform(-np.sqrt(3 * variance), 2 * np.sqrt(3 * variance))


def truncated(variance):
    return stats.truncnorm(-2, 2, scale=np.sqrt(variance) / stats.truncnorm(-2, 2).std())


@pytest.mark.parametrize(
    ("name", "arguments", "law"),
    [
        ("random_uniform", (), stats.uniform()),
        ("random_uniform", (-2, 3), stats.uniform(-2, 5)),
        ("random_normal", (1, 2), stats.norm(1, 2)),
        ("truncated_normal", (1, 2), stats.truncnorm(-2, 2, 1, 2)),
        ("glorot_uniform", (), uniform(2 / (FAN_IN + FAN_OUT))),
        ("glorot_normal", (), truncated(2 / (FAN_IN + FAN_OUT))),
        ("variance_scaling", (), truncated(1 / FAN_IN)),
        ("variance_scaling", (2, "fan_out", "normal"), truncated(2 / FAN_OUT)),
        ("variance_scaling", (3, "fan_in", "uniform"), uniform(3 / FAN_IN)),
        ("variance_scaling", (5, "fan_avg", "untruncated_normal"), stats.norm(0, 0.1)),
    ],
)
def test_draws_follow_the_distribution(run, name, arguments, law):
    values = run(getattr(tf.initializers, name)(*arguments, seed=1)(KERNEL))
    assert stats.kstest(values.ravel(), law.cdf).pvalue > 1e-3


def test_a_vector_has_its_length_for_both_fans(run):
    values = run(tf.glorot_uniform_initializer(seed=1)([10_000]))
    assert stats.kstest(values, uniform(1e-4).cdf).pvalue > 1e-3


@pytest.mark.parametrize("shape", [[5, 3], [3, 5], [2, 3, 4], [1, 1]])
def test_orthogonal_has_all_singular_values_equal_to_the_gain(run, shape):
    values = run(tf.orthogonal_initializer(2.0)(shape, tf.float64))
    assert list(values.shape) == shape
    np.testing.assert_allclose(np.linalg.svdvals(values.reshape(-1, shape[-1])), 2)


def test_orthogonal_favours_no_direction(run):
    matrix = tf.orthogonal_initializer(seed=1)([3, 3])
    # By Archimedes, a coordinate of a random point on the sphere is uniform.
    assert stats.kstest([run(matrix)[0, 0] for _ in range(200)], "uniform", (-1, 2)).pvalue > 1e-3


@pytest.mark.parametrize("name", NAMES)
def test_every_initializer_works_in_a_loop_body(run, name):
    initializer = getattr(tf, f"{name}_initializer")()

    def body(i, *_):
        return i + 1, tf.get_variable("v", [2, 3], initializer=initializer), initializer([2, 3])

    _, held, drawn = tf.while_loop(lambda i, *_: i < 2, body, [0, *[tf.fill([2, 3], np.nan)] * 2])
    run(tf.global_variables_initializer())
    np.testing.assert_array_equal(run(held), run(tf.global_variables()[0]))
    assert np.isfinite(run([held, drawn])).all()


@pytest.mark.parametrize("name", NAMES)
def test_the_dtype_of_a_call_wins_and_a_shape_may_be_empty(run, name):
    initializer = getattr(tf.initializers, name)(dtype=tf.float64)
    again = type(initializer).from_config(initializer.get_config())
    own, given = run([again(tf.TensorShape([0, 2])), again((2, 2), tf.float16)])
    assert (own.dtype, own.shape, given.dtype) == (np.float64, (0, 2), np.float16)


def test_a_seed_repeats_the_draw(run):
    a, b, c = run([tf.glorot_uniform_initializer(seed)([4]) for seed in (1, 1, 2)])
    assert a.tolist() == b.tolist() != c.tolist()


def test_constant_fills_a_shape_in_order(run):
    assert run(tf.constant_initializer(np.arange(4))([2, 2])).tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: tf.constant_initializer(tf.ones([2])), TypeError, "Python or NumPy value"),
        (lambda: tf.constant_initializer([1, 2, 3])([2]), ValueError, "do not fit"),
        (lambda: tf.constant_initializer([1], verify_shape=True)([2]), TypeError, "shape"),
        (lambda: tf.random_normal_initializer(dtype=tf.int32), ValueError, "gives floats"),
        (lambda: tf.glorot_normal_initializer()([2], tf.int32), ValueError, "gives floats"),
        (lambda: tf.glorot_uniform_initializer()([None, 2]), ValueError, "not fully defined"),
        (lambda: tf.orthogonal_initializer()([3]), ValueError, "two axes"),
        (lambda: tf.variance_scaling_initializer(0), ValueError, "must be positive"),
        (lambda: tf.variance_scaling_initializer(mode="in"), ValueError, "mode must be"),
        (lambda: tf.variance_scaling_initializer(distribution="t"), ValueError, "must be one of"),
    ],
)
def test_bad_arguments_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()
