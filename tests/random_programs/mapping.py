"""Checks a program that has maps and recomputed functions, in every mix of the two modes.

Two orders are compared with the program unrolled, and a third with the same in plain loops.
"""

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.passes import lanes
from tests.compiler.thresholds import lower_thresholds
from tests.random_programs import jets
from tests.random_programs.checking import SHAPES, draws, loss_of
from tests.random_programs.engines import Graphs, Looped, Mixed, Unrolled
from tests.random_programs.generating import mapping_program


def _derivatives(engine, seed, backend, third):
    """The value, slope, gradient and Hessian times a vector, and perhaps a third derivative."""
    floats, directions, integers = draws(seed)

    def reverse(ys, cotangents=None):
        return tf.gradients(ys, xs, cotangents, unconnected_gradients="zero")

    def forward(ys):
        ys = [tf.convert_to_tensor(y) for y in ys]
        pairs = zip(ys, tf.jvp(ys, xs, directions), strict=True)
        return [tf.zeros_like(y) if tangent is None else tangent for y, tangent in pairs]

    def along(ys, choice):
        return forward(ys) if choice else reverse(ys, directions)

    def by_jacobians(ys):
        whole = tf.concat([tf.reshape(y, [-1]) for y in ys], 0)
        blocks = tf.jacobian(whole, xs, "forward" if seed % 2 else "reverse", None, "zero")
        return [sum(tf.tensordot(x, d, d.ndim) for x, d in zip(blocks, directions, strict=True))]

    with tf.Graph().as_default(), tf.Session(backend=backend) as session:
        xs = [tf.placeholder(tf.float64, [None] * len(s) if seed % 7 == 0 else s) for s in SHAPES]
        counts = [tf.placeholder(tf.int32, []) for _ in integers]
        feeds = dict(zip([*xs, *counts], [*floats, *integers], strict=True))
        if seed % 4 == 1:
            xs[1] = tf.Variable(floats[1])
            session.run(xs[1].initializer)
        loss = tf.reduce_sum(loss_of(engine, seed, xs, counts, mapping_program))
        slope, gradient = forward([loss]), reverse(loss)
        if seed % 13 < 2 and not third:
            second = by_jacobians(gradient)
        else:
            second = reverse(slope) if seed % 3 == 2 else along(gradient, seed % 3)
        orders = [
            [loss],
            slope,
            gradient,
            second,
            *([along(second, seed % 5 < 2)] if third else []),
        ]
        flat = [tf.concat([tf.reshape(y, [-1]) for y in order], 0) for order in orders]
        return session.run(flat, feeds)


def check_mapping(seed, backend, mixed=False):
    floats, directions, integers = draws(seed)
    unrolled = loss_of(
        Unrolled(), seed, jets.independent(floats, directions), integers, mapping_program
    ).sum()
    expected = [unrolled.value, unrolled.slope, unrolled.gradient, unrolled.curvature]
    if third := seed % 11 == 3:
        expected.append(_derivatives(Looped(), seed, "numpy", third)[-1])
    with pytest.MonkeyPatch.context() as patch:
        if seed % 8 >= 3:  # A map then has several blocks and chunks, of which the last is short.
            lower_thresholds(patch)
            patch.setattr(lanes, "_MOST_LANES", 8)
        results = _derivatives(Mixed() if mixed else Graphs(), seed, backend, third)
    for got, want in zip(results, expected, strict=True):
        assert np.isfinite(want).all()
        np.testing.assert_allclose(got, want, 1e-8, 1e-9 * max(1, np.abs(want).max()))
