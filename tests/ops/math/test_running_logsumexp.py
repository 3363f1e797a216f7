import itertools

import numpy as np
import pytest
from mpmath import mp

import autodiff as tf

inf = np.inf
ROWS = [
    [-1e4, 0.0, 1e4, 9990.0],
    [1e12, 1e12 + 1, 1e12 - 2, 1e12 + 1],
    [0.0, -60.0, -600.0, 45.0],
    [-inf, -inf, 1.0, -inf],
    [1e308, -1e308, 0.0, -inf],
]
WEIGHTS = [1.0, 2.0, 0.5, 3.0]


def exactly(row, exclusive, reverse):
    """The values, and the gradient and Hessian of their weighted sum, from each softmax."""
    values, gradient, hessian = np.full(4, -inf), np.zeros(4, object), np.zeros((4, 4), object)
    for k, weight in enumerate(WEIGHTS):
        places = range(k + exclusive, 4) if reverse else range(k + 1 - exclusive)
        if (top := max((row[j] for j in places), default=-inf)) > -inf:
            terms = np.array(
                [mp.exp(mp.mpf(x) - top) if j in places else 0 for j, x in enumerate(row)]
            )
            shares = terms / terms.sum()
            values[k] = top + mp.log(terms.sum())
            gradient += weight * shares
            hessian += weight * (np.diag(shares) - np.outer(shares, shares))
    return values, gradient.astype(float), hessian.astype(float)


@pytest.mark.parametrize("engine", ["numpy", pytest.param("native", marks=pytest.mark.full)])
@pytest.mark.parametrize("mode", list(itertools.product([False, True], repeat=2)))
def test_two_orders_keep_their_digits_at_any_spread_and_offset(mode, engine):
    x = tf.placeholder(tf.float64, [4])
    y = tf.math.cumulative_logsumexp(x, 0, *mode)
    (gradient,) = tf.gradients(y, x, np.array(WEIGHTS))
    function = tf.compile([x], [y, gradient, tf.jacobian(gradient, x)], engine)
    for row in ROWS:
        with mp.workprec(1200):
            wanted = exactly(row, *mode)
        for got, want in zip(function(row), wanted, strict=True):
            np.testing.assert_allclose(got, want, 1e-12, 1e-300)


def test_a_nan_or_an_infinity_holds_from_its_place_on(run):
    rows = np.array([[1, np.nan, 2, 3], [1, inf, inf, 3]])
    np.testing.assert_array_equal(
        run(tf.math.cumulative_logsumexp(rows, 1)), [[1, *[np.nan] * 3], [1, inf, inf, inf]]
    )


def test_elements_after_the_last_used_result_add_nothing(run):
    x = tf.constant([0.0, 0.0, np.nan, inf])
    (gradient,) = tf.gradients(tf.math.cumulative_logsumexp(x)[1], x)
    assert run(gradient).tolist() == [0.5, 0.5, 0, 0]
    assert run(tf.gradients(gradient[0], x)[0]).tolist() == [0.25, -0.25, 0, 0]


def test_it_takes_floats_and_one_axis():
    with pytest.raises(TypeError, match="int32"):
        tf.math.cumulative_logsumexp([1, 2])
    with pytest.raises(ValueError, match="one axis"):
        tf.math.cumulative_logsumexp([[1.0]], [0, 1])
