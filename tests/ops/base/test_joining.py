import numpy as np
import pytest

import autodiff as tf


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([[1, 2], [1.5, 2]], np.float32), ([1, 2**40], np.int64), ([np.ones(2)] * 2, np.float64)],
)
def test_stacked_numbers_get_a_dtype_that_holds_them_all(run, values, dtype):
    np.testing.assert_array_equal(run(tf.stack(values)), np.array(values, dtype), strict=True)


def test_stack_keeps_every_item_of_an_iterator(run):
    columns = (tf.constant([k]) for k in range(3))
    assert run(tf.stack(columns, 1.0)).tolist() == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: tf.concat(0, [tf.ones([1]), tf.ones([2])]), ValueError, "the tensors first"),
        (lambda: tf.stack([], 1), ValueError, "at least one tensor"),
        (lambda: tf.stack([[1], [2]], 0.5), TypeError, "must be an integer, not 0.5"),
        (lambda: tf.stack([[1], [2, 3]]), ValueError, "ragged"),
    ],
)
def test_bad_arguments_raise_while_building(build, error, cause):
    with pytest.raises(error, match=cause):
        build()
