"""The benchmark workloads: each is one native region, and the two back ends agree."""

import math

import numpy as np
import pytest

import autodiff as tf
from benchmarks import race, workloads


@pytest.mark.parametrize("workload", workloads.ALL, ids=lambda workload: workload.__name__)
def test_a_workload_runs_as_one_native_region_and_agrees_with_numpy(workload):
    arrays = workloads.inputs(workload.__name__)
    placeholders, fetches = workload(tf)
    native, numpy = (tf.compile(placeholders, fetches, backend) for backend in ("native", "numpy"))
    explanation = native.explain(*arrays)
    assert (explanation.backend, len(explanation.regions), explanation.fallbacks) == (
        "native",
        1,
        [],
    )
    for got, want in zip(native(*arrays), numpy(*arrays), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5 * np.abs(want).max())


def test_the_pendulums_gradient_is_that_of_a_plain_python_loop():
    def energy(angle, gravity, damping):
        speed = 0.0
        for _ in range(workloads.STEPS):
            speed -= workloads.DT * (gravity * math.sin(angle) + damping * speed)
            angle += workloads.DT * speed
        return angle**2 + speed**2

    arrays = workloads.inputs("pendulum")
    point = np.array(arrays[:3])
    slopes = [(energy(*point + h) - energy(*point - h)) / 2e-6 for h in 1e-6 * np.eye(3)]
    function = tf.compile(*workloads.pendulum(tf), "native")
    np.testing.assert_allclose(function(*arrays), [energy(*point), *slopes], rtol=1e-6)


def test_the_race_tells_results_that_differ():
    assert race.agree([np.ones(3)], [np.ones(3) + 1e-5])
    assert not race.agree([np.ones(3)], [np.array([1, 1, 1.1])])
    assert not race.agree([np.ones(3)], [np.ones((3, 1))])
