import numpy as np
import pytest
import scipy.sparse
from scipy import fft, integrate, linalg, optimize, signal, special, stats
from scipy.spatial import distance

import autodiff as ad
from tests.tracing.comparing import SAMPLES, assert_agrees, assert_same, samples_for, title

SPARSE = scipy.sparse.random_array((3, 5), density=0.6, random_state=1).tocsr()
OLD_SPARSE = scipy.sparse.csc_matrix(SPARSE)
PRIOR = stats.gamma(2.5, scale=0.7)
MODES = ("full", "same", "valid")

ROWS = [
    lambda v, p: (special.expit(v), special.logit(p), special.log_expit(v), special.exprel(2 * v)),
    lambda v: (
        special.erf(v),
        special.erfc(v),
        special.erfcx(v),
        special.erfi(v),
        special.dawsn(v),
    ),
    lambda p: (special.erfinv(p), special.erfcinv(p), special.ndtri(p), special.exp1(p)),
    lambda v: (special.ndtr(v), special.log_ndtr(v), special.expi(v), special.exp10(v)),
    lambda v: (special.gamma(v), special.gammaln(v), special.gammasgn(v), special.digamma(v)),
    lambda p: (
        special.loggamma(p),
        special.polygamma(2, p),
        special.zeta(1 + p),
        special.zeta(2, p),
    ),
    lambda p, s: (special.beta(p, s), special.betaln(p, s), special.betainc(s, 2 * p, p)),
    lambda p, s: (special.gammainc(s, p), special.gammaincc(p, s), special.multigammaln(2 + p, 3)),
    lambda v: (special.i0(v), special.i1(v), special.i0e(v), special.j0(v), special.jv(1, v)),
    lambda p: (special.k0(p), special.k1e(p), special.y0(p), special.y1(p), special.kv(1, p)),
    lambda p, v: (special.xlogy(v, p), special.xlog1py(v, p), special.entr(p), special.huber(p, v)),
    lambda p, s: (special.rel_entr(p, s), special.kl_div(p, s), special.boxcox(p, s)),
    lambda m: (special.logsumexp(m), special.logsumexp(m, 0, keepdims=True), special.softmax(m, 1)),
    lambda m, p, v: (special.logsumexp(m, 1, p), special.logsumexp(v, b=v, return_sign=True)),
    lambda m: special.log_softmax(m),
    lambda a, u: (
        linalg.solve(a, u),
        linalg.solve(a, u, assume_a="sym"),
        linalg.inv(a),
        linalg.det(a),
    ),
    lambda c, u: [linalg.solve_triangular(c, u, way, way == 1) for way in (0, 1, 2)],
    lambda spd, u: (linalg.cholesky(spd), linalg.cho_solve(linalg.cho_factor(spd, True), u)),
    lambda spd, u: (
        linalg.cho_solve(linalg.cho_factor(spd), u),
        linalg.solve(spd, u, assume_a="pos"),
    ),
    lambda a, u: [linalg.lu_solve(linalg.lu_factor(a[::-1]), u, way) for way in (0, 1)],
    lambda m, v: (linalg.solve_banded((1, 1), m, v), linalg.solve_banded((0, 2), m, v)),
    lambda a, spd: (linalg.expm(a), linalg.sqrtm(spd), linalg.logm(spd), linalg.polar(a)),
    lambda a, m: (
        linalg.eigh(a + a.T)[1] ** 2,
        linalg.eigvalsh(a),
        linalg.svd(a),
        linalg.svdvals(m),
    ),
    lambda n, v: (
        linalg.pinv(n),
        linalg.qr(n, mode="economic"),
        linalg.lstsq(n, v)[0],
        linalg.norm(v),
    ),
    lambda u, v, m: (
        linalg.toeplitz(u, v),
        linalg.circulant(u),
        linalg.hankel(u),
        linalg.block_diag(u, m),
    ),
    lambda m: (fft.fft(m), fft.rfft2(m, workers=2), fft.irfft(m, 7), fft.fftshift(m)),
    lambda m: [
        f(m, k, norm=n) for f in (fft.dct, fft.idct) for k in (1, 2, 3, 4) for n in (None, "ortho")
    ],
    lambda m: (fft.dctn(m), fft.idctn(m, norm="ortho")),
    lambda v, u: [signal.convolve(*x, mode) for x in [(v, u), (u[:2], v)] for mode in MODES],
    lambda z, u: [
        signal.correlate(*x, mode) for x in [(z, u), (z, u[:2]), (u, z[:4])] for mode in MODES
    ],
    lambda m, a: [signal.fftconvolve(m, a[:2], mode) for mode in MODES],
    lambda m, a: [
        f(m, a[:2], mode, "wrap") for f in (signal.convolve2d, signal.correlate2d) for mode in MODES
    ],
    lambda u, long, m: (signal.lfilter(u, [2, 0.5 * u[0], 0.1], long), signal.lfilter(u, 2, m)),
    lambda n, a: [
        distance.cdist(n, a, x) for x in ("euclidean", "sqeuclidean", "cityblock", "cosine")
    ],
    lambda n: (
        distance.cdist(n, n),
        distance.squareform(distance.pdist(n)),
        distance.euclidean(n[0], n[1]),
    ),
    lambda v, n, u: (
        SPARSE @ v,
        SPARSE @ n,
        u @ SPARSE,
        SPARSE.T @ u,
        SPARSE.dot(v),
        OLD_SPARSE * v,
    ),
    lambda v: scipy.sparse.eye_array(5, k=1) @ v,
    lambda v, s: (
        PRIOR.logpdf(v),
        stats.norm(s, 2).cdf(v),
        stats.norm.ppf(0.3, s),
        stats.t(3).pdf(s),
    ),
    lambda n, u, spd: stats.multivariate_normal.logpdf(n, u, (spd + spd.T) / 2),
    lambda u, s: (
        stats.multivariate_normal(u, s).pdf(u * u),
        stats.multivariate_normal([0, 1, 2]).logpdf(u),
    ),
    lambda p, v: (stats.dirichlet(p).logpdf(special.softmax(v)), stats.dirichlet.pdf(p[:4] / 4, p)),
    lambda v, rising: (
        integrate.trapezoid(v, rising),
        integrate.simpson(v),
        integrate.simpson(v[1:], dx=2),
    ),
    lambda m, rising: integrate.cumulative_trapezoid(m, rising, initial=0),
    lambda s: optimize.brentq(lambda x: np.sin(5 * x) - s / 3, 0.2, 3.3, xtol=1e-14),
    lambda s: optimize.bisect(lambda x, y: x**3 - y, 0, 2, args=(s,), xtol=1e-14),
    lambda s: optimize.newton(lambda x: x * x - s, 1.0, tol=1e-13),
    lambda u: optimize.fsolve(
        lambda x: [x[0] ** 3 + x[0] - u[0], x[1] - u[1] * x[0]], [1, 1], xtol=1e-11
    ),
    lambda u: optimize.root(lambda x, y: x + np.tanh(x) - y, np.zeros(3), (u,), tol=1e-13).x,
]
CONTINUOUS = {
    **dict.fromkeys(["norm", "cauchy", "laplace", "logistic", "uniform", "expon"], ()),
    **dict.fromkeys(["halfnorm", "gumbel_r"], ()),
    **dict.fromkeys(["t", "weibull_min", "lognorm", "gamma", "chi2", "invgamma"], (1.7,)),
    "beta": (1.7, 0.6),
}
DISCRETE = {"poisson": (1.7,), "bernoulli": (0.3,), "binom": (4, 0.3), "nbinom": (2.5, 0.3)}


@pytest.mark.parametrize("f", ROWS, ids=title)
def test_a_function_gives_what_scipy_does(f):
    assert_agrees(f, *samples_for(f))


@pytest.mark.full
@pytest.mark.parametrize("f", ROWS, ids=title)
def test_a_function_gives_what_scipy_does_in_c(f):
    assert_agrees(f, *samples_for(f), backend="native")


@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_continuous_distribution_is_scipys_inside_and_outside_its_support(name):
    def f(x, loc, scale, *shapes):
        frozen = getattr(stats, name)(*shapes, loc, scale=scale)
        return [getattr(frozen, y)(x) for y in ("pdf", "logpdf", "cdf", "logcdf", "sf", "logsf")]

    assert_agrees(f, np.array([-1.5, 0.21, 0.4, 1.2, 4.0]), 0.2, 1.3, *CONTINUOUS[name])


@pytest.mark.parametrize("name", DISCRETE)
def test_a_discrete_distribution_is_scipys_inside_and_outside_its_support(name):
    def f(k, *shapes):
        methods = ("pmf", "logpmf", "cdf", "logcdf", "sf", "logsf")
        return [getattr(getattr(stats, name), y)(k, *shapes) for y in methods]

    assert_agrees(f, np.array([-1, 0, 1, 3, 4, 7]), *DISCRETE[name])


def test_eigh_has_scipys_signs():
    a = SAMPLES["a"]
    assert_same(ad.jit(linalg.eigh)(a), linalg.eigh(a))


def test_a_bad_parameter_of_a_distribution_gives_nan():
    assert np.isnan(ad.jit(stats.gamma.logpdf)(1.0, np.array([-1.0, np.nan]))).all()


def decay(t, y, rate):
    return [-rate * y[0], y[0]]


@pytest.mark.parametrize(
    "solve",
    [
        lambda rate: integrate.odeint(decay, [1, 0], [0, 1, 2], (rate,), tfirst=True)[-1, 0],
        lambda rate: integrate.solve_ivp(decay, (0, 2), [1, 0], args=(rate,)).y[0][-1],
        lambda rate: integrate.solve_ivp(decay, (0, 3), [1, 0], "BDF", [0, 2], args=[rate]).y[0, 1],
    ],
)
def test_an_ode_has_the_slope_of_its_closed_form(solve):
    value, slope = ad.value_and_grad(solve)(0.7)
    np.testing.assert_allclose([value, slope], np.exp(-1.4) * np.array([1, -2]), 1e-5)


def test_the_steps_of_solve_ivp_are_refused():
    f = ad.grad(lambda rate: integrate.solve_ivp(decay, (0, 2), [1, 0], args=(rate,)).y[0, 1])
    with pytest.raises(ad.TracingError, match="t_eval"):
        f(0.7)


def test_a_bracket_without_a_root_raises_scipys_error():
    with pytest.raises(ValueError, match="different signs"):
        ad.jit(lambda y: optimize.brentq(lambda x: x * x + y, 0, 1))(1.0)


def test_a_solver_without_a_rule_is_refused_if_its_function_holds_a_slope():
    f = ad.grad(lambda y: optimize.minimize_scalar(lambda x: (x - y) ** 2).x)
    with pytest.raises(ad.TracingError, match="custom_gradient"):
        f(1.0)


def test_a_changed_sparse_matrix_takes_effect():
    matrix = scipy.sparse.csr_array(np.eye(2))
    f = ad.grad(lambda x: (matrix @ x).sum())
    f(np.ones(2))
    matrix.data[0] = 5
    assert f(np.ones(2)).tolist() == [5, 1]
    assert f.explain(np.ones(2)).single_use is None
