from collections import deque
from fractions import Fraction

import numpy as np
import pytest

import autodiff as tf


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1, tf.int32),
        ([1, 2**40], tf.int64),
        ([1, 2.5], tf.float32),
        ([], tf.float32),
        (True, tf.bool),
        (range(2), tf.int32),
        (np.float64(1), tf.float64),
        (np.arange(2), tf.int64),
        ([np.float64(1)], tf.float32),
        ([np.int8(1)], tf.int8),
        (np.array(["a"]), tf.string),
        (tf.TensorShape([]), tf.int32),
        ([tf.Dimension(2), 3], tf.int32),
    ],
)
def test_the_dtype_that_a_value_gets(value, dtype):
    assert tf.convert_to_tensor(value).dtype is dtype


@pytest.mark.parametrize(
    ("value", "dtype", "error"),
    [
        (1.0, tf.int32, TypeError),
        (np.array(1.5), tf.int32, TypeError),
        (300, tf.uint8, TypeError),
        (1, tf.bool, TypeError),
        ("a", tf.int32, TypeError),
        (1, tf.string, TypeError),
        (["a", 1], None, TypeError),
        ({"a": 1}, None, TypeError),
        (1j, tf.float64, TypeError),
        (10**20, None, TypeError),
        (10**20, tf.int64, TypeError),
        (np.ma.masked_array([1.0, 2.0], [False, True]), None, ValueError),
        (None, None, ValueError),
        ([[1], [1, 2]], None, ValueError),
        (tf.TensorShape([None]), None, ValueError),
    ],
)
def test_a_value_that_does_not_fit_is_refused(value, dtype, error):
    with pytest.raises(error):
        tf.convert_to_tensor(value, dtype)


def test_a_tensor_keeps_its_dtype_and_lends_it_to_the_other_operand():
    x = tf.ones([2])
    assert (np.ones(2) * x).dtype is (x + 1).dtype is tf.float32
    assert tf.convert_to_tensor(x) is x
    with pytest.raises(ValueError, match=r"tf\.cast"):
        tf.convert_to_tensor(x, tf.float64)
    with pytest.raises(TypeError):
        tf.constant(1) * 2.5


def test_any_real_number_can_be_a_float(run):
    x = tf.constant(2.0, tf.float64)
    assert run(x * [10**20, Fraction(1, 4)]).tolist() == [2e20, 0.5]
    assert run(x * np.array([], object)).shape == (0,)


def test_a_preferred_dtype_is_used_only_if_it_fits():
    assert tf.convert_to_tensor(1, preferred_dtype=tf.float64).dtype is tf.float64
    assert tf.convert_to_tensor(1.5, dtype_hint=tf.int32).dtype is tf.float32


def test_lists_that_hold_tensors_are_stacked(run):
    x = tf.constant(1.0, tf.float64)
    packed = tf.convert_to_tensor([[0, x], [2, 3]])
    assert (packed.name, packed.dtype) == ("packed:0", tf.float64)
    assert run(packed).tolist() == [[0, 1], [2, 3]]


def test_a_tensor_is_found_at_the_end_of_a_long_list_of_numbers(run):
    assert run(tf.convert_to_tensor([0.0] * 99 + [tf.constant(1.0)])).sum() == 1
    assert run(tf.reduce_sum([0] * 99 + [tf.constant(1.0)])) == 1


def test_a_constant_does_not_follow_the_array_that_it_was_made_from(run):
    array = np.zeros(2)
    x = tf.convert_to_tensor(array)
    array[:] = 1
    tf.get_static_value(x)[:] = 2
    assert run(x).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("build", "value"),
    [
        (lambda: tf.identity([1.5]), [1.5]),
        (lambda: tf.shape(tf.placeholder(tf.int32, [None, 2]))[1] + 1, 3),
        (lambda: tf.fill([2], 1.5), [1.5, 1.5]),
        (lambda: tf.zeros([9, 9]), np.zeros((9, 9))),
        (lambda: tf.cast(tf.range(100), tf.float32), np.arange(100)),
        (lambda: tf.concat([[1.0], tf.stack([2.0, 3.0])], 0), [1, 2, 3]),
        (lambda: tf.unstack([[1.0, 2.0], [3.0, 4.0]])[1], [3, 4]),
    ],
)
def test_a_static_value_is_found(build, value):
    np.testing.assert_array_equal(tf.get_static_value(build()), value)


def test_what_a_run_decides_has_no_static_value():
    fed = tf.placeholder_with_default(1.0, [])
    for x in fed, tf.fill([2], fed), tf.Variable(1), tf.random_uniform([]):
        assert tf.constant_value(x) is None


def test_what_a_static_value_came_from_can_no_longer_be_fed(run):
    small, large = tf.constant(1), tf.constant([1.5, 2.5])
    for source, used in (small, small + 1), (large, tf.cast(large, tf.float64)):
        tf.get_static_value(used)
        with pytest.raises(ValueError, match=r"fed|feed"):
            run(used, {source: run(source)})


def test_a_partial_value_leaves_the_unknown_entries_free_to_be_fed(run):
    size, x = tf.placeholder(tf.int32, []), tf.placeholder(tf.int32, [2])
    sizes = tf.stack([size, tf.size(x)])
    assert tf.get_static_value(sizes) is None
    assert tf.get_static_value(sizes, partial=True).tolist() == [None, 2]
    assert run(sizes, {size: 5, x: [0, 0]}).tolist() == [5, 2]


def test_a_legacy_keyword_stands_for_the_new_one_but_not_beside_it(run):
    assert run(tf.reduce_sum([[1, 2]], reduction_indices=1, keep_dims=True)).tolist() == [[3]]
    with pytest.raises(ValueError, match="both"):
        tf.reduce_sum([[1]], 0, reduction_indices=1)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (np.pi, tf.float64),
        ([[0.1, 1e-300], [1e300, 1]], tf.float64),
        ([np.float64(0.1), Fraction(1, 3), 10**30], tf.float64),
        (2.0**24 + 1, tf.int32),
        (2.0**53 - 1, tf.int64),
        (0.99999999, tf.int32),
        (1e-50, tf.bool),
        (1 + 2.0**-11 + 2.0**-30, tf.float16),
    ],
)
def test_a_cast_rounds_a_python_number_only_once(session, value, dtype):
    wanted = np.array(value, np.float64).astype(dtype.numpy)
    np.testing.assert_array_equal(session.run(tf.cast(value, dtype)), wanted, strict=True)


def test_a_cast_keeps_the_digits_of_numbers_beside_a_tensor(run):
    assert run(tf.to_double([tf.constant(1.0), np.pi])).tolist() == [1, np.pi]


def test_a_list_that_holds_tensors_takes_the_dtype_that_is_wanted(session):
    n, half = tf.placeholder(tf.int32, []), tf.constant(0.5)
    wide = tf.constant([1, 1], tf.float64)
    found = [
        tf.SparseTensor([[0, 0]], [1.0], [n, 2]).dense_shape,
        tf.convert_to_tensor([[n, 2], [half, np.pi]], tf.float64),
        tf.convert_to_tensor([n, 2], preferred_dtype=tf.int64),
        tf.convert_to_tensor([half, 2], preferred_dtype=tf.int64),
        tf.multiply([half, np.pi], wide),
        tf.concat([tf.constant([1], tf.int64), [n]], 0),
    ]
    wanted = [[3, 2], [[3, 2], [0.5, np.pi]], [3, 2], np.float32([0.5, 2]), [0.5, np.pi], [1, 3]]
    for value, array in zip(session.run(found, {n: 3}), wanted, strict=True):
        np.testing.assert_array_equal(value, np.array(array), strict=True)


def test_the_known_sizes_in_such_a_list_stay_known():
    sizes = [tf.constant(2, tf.int64), tf.constant(3, tf.int64)]
    assert tf.zeros(tf.convert_to_tensor(sizes, tf.int32)).shape == [2, 3]


@pytest.mark.parametrize(
    ("given", "bad", "wanted"),
    [(tf.float32, 1.5, tf.int32), (tf.int64, 2**32, tf.int32), (tf.int8, -1, tf.uint8)],
)
def test_a_tensor_in_a_list_must_fit_the_wanted_dtype(run, given, bad, wanted):
    x = tf.placeholder(given, [])
    packed = tf.convert_to_tensor([x, 1], wanted)
    assert run(packed, {x: 7}).tolist() == [7, 1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not fit"):
        run(packed, {x: bad})


def test_with_no_dtype_wanted_the_tensors_of_a_list_must_agree():
    mixed = [[tf.constant(1)], [tf.constant(1.0)]]
    for convert in tf.convert_to_tensor, tf.stack, tf.square, lambda x: tf.add(x, 1):
        with pytest.raises(TypeError):
            convert(mixed)


ROW = np.ma.array([1.0, -999.0], mask=[False, True])


class Lazy:
    def __array__(self, dtype=None, copy=None):
        return ROW


@pytest.mark.parametrize(
    "value", [[ROW, ROW], ([[1, 2], ROW],), [1.0, np.ma.masked], deque([ROW]), Lazy()]
)
def test_a_masked_element_is_refused_at_any_depth(session, value):
    x = tf.placeholder(tf.float64)
    for use in tf.constant, tf.square, tf.to_double, lambda v: session.run(x + 1, {x: v}):
        with pytest.raises(ValueError, match="masked"):
            use(value)


def test_a_masked_element_is_refused_from_a_python_function(run):
    for result in ROW, [[ROW, ROW]]:
        with pytest.raises(tf.errors.OpError, match="masked"):
            run(tf.py_func(lambda result=result: result, [], tf.float64))


def test_rows_with_nothing_masked_are_taken(run):
    assert run(tf.constant([np.ma.array([1.0, 2.0])] * 2)).tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize("kinds", [(tf.int64, tf.int32), (tf.int32, tf.int64)])
def test_a_shape_may_mix_the_widths_of_its_integers(run, kinds):
    sizes = [tf.placeholder_with_default(tf.constant(2, kinds[0]), []), tf.constant(3, kinds[1]), 1]
    made = [tf.reshape(tf.ones([6]), sizes), tf.zeros(sizes), tf.ones(sizes), tf.fill(sizes, 7)]
    made += [tf.tile([[[1]]], sizes), tf.random_normal(sizes), tf.broadcast_to(1, sizes)]
    assert {x.shape for x in run(made)} == {(2, 3, 1)}
    assert all(x.shape[1] == 3 for x in made)
