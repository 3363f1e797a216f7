"""`autodiff demo`: fits the Lotka-Volterra equations to a century-old record of pelts."""

from __future__ import annotations

import time
from collections.abc import Callable
from importlib import resources
from typing import Any

import numpy as np

import autodiff as tf
from autodiff.base.specs import Array
from autodiff.cli.lotka_volterra import misfit

NAMES = ["alpha", "beta", "gamma", "delta", "first hare", "first lynx"]
RATES_GUESS = [0.5, 0.05, 0.5, 0.05]

Objective = Callable[[Array], Any]


def read_pelts() -> Array:
    """(hare, lynx) for each year."""
    text = resources.files(__package__).joinpath("lynx-hare.csv").read_text("utf-8")
    rows = [line for line in text.splitlines() if not line.startswith("#")]
    table = np.genfromtxt(rows, delimiter=",", names=True)
    return np.stack([table["hare"], table["lynx"]], axis=1)


def central_differences(objective: Objective, point: Array) -> list[float]:
    steps = np.diag(1e-5 * point)
    return [(objective(point + h)[0] - objective(point - h)[0]) / (2 * h.sum()) for h in steps]


def fit(objective: Objective, guess: Array) -> Any:
    """L-BFGS on the logarithms, which keeps the parameters positive and alike in scale."""
    from scipy.optimize import minimize

    def in_logarithms(logarithms: Array) -> tuple[float, Array]:
        loss, gradient = objective(np.exp(logarithms))
        return loss, gradient * np.exp(logarithms)

    # Within a factor of 10 of the guess, a line search cannot stray to where the solver crawls.
    bounds = [(np.log(value / 10), np.log(value * 10)) for value in guess]
    options = {"ftol": 1e-13, "gtol": 1e-7}
    return minimize(
        in_logarithms, np.log(guess), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )


def run(backend: str | None = None) -> None:
    pelts = read_pelts()
    guess = np.array([*RATES_GUESS, *pelts[0]])
    started = time.perf_counter()
    with tf.Graph().as_default():
        parameters = tf.placeholder(tf.float64, [len(NAMES)])
        loss = misfit(parameters, tf.constant(pelts))
        objective = tf.compile([parameters], [loss, *tf.gradients(loss, parameters)], backend)
    first_loss, gradient = objective(guess)
    built = time.perf_counter()

    print(f"Lotka-Volterra, fitted to {len(pelts)} years of Hudson's Bay Company pelt counts\n")
    print(f"{'At the first guess':<20}{'value':>10}{'gradient':>14}{'central differences':>22}")
    for row in zip(NAMES, guess, gradient, central_differences(objective, guess), strict=True):
        print("  {:<18}{:>#10.5g}{:>#14.5g}{:>#22.5g}".format(*row))
    print(f"  {'loss':<18}{first_loss:>#10.5g}\n", flush=True)

    fit_started = time.perf_counter()
    result = fit(objective, guess)
    fit_seconds = time.perf_counter() - fit_started
    print("Fitted by L-BFGS")
    for name, value in [*zip(NAMES, np.exp(result.x), strict=True), ("loss", result.fun)]:
        print(f"  {name:<18}{value:>#10.5g}")

    is_native = objective.explain(guess).backend == "native"
    print(
        f"\nBack end: {'native (the solver and its gradient run as C)' if is_native else 'numpy'}"
    )
    print(
        f"Time: {built - started:.2f} s to build and compile, "
        f"{fit_seconds:.2f} s to fit with {result.nfev} gradients"
    )
