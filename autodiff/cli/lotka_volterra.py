"""The demo's model: predator and prey, solved by an adaptive Runge-Kutta method inside the graph.

It is ordinary user code. The number of steps is known only when it runs, and `tf.gradients` goes
back through every one of them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import autodiff as tf

# Dormand and Prince's pair of orders 5 and 4. The last stage is taken at the result.
STAGES = [
    [1 / 5],
    [3 / 40, 9 / 40],
    [44 / 45, -56 / 15, 32 / 9],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
]
ERROR = [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]
TOLERANCE = 1e-9

Rates = Callable[[tf.Tensor], tf.Tensor]


def trial_step(rates: Rates, state: tf.Tensor, step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The state one step later, and that step's error as a multiple of the tolerance."""
    slopes = [rates(state)]
    for weights in STAGES:
        trial = state + step * tf.add_n([w * k for w, k in zip(weights, slopes, strict=True)])
        slopes.append(rates(trial))
    error = step * tf.add_n([w * k for w, k in zip(ERROR, slopes, strict=True)])
    return trial, tf.reduce_max(tf.abs(error) / (TOLERANCE * tf.abs(state)))


def one_year_later(rates: Rates, start: tf.Tensor) -> tf.Tensor:
    def attempt(left: tf.Tensor, step: tf.Tensor, state: tf.Tensor) -> Any:
        step = tf.minimum(step, left)
        trial, error = trial_step(rates, state, step)
        left, state = tf.cond(error <= 1, lambda: (left - step, trial), lambda: (left, state))
        growth = tf.minimum(tf.maximum(0.9 * error**-0.2, 0.2), 5.0)
        # The step size belongs to the solver, not to the model, so it is not differentiated.
        return left, tf.stop_gradient(step * growth), state

    year, first_step = tf.constant(1.0, tf.float64), tf.constant(0.1, tf.float64)
    end: tf.Tensor = tf.while_loop(lambda left, *_: left > 0, attempt, [year, first_step, start])[2]
    return end


def misfit(parameters: tf.Tensor, pelts: tf.Tensor) -> tf.Tensor:
    """The sum of squared differences of logarithms. `pelts` has (hare, lynx) for each year."""
    alpha, beta, gamma, delta, first_hare, first_lynx = tf.unstack(parameters)

    def rates(state: tf.Tensor) -> tf.Tensor:
        hare, lynx = tf.unstack(state)
        return tf.stack([hare * (alpha - beta * lynx), lynx * (delta * hare - gamma)])

    def next_year(year: tf.Tensor, state: tf.Tensor, states: tf.TensorArray) -> Any:
        state = one_year_later(rates, state)
        return year + 1, state, states.write(year, state)

    start, years = tf.stack([first_hare, first_lynx]), tf.shape(pelts)[0]
    states = tf.TensorArray(tf.float64, years).write(0, start)
    _, _, states = tf.while_loop(lambda year, *_: year < years, next_year, [1, start, states])
    return tf.reduce_sum(tf.square(tf.log(states.stack()) - tf.log(pelts)))
