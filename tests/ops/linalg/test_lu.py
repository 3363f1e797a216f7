import numpy as np
import pytest

import autodiff as tf
from tests.samples import numbers


@pytest.mark.parametrize(
    ("matrix", "cause"), [([[1.0, 2], [2, 4]], "singular"), ([[np.nan, 2], [2, 4]], "NaN")]
)
def test_a_matrix_without_an_inverse_raises(run, matrix, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        run(tf.linalg.lu([np.eye(2).tolist(), matrix]))


def test_mistakes_raise_while_building():
    with pytest.raises(ValueError, match="square"):
        tf.linalg.lu(numbers(2, 3))
    with pytest.raises(TypeError, match="int32 or int64"):
        tf.linalg.lu(numbers(2, 2), tf.float32)
    with pytest.raises(ValueError, match="square"):
        tf.linalg.lu_reconstruct(numbers(2, 3), [0, 1])
    with pytest.raises(ValueError, match="inner sizes"):
        tf.linalg.lu_solve(numbers(2, 2), [0, 1, 2], numbers(2, 1))


@pytest.mark.parametrize("perm", [[0, 0], [1, 2], [-1, 0]])
def test_an_order_that_is_no_permutation_raises(run, perm):
    with pytest.raises(tf.errors.InvalidArgumentError, match="each row once"):
        run(tf.linalg.lu_solve(numbers(2, 2), perm, numbers(2, 1)))


def test_the_gradient_through_the_factors_is_that_of_a_solve(run):
    a, b = numbers(6, 6), numbers(6, 1)
    x = tf.constant(a)
    (got,) = run(tf.gradients(tf.linalg.lu_solve(*tf.linalg.lu(x), b), x))
    want = -np.linalg.solve(a.T, np.ones((6, 1))) @ np.linalg.solve(a, b).T
    np.testing.assert_allclose(got, want, 1e-10)
