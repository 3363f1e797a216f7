import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.integrate
import scipy.special

from examples import cart_pole, scipy_solvers


def test_minimize_finds_rosenbrocks_minimum_with_hessian_products():
    result = scipy_solvers.minimize_rosenbrock(size=10)
    assert result.success and result.nhev > 0
    np.testing.assert_allclose(result.x, 1, atol=1e-7)


def test_least_squares_finds_a_root_with_a_sparse_jacobian():
    result = scipy_solvers.solve_broyden(size=1000)
    assert np.abs(scipy_solvers.broyden_residuals(result.x, np.pad)).max() < 1e-7
    assert result.jac.nnz == 2998
    np.testing.assert_allclose(result.jac.diagonal(), 3 - 4 * result.x)


def test_trust_constr_swings_the_pole_up_with_sparse_derivatives():
    intervals = 20
    result = cart_pole.swing_up(intervals)
    assert result.success and result.constr_nhev[0] > 0
    assert result.jac[0].nnz == 19 * intervals + 8
    state = cart_pole.START
    for force in result.x[4:-1:5]:
        dt = cart_pole.DURATION / intervals
        state = cart_pole.rk4_step(state, force, dt, sin=np.sin, cos=np.cos)
    np.testing.assert_allclose(state, cart_pole.END, atol=1e-5)


def test_solve_ivp_follows_a_stiff_reaction_with_a_jacobian():
    def rates(_, y):
        gain, loss = 0.04 * y[0] - 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
        return [-gain, gain - loss, loss]

    want = scipy.integrate.solve_ivp(rates, (0, 40), [1, 0, 0], "LSODA", rtol=1e-10, atol=1e-14)
    result = scipy_solvers.integrate_robertson()
    assert result.success and 0 < result.njev < 100
    np.testing.assert_allclose(result.y[:, -1], want.y[:, -1], 1e-6)


@pytest.mark.full
def test_a_gradient_summed_on_a_cluster_matches_one_process():
    pytest.importorskip("distributed")
    from examples.sharded_gradient import random_data

    result = subprocess.run(
        [sys.executable, "-m", "examples.sharded_gradient"],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parents[2],
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    inputs, signs = random_data()
    margins = signs * inputs.sum(1)
    slopes = -(signs * scipy.special.expit(-margins)) @ inputs
    want = [-scipy.special.log_expit(margins).sum(), *slopes]
    found = [list(map(float, line.split(":")[1].split())) for line in result.stdout.splitlines()]
    np.testing.assert_allclose(found, [want, want], 1e-12)
