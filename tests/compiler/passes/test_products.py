import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.passes.invariants import hoist_loop_invariants
from autodiff.compiler.passes.products import fold_additions_into_products, separate_transposes
from tests.compiler.programs import after, fed, names, only_loop, three_times


def products(fetches):
    found = names(after(fold_additions_into_products, of=fetches))
    return [name for name in found if "MatMul" in name]


def test_a_transposed_invariant_is_laid_out_before_its_loop():
    x = fed(64, 64)
    (h,) = three_times(lambda h: (tf.matmul(h, x, transpose_b=True),), fed(2, 64))
    program = after(separate_transposes, hoist_loop_invariants, of=h)
    assert names(program).count("Transposed") == 1
    assert "Transposed" not in names([only_loop(program)])


@pytest.mark.parametrize(
    ("left", "right", "dtype", "is_laid_out"),
    [
        ((8, 9), (7, 9), tf.float64, True),
        ((8, 9), (7, 9), tf.int32, False),
        ((None, 9), (7, 9), tf.float64, False),
        ((8, 9), (None, 9), tf.float64, False),
        ((2, 2), (2, 2), tf.float64, False),
        ((2, 64), (64, 64), tf.float64, False),
        ((2, 8, 9), (2, 7, 9), tf.float64, False),
    ],
)
def test_a_right_operand_is_laid_out_only_where_the_kernels_gain(left, right, dtype, is_laid_out):
    y = tf.matmul(fed(*left, dtype=dtype), fed(*right, dtype=dtype), transpose_b=True)
    assert ("Transposed" in names(after(separate_transposes, of=y))) == is_laid_out


def test_a_product_takes_in_a_bias_unless_it_has_another_user(run):
    x = fed(8, 8)
    once, twice = tf.matmul(x, x), tf.matmul(x, x, transpose_a=True)
    y = (once + x[0]) * (twice + x) * twice
    assert products(y) == ["MatMul", "MatMulPlus"]
    at = np.arange(64.0).reshape(8, 8)
    want = (at @ at + at[0]) * (at.T @ at + at) * (at.T @ at)
    np.testing.assert_array_equal(run(tf.check_numerics(y, "y"), {x: at}), want)


def test_a_product_in_a_loop_takes_in_its_bias_too():
    x = fed(8, 8)
    assert products([three_times(lambda h: (h @ x + x,), x)[0], tf.sin(x).op]) == ["MatMulPlus"]


@pytest.mark.parametrize("shape", [(), (8, 1), (None, 8), (2, 8, 8)])
def test_a_term_that_is_not_in_the_products_rows_is_added_afterwards(shape):
    assert products(fed(8, 8) @ fed(8, 8) + fed(*shape)) == ["MatMul"]


def test_an_outer_product_is_not_for_the_kernels():
    outer = tf.matmul(fed(1, 16), fed(1, 16), transpose_a=True)
    assert products(outer + fed(16)) == ["MatMul"]
