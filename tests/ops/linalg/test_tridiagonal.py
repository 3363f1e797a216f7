import numpy as np
import pytest

import autodiff as tf
from tests.samples import numbers
from tests.samples.linalg.tridiagonal import dense, dominant

solve = tf.linalg.tridiagonal_solve


def test_the_corners_add_nothing_even_if_they_and_their_slopes_are_nan(run):
    squares = np.array([[1.0, 4, -1], [25, 36, 49], [-1, 1, 4]])
    x = tf.constant(squares)
    y = solve(tf.sqrt(x), np.ones(3))
    value, (grad,), (tangent,) = run([y, tf.gradients(y, x), tf.jvp([y], [x], [np.ones((3, 3))])])
    np.testing.assert_allclose(dense(*np.sqrt(abs(squares))) @ value, 1)
    np.testing.assert_array_equal(grad == 0, squares < 0)
    np.testing.assert_allclose(tangent.sum(), grad.sum())


def test_a_singular_system_is_nan_and_spoils_no_other(run):
    good = dominant(3, 2)
    got = run(solve(np.array([np.ones((3, 2)), good, good * np.nan]), np.ones((3, 2))))
    want = [[np.nan] * 2, np.linalg.solve(dense(*good), np.ones(2)), [np.nan] * 2]
    np.testing.assert_allclose(got, want)


def test_a_system_too_large_to_be_dense_has_a_gradient(run):
    """The second difference of k (n + 1 - k) / 2 is -1."""
    size = 100_000
    k = np.arange(1.0, size + 1)
    diagonals = tf.constant(np.outer([-1.0, 2, -1], np.ones(size)))
    y, want = solve(diagonals, np.ones(size)), k * (size + 1 - k) / 2
    value, (grad,) = run([y, tf.gradients(y, diagonals)])
    np.testing.assert_allclose(value, want, 1e-6)
    np.testing.assert_allclose(grad[1], -(want**2), 1e-6)


@pytest.mark.parametrize("shapes", [((3, 0), (0, 2)), ((0, 3, 2), (0, 2)), ((3, 2), (2, 0))])
def test_an_empty_system_has_an_empty_solution(run, shapes):
    diagonals, rhs = (tf.zeros(shape) for shape in shapes)
    y = solve(diagonals, rhs)
    value, grads = run([y, tf.gradients(y, [diagonals, rhs])])
    assert value.shape == shapes[1] and tuple(grad.shape for grad in grads) == shapes


MISTAKES = [
    ("compact", [(4, 3)], (3, 1), "three diagonals"),
    ("compact", [(3, 3)], (2, 1), "right-hand side"),
    ("compact", [(3, 3)], (3, 3, 1), "rank"),
    ("matrix", [(3, 4)], (3, 1), "square"),
    ("sequence", [(1,), (3,), (3,)], (3, 1), "beside the main diagonal"),
    ("sequence", [(3,), (3,), (4,)], (3, 1), "beside the main diagonal"),
]


@pytest.mark.parametrize(("form", "shapes", "rhs", "cause"), MISTAKES)
def test_wrong_shapes_raise_as_soon_as_they_are_known(run, form, shapes, rhs, cause):
    def build(*given):
        return solve(given[:-1] if form == "sequence" else given[0], given[-1], form)

    arrays = [numbers(*shape) for shape in (*shapes, rhs)]
    with pytest.raises(ValueError, match=cause):
        build(*arrays)
    inputs = [tf.placeholder(tf.float64) for _ in arrays]
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(build(*inputs), dict(zip(inputs, arrays, strict=True)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"diagonals_format": "band"}, "diagonals_format"),
        ({"diagonals_format": "sequence"}, "list of three"),
        ({"perturb_singular": True}, "perturb_singular"),
    ],
)
def test_options_that_cannot_be_followed_raise(options, cause):
    with pytest.raises(ValueError, match=cause):
        solve(dominant(3, 2), np.ones(2), **options)
