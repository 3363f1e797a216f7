import numpy as np
import pytest

import autodiff as tf

inf, nan = np.inf, np.nan
QUERIES = np.array([-inf, -1, 0, 0.5, 1, 1.5, 2, 2.5, 3, 4, inf, nan])


def test_the_values_are_numpys_at_repeated_knots_and_infinities(backend):
    xp, fp = (tf.placeholder(tf.float64, [4]) for _ in range(2))
    function = tf.compile([xp, fp], tf.interp(QUERIES, xp, fp), backend)
    for knots in [0, 1, 2, 3], [0, 1, 1, 3], [0, 0, 3, 3], [1, 1, 1, 1]:
        for values in [4, -2, 8, 1], [inf, 1, -inf, -inf], [1, nan, 2, inf], [inf, -inf, 0, 0]:
            np.testing.assert_array_equal(
                function(knots, values), np.interp(QUERIES, knots, values)
            )


def test_a_knot_has_the_slope_to_its_right_and_the_last_that_to_its_left(run):
    x = tf.constant([-1.0, 0, 1, 3, 4])
    (slope,) = tf.gradients(tf.interp(x, [0, 1, 3], [0, 2, 1]), x)
    assert run(slope).tolist() == [0, 2, -0.5, -0.5, 0]


def test_a_query_outside_gives_its_gradient_to_the_end_alone(run):
    x, xp, fp, right = map(tf.constant, ([-inf, inf], [0.0, 1.0], [2.0, 5.0], 7.0))
    slopes = tf.gradients(tf.interp(x, xp, fp, right=right), [x, xp, fp, right])
    got = run(list(map(tf.convert_to_tensor, slopes)))
    assert [slope.tolist() for slope in got] == [[0, 0], [0, 0], [1, 0], 1]


def test_plain_numbers_become_floats():
    assert tf.interp(2, [1, 3], [0, 1]).dtype == tf.float32
    assert tf.interp(2, np.arange(2), np.ones(2)).dtype == tf.float64


@pytest.mark.parametrize(
    ("xp", "fp", "cause"),
    [
        ([0, 1], [0], "same length"),
        ([], [], "at least 1"),
        ([[0, 1]], [0, 1], "xp"),
        ([1, 0], [0, 1], "must not decrease"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(xp, fp, cause):
    with pytest.raises(ValueError, match=cause):
        tf.interp(0.5, xp, fp)


def test_a_fed_table_is_checked_in_the_run(run):
    xp, fp = (tf.placeholder(tf.float32, [None]) for _ in range(2))
    for knots, values in ([0, 1], [0, 1, 2]), ([], []):
        with pytest.raises(tf.errors.InvalidArgumentError, match="same length"):
            run(tf.interp(0.5, xp, fp), {xp: knots, fp: values})


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("given", [tf.constant, np.asarray, np.ndarray.tolist])
def test_the_values_may_be_complex(run, dtype, given):
    fp, xp = np.array([1 + 2j, 3, -1j], dtype), [0, 1, 3]
    queries = np.array([-1, 0.5, 2, 4], fp.real.dtype)
    x = tf.constant(queries)
    y = tf.interp(x, xp, given(fp), right=7j)
    values, slopes = run([y, *tf.jvp(y, x, tf.ones_like(x))])
    assert values.dtype == dtype
    np.testing.assert_array_equal(values, np.interp(queries, xp, fp, right=7j))
    np.testing.assert_array_equal(slopes, [0, 2 - 2j, -1.5 - 0.5j, 0])
    with pytest.raises(TypeError, match="complex"):
        tf.interp(tf.complex(x, x), xp, given(fp))
