import numpy as np
import pytest

import autodiff as tf


@pytest.fixture(autouse=True)
def default_session(graph):
    with tf.Session(backend="numpy"):
        yield


def test_a_row_is_for_an_element_of_x_and_a_column_for_one_of_y():
    x, matrix = tf.placeholder(tf.float32, [1, 2]), np.arange(6.0).reshape(2, 3)
    symbolic, numeric = tf.test.compute_gradient(x, [1, 2], x @ matrix, [1, 3])
    assert symbolic.dtype == numeric.dtype == np.float32
    np.testing.assert_array_equal(symbolic, matrix)
    np.testing.assert_allclose(numeric, matrix, atol=1e-3)


def test_the_error_is_that_of_one_central_difference():
    x = tf.placeholder(tf.float64, [])
    error = tf.test.compute_gradient_error(x, [], tf.log(x), [], np.array(0.002))
    assert error == pytest.approx(np.log(3) / 0.002 - 500)


def test_lists_variables_rows_and_extra_feeds():
    table, scale = tf.Variable([1.0, 2.0, 3.0]), tf.constant(2.0)
    rows = tf.placeholder(tf.int32)
    options = {"init_targets": [table.initializer], "extra_feed_dict": {rows: [2, 2]}}
    y = tf.gather(table, rows) * scale
    to_table, to_scale = tf.test.compute_gradient([table, scale], [[3], []], y, [2], **options)
    assert to_table[0].tolist() == [[0, 0], [0, 0], [2, 2]]
    assert to_scale[0].tolist() == [[3, 3]]
    assert tf.test.compute_gradient_error([table, scale], [[3], []], y, [2], **options) < 1e-3


def test_bad_input_is_refused():
    x = tf.constant([1.0])
    with pytest.raises(AssertionError, match="x_init_value"):
        tf.test.compute_gradient(x, [1], x, [1], np.ones(2))
    with pytest.raises(ValueError, match="not connected"):
        tf.test.compute_gradient(x, [1], tf.constant(1.0), [])


@pytest.mark.parametrize("known", [[4], None])
def test_any_y_shape_of_the_right_size_will_do(known):
    x, point = tf.placeholder(tf.float64, known), np.arange(4.0)
    with tf.Session(backend="numpy"):
        for found in tf.test.compute_gradient(x, [4], x * x, [2, 2], point):
            np.testing.assert_allclose(found, np.diag(2 * point), atol=1e-9)
        with pytest.raises(ValueError, match="another size"):
            tf.test.compute_gradient(x, [4], x * x, [3], point)
