import numpy as np
import pytest

import autodiff as tf


def test_what_is_zeroed_or_replaced_gets_exactly_zero_even_if_it_is_nan(run):
    x = tf.constant([[4.0, -1.0], [1.0, 16.0]])
    root = tf.sqrt(x)
    ys = [tf.matrix_band_part(root, -1, 0), tf.matrix_set_diag(root, [0], k=1)]
    for grad in run([tf.gradients(y, x)[0] for y in ys]):
        assert grad.tolist() == [[0.25, 0], [0.5, 0.125]]


def test_infinity_on_a_diagonal_does_not_spread(run):
    assert run(tf.matrix_diag([np.inf, 1])).tolist() == [[np.inf, 0], [0, 1]]


def test_bools_and_strings_have_diagonals(run):
    assert run(tf.matrix_diag([True, False], k=1)).sum() == 1
    assert run(tf.matrix_diag(["a", "b"])).tolist() == [[b"a", b""], [b"", b"b"]]
    assert run(tf.matrix_diag_part([["a", "b"], ["c", "d"]], k=1)).tolist() == [b"b"]


def test_an_empty_diagonal_off_the_main_one_gives_padding(session):
    empty = tf.placeholder(tf.float32, [0])
    assert session.run(tf.matrix_diag(empty, k=1, padding_value=7), {empty: []}).tolist() == [[7]]


def test_k_and_the_sizes_may_be_fed(run):
    k, rows = tf.placeholder(tf.int32), tf.placeholder(tf.int64, [])
    y = tf.matrix_diag([[1, 2], [3, 4]], k=k, num_rows=rows)
    assert run(y, {k: [0, 1], rows: -1}).tolist() == [[3, 2], [0, 4]]
    assert run(y, {k: 1, rows: 2}).tolist() == [[[0, 1, 0], [0, 0, 2]], [[0, 3, 0], [0, 0, 4]]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="one row for each"):
        run(y, {k: [-1, 1], rows: -1})


def test_known_sizes_pass_through_an_unknown_batch():
    x = tf.placeholder(tf.float32, [None, 3, 4])
    assert tf.matrix_diag_part(x, k=(-1, 0)).shape.as_list() == [None, 2, 3]
    assert tf.matrix_diag(x, k=1).shape.as_list() == [None, 3, 5, 5]
    assert tf.trace(x).shape.as_list() == [None]


BAD = [
    (lambda x: tf.matrix_diag_part(x, k=3), "outside the matrix"),
    (lambda x: tf.matrix_diag_part(x, k=(1, 0)), "low must not be above high"),
    (lambda x: tf.matrix_diag_part(x, k=(0, 1, 2)), "one integer, or a pair"),
    (lambda x: tf.matrix_diag_part(x, align="LEFT"), "align must be"),
    (lambda x: tf.matrix_diag_part(x[0]), "rank 2 or more"),
    (lambda x: tf.matrix_diag(x[0, 0]), "rank 1 or more"),
    (lambda x: tf.matrix_diag(x, k=(0, 2)), "one row for each"),
    (lambda x: tf.matrix_diag(x[0], k=(0, 1)), "one row for each"),
    (lambda x: tf.matrix_diag(x, num_rows=4, num_cols=4), "do not fit"),
    (lambda x: tf.matrix_diag(x, num_rows=2), "do not fit"),
    (lambda x: tf.matrix_set_diag(x, x[0]), "the diagonal must be"),
    (lambda x: tf.matrix_band_part(x, 3, 0), "num_lower must be negative or at most 2"),
    (lambda x: tf.matrix_band_part(x[0], 0, 0), "rank 2 or more"),
    (lambda x: tf.matrix_transpose(x[0]), "rank 2 or more"),
    (lambda x: tf.diag(x[0, 0]), "rank 1 or more"),
    (lambda x: tf.diag_part(x), "same sizes twice"),
]


@pytest.mark.parametrize(("build", "message"), BAD)
def test_bad_input_raises_as_soon_as_its_shape_is_known(run, build, message):
    with pytest.raises(ValueError, match=message):
        build(tf.zeros([2, 3]))
    x = tf.placeholder(tf.float32)
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=message):
        run(build(x), {x: np.zeros((2, 3))})


def test_a_count_beyond_int32_does_not_wrap_around_to_the_main_diagonal(run):
    x, far = tf.ones([2, 2]), tf.placeholder(tf.int64, [])
    assert run(tf.matrix_band_part(x, far, 0), {far: -(2**32)}).tolist() == [[1, 0], [1, 1]]
    with pytest.raises(ValueError, match="outside the matrix"):
        tf.matrix_diag_part(x, k=2**32)
