"""Swings a pole up on a cart, by multiple shooting, with SciPy's constrained optimiser.

The unknowns are the state and the force at each knot. One step of RK4 from each knot must land on
the next. Those constraints have a Jacobian of small blocks, and so has the Hessian of their
weighted sum: a few sweeps give either, however many knots there are.
"""

import numpy as np
import scipy.optimize

import autodiff as tf

CART, POLE, LENGTH, GRAVITY = 1.0, 0.3, 0.5, 9.81
DURATION = 2.0
START, END = [0.0, 0.0, 0.0, 0.0], [1.0, np.pi, 0.0, 0.0]
"""Position, angle from hanging down, and their rates."""


def rates(state, force, sin=tf.sin, cos=tf.cos):
    _, angle, speed, spin = state
    s, c = sin(angle), cos(angle)
    mass, pull = CART + POLE * s * s, POLE * LENGTH * spin * spin * s
    acceleration = (force + pull + POLE * GRAVITY * c * s) / mass
    return speed, spin, acceleration, -(acceleration * c + GRAVITY * s) / LENGTH


def rk4_step(state, force, dt, **functions):
    def moved(slopes, time):
        return [x + time * slope for x, slope in zip(state, slopes, strict=True)]

    k1 = rates(state, force, **functions)
    k2 = rates(moved(k1, dt / 2), force, **functions)
    k3 = rates(moved(k2, dt / 2), force, **functions)
    k4 = rates(moved(k3, dt), force, **functions)
    return moved([a + 2 * (b + c) + d for a, b, c, d in zip(k1, k2, k3, k4, strict=True)], dt / 6)


def defects(knots, mapping=tf.map_fn):
    """How far each interval ends from the next knot. A row of `knots` is a state and a force."""
    dt = DURATION / (knots.shape[0].value - 1)

    def shoot(knot):
        *state, force = tf.unstack(knot)
        return tf.stack(rk4_step(state, force, dt))

    return mapping(shoot, knots[:-1]) - knots[1:, :4]


def for_scipy(inputs, derivative):
    values = tf.compile(inputs, derivative.values)
    return lambda *arrays: derivative.sparsity.to_scipy(values(*arrays))


def swing_up(intervals=40):
    """The result of `minimize`, for the least squared force."""
    z = tf.placeholder(tf.float64, [5 * (intervals + 1)], name="z")
    knots = tf.reshape(z, [-1, 5])
    effort = DURATION / intervals * tf.reduce_sum(knots[:, 4] ** 2)
    ends = [knots[0, :4] - START, knots[-1, :4] - END]
    gaps = tf.concat([tf.reshape(defects(knots), [-1]), *ends], 0)
    multipliers = tf.placeholder(tf.float64, gaps.shape)
    dynamics = scipy.optimize.NonlinearConstraint(
        tf.compile([z], gaps),
        0,
        0,
        jac=for_scipy([z], tf.sparse_jacobian(gaps, z)),
        hess=for_scipy([z, multipliers], tf.sparse_hessian(multipliers * gaps, z)),
    )
    return scipy.optimize.minimize(
        tf.compile([z], (effort, tf.gradients(effort, z)[0])),
        np.linspace([*START, 0], [*END, 0], intervals + 1).ravel(),
        method="trust-constr",
        jac=True,
        hess=for_scipy([z], tf.sparse_hessian(effort, z)),
        constraints=dynamics,
    )


def main():
    result = swing_up()
    print(f"effort {result.fun:.3f} after {result.nit} iterations")
    print(f"largest defect {result.constr_violation:.1e}")
    print(f"largest force {np.abs(result.x[4::5]).max():.2f}")


if __name__ == "__main__":
    main()
