import numpy as np
import pytest
from mpmath import mp
from scipy import special, stats

import autodiff as tf
from autodiff.ops.random.gamma import GAMMA_QUANTILE

SHAPES = np.array([0.02, 0.5, 1, 7, 1e4])


def test_the_draws_have_the_gamma_distribution(run):
    draws = run(tf.random_gamma([4000], SHAPES, 3, tf.float64, seed=1))
    for alpha, column in zip(SHAPES, draws.T, strict=True):
        assert stats.kstest(column, stats.gamma(alpha, scale=1 / 3).cdf).pvalue > 1e-3


def test_a_seed_gives_the_same_draws_on_both_back_ends():
    alpha = tf.placeholder(tf.float64, [5])
    draws = tf.random.gamma([50], alpha, dtype=tf.float64, seed=2)
    results = [tf.Session(backend=name).run(draws, {alpha: SHAPES}) for name in ("numpy", "native")]
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_tiny_shape_gives_positive_draws_with_finite_slopes(run, dtype):
    alpha, tiny = tf.constant(np.full(4000, 1e-3, dtype)), np.finfo(dtype).tiny
    draws = tf.random_gamma([], alpha, dtype=dtype, seed=3)
    (first,) = tf.gradients(draws, alpha)
    values, slopes = run([draws, first])
    assert values.dtype == dtype and values.min() == tiny
    assert np.mean(values == tiny) == pytest.approx(special.gammainc(1e-3, float(tiny)), abs=0.03)
    assert np.isfinite(slopes).all() and (slopes >= 0).all()


def quantile_derivatives(alpha, x):
    """By differences of the x at which mpmath's distribution function keeps its value."""
    with mp.workprec(200):
        alpha, step = mp.mpf(alpha), mp.ldexp(alpha, -50)
        mass = mp.gammainc(alpha, 0, x, regularized=True)

        def quantile(a):
            starts = mp.log(x), mp.log(x) + step
            return mp.exp(
                mp.findroot(lambda u: mp.gammainc(a, 0, mp.exp(u), regularized=True) - mass, starts)
            )

        above, below = quantile(alpha + step), quantile(alpha - step)
        return float((above - below) / (2 * step)), float((above - 2 * mp.mpf(x) + below) / step**2)


@pytest.mark.parametrize("engine", ["numpy", pytest.param("native", marks=pytest.mark.full)])
def test_two_orders_by_the_shape_are_those_of_the_quantile(engine):
    shapes = np.repeat([0.003, 0.5, 1, 40], 3)
    alpha = tf.placeholder(tf.float64, shapes.shape)
    draws = tf.random_gamma([], alpha, dtype=tf.float64, seed=4)
    (first,) = tf.gradients(draws, alpha)
    fetches = [draws, first, *tf.gradients(first, alpha)]
    values, *got = tf.Session(backend=engine).run(fetches, {alpha: shapes})
    want = np.transpose(list(map(quantile_derivatives, shapes, values)))
    np.testing.assert_allclose(got, want * (values > np.finfo(float).tiny), 1e-9)


def test_the_slope_by_the_rate_is_that_of_a_quotient(run):
    beta = tf.constant([0.5, 4.0])
    draws = tf.random_gamma([3], 2.0, beta)
    values, slope = run([draws, *tf.gradients(draws, beta)])
    np.testing.assert_allclose(slope, -values.sum(0) / [0.5, 4], 1e-6)


def test_parameters_outside_their_range_give_nan(run):
    assert np.isnan(run(tf.random_gamma([2], [0, -1, np.nan, 1], [1, 1, 1, -1]))).all()


def test_draws_are_floats_in_a_shape_of_rank_one():
    with pytest.raises(ValueError, match="the shape"):
        tf.random_gamma(2, 1)
    with pytest.raises(TypeError, match="floats"):
        tf.random_gamma([2], 1, dtype=tf.int32)


@pytest.mark.parametrize("alpha", [1.001e5, 1e8, 1e12])
def test_a_large_shape_has_the_right_quantiles_in_both_far_tails(run, alpha):
    masses = np.array([2.0**-53, 1e-6, 0.3, 1 - 2.0**-53])
    quantiles = run(GAMMA_QUANTILE(tf.constant(alpha, tf.float64), tf.constant(masses)))
    with mp.workdps(50):
        a = mp.mpf(alpha)

        def density(x):
            return mp.exp((a - 1) * mp.log(x) - x - mp.loggamma(a))

        for x, mass in zip(quantiles, masses, strict=True):
            below = mp.quad(density, mp.linspace(a - 14 * mp.sqrt(a), x, 6))
            assert abs(below - mass) / density(mp.mpf(x)) < 2 * np.spacing(x)
