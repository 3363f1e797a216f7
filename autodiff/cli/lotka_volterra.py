"""The demo's model: predator and prey. It is ordinary user code."""

from __future__ import annotations

import autodiff as tf


def misfit(parameters: tf.Tensor, pelts: tf.Tensor) -> tf.Tensor:
    """The sum of squared differences of logarithms. `pelts` has (hare, lynx) for each year."""
    alpha, beta, gamma, delta, first_hare, first_lynx = tf.unstack(parameters)

    def rates(state: tf.Tensor, year: tf.Tensor) -> tf.Tensor:
        hare, lynx = tf.unstack(state)
        return tf.stack([hare * (alpha - beta * lynx), lynx * (delta * hare - gamma)])

    years = tf.range(tf.shape(pelts)[0])
    states = tf.odeint(rates, tf.stack([first_hare, first_lynx]), years, rtol=1e-9)
    return tf.reduce_sum(tf.square(tf.log(states) - tf.log(pelts)))
