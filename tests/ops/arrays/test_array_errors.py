"""Bad input to the array ops: it raises while building if it shows then, and else in the run."""

import numpy as np
import pytest

import autodiff as tf

X = np.arange(6.0).reshape(2, 3)


def cases(*rows):
    return [pytest.param(*row, id=row[-1]) for row in rows]


@pytest.mark.parametrize(
    ("build", "cause"),
    cases(
        (lambda: tf.eye(-1), "num_rows must not be negative"),
        (lambda: tf.one_hot([0], -2), "depth must not be negative"),
        (lambda: tf.one_hot([0], 2, axis=2), "axis 2 is out of range"),
        (lambda: tf.sequence_mask([1], [2]), "maxlen must have rank 0"),
        (lambda: tf.linspace(0.0, 1.0, -1), "num must not be negative"),
        (lambda: tf.meshgrid([1], indexing="yx"), "indexing must be"),
        (lambda: tf.pad(X, [[1, 1]]), "one pair"),
        (lambda: tf.pad(X, [[0, 0], [-1, 0]]), "must not be negative"),
        (lambda: tf.pad(X, [[2, 0], [0, 0]], "REFLECT"), "cannot pad axis 0, of size 2, by 2"),
        (lambda: tf.pad(X, [[1, 0], [0, 0]], "WRAP"), "mode must be"),
        (lambda: tf.pad([1], [[1, 0]], "SYMMETRIC", constant_values=1), "no meaning"),
        (lambda: tf.reverse(X, [0, -2]), "one axis twice"),
        (lambda: tf.reverse(X, 0), "must have rank 1"),
        (lambda: tf.roll(X, 1, [0]), "two scalars"),
        (lambda: tf.reverse_sequence(X, [1], 1), "1 lengths for a batch of 2"),
        (lambda: tf.reverse_sequence(X, [1, 1], 0), "name one axis twice"),
        (lambda: tf.invert_permutation([[0]]), "a permutation must have rank 1"),
        (lambda: tf.split(X, 2, 1), "does not divide into 2"),
        (lambda: tf.split(X, [1, 1], 1), "do not add up to 3"),
        (lambda: tf.split(X, [-1, -1], 1), "only one may be -1"),
        (lambda: tf.unstack(tf.placeholder(tf.int32), -1), "no negative num"),
        (lambda: tf.split(X, 0), "at least one part"),
        (lambda: tf.split(X, tf.constant(2)), "a Python integer"),
        (lambda: tf.split(X, 2, num=3), "num=3"),
        (lambda: tf.split(X, tf.placeholder(tf.int32, [None])), "Give that as num"),
        (lambda: tf.gather_nd(X, [[0, 0, 0]]), "too long"),
        (lambda: tf.gather_nd(X, 0), "rank 1 or more"),
        (lambda: tf.scatter_nd([[0]], [1.0, 2.0], [2]), "need updates of shape"),
        (lambda: tf.tensor_scatter_nd_update(X, [[0]], [1.0]), "need updates"),
        (lambda: tf.unsorted_segment_sum(X, [0, 0, 0], 1), "must start with"),
        (lambda: tf.unsorted_segment_max(X, [0, 0], -1), "num_segments must not be negative"),
        (lambda: tf.segment_sum(X, [[0, 0, 0]] * 2), "segment_ids must have rank 1"),
        (lambda: tf.bincount([0, 1], X), "weights in the shape"),
        (lambda: tf.sort(1.0), "out of range for rank 0"),
        (lambda: tf.argsort(X, direction="up"), "direction must be"),
        (lambda: tf.searchsorted(X, X.T), "every axis but the last"),
        (lambda: tf.math.bucketize(X, [2, 1]), "must be sorted"),
        (lambda: tf.math.bucketize(X, [np.nan]), "must be sorted, but are"),
        (lambda: tf.boolean_mask(X, [True] * 3), "axes that it covers"),
        (lambda: tf.constant(X)[tf.constant(True)], "cannot be a scalar"),
        (lambda: tf.repeat(X, [1, 2], 1), "one for each slice"),
        (lambda: tf.repeat(X, [1, -2], 0), "repeats must not be negative"),
        (lambda: tf.unique(X), "the input must have rank 1"),
        (lambda: tf.strided_slice(X, [0], [1, 1]), "one length"),
        (lambda: tf.strided_slice(X, [0], [1], [0]), "step cannot be 0"),
        (lambda: tf.strided_slice(X, [0, 0], [1, 1], ellipsis_mask=3), "only one bit"),
        (lambda: tf.strided_slice(X, [1], [0], [-1], shrink_axis_mask=1), "positive stride"),
        (lambda: tf.constant(X)[2], "index 2 is out of bounds"),
        (lambda: tf.constant(X)[tf.constant(5)], "index 5 is out of bounds"),
        (lambda: tf.concat([X, X.T], 0), "must agree"),
        (lambda: tf.tile(X, [2]), "with 1 multiples"),
        (lambda: tf.reshape(X, [4, -1]), "do not fill"),
    ),
)
def test_a_mistake_that_shows_while_building_raises_there(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


@pytest.mark.parametrize(
    ("build", "cause"),
    cases(
        (lambda: tf.one_hot([0.5], 2), "float32 is not among"),
        (lambda: tf.one_hot([0], 2, tf.constant(1), dtype=tf.float32), "but values of int32"),
        (lambda: tf.eye(2.0), "must be an integer"),
        (lambda: tf.pad(X, [[1, 1]] * 2, constant_values=tf.constant(1.0)), "differ"),
        (lambda: tf.tensor_scatter_nd_add(tf.ones([2]), [[0]], tf.constant([1])), "and int32"),
        (lambda: tf.unsorted_segment_sum(X, [0.0, 1.0], 2), "dtypes it takes"),
        (lambda: tf.sort(["b", "a"]), "string is not among"),
        (lambda: tf.constant(X)[0.5], "Only integers"),
    ),
)
def test_a_wrong_dtype_raises_while_building(build, cause):
    with pytest.raises(TypeError, match=cause):
        build()


WRONG_VALUES = [
    (lambda i: tf.gather_nd(X, i), [[1, 2], [0, 3]], r"index 3 is not in \[0, 3\)"),
    (lambda i: tf.scatter_nd(i, [1.0], [2]), [[-1]], r"index -1 is not in \[0, 2\)"),
    (lambda i: tf.tensor_scatter_nd_update(X, i, [1.0]), [[2, 0]], r"index 2 is not in \[0, 2\)"),
    (lambda i: tf.unsorted_segment_min(X, i, 2), [0, 2], "segment id 2 is not below 2"),
    (lambda i: tf.segment_sum(X, i), [1, 0], "must be sorted"),
    (lambda i: tf.segment_max(X, i), [-1, 0], "not negative"),
    (lambda i: tf.bincount(i), [1, -1], "no negative numbers"),
    (lambda i: tf.invert_permutation(i), [1, 1], "a number twice"),
    (lambda i: tf.reverse_sequence(X, i, 1), [4, 0], "each length must be"),
    (lambda i: tf.split(X, i, 1, num=2)[0], [1, 1], "do not add up"),
    (lambda i: tf.split(X, 2, i)[0], 1, "does not divide"),
    (lambda i: tf.split(X, 2, i)[0], 2, "out of bounds"),
    (lambda i: tf.pad(X, i), [[0, 0], [1, -1]], "paddings must not be negative"),
    (lambda i: tf.pad(X, i, "SYMMETRIC"), [[3, 0], [0, 0]], "cannot pad axis 0"),
    (lambda i: tf.one_hot([0], i), -1, "depth must not be negative"),
    (lambda i: tf.repeat(X, i, 0), [1, -1], "repeats must not be negative"),
    (lambda i: tf.repeat(X, i, 0), [1, 1, 1], "broadcast"),
    (lambda i: tf.boolean_mask(X, i > 0), [[1, 0], [0, 1], [1, 1]], "axes that it covers"),
    (lambda i: tf.expand_dims(X, i), [0, 1], "2 elements do not fill"),
    (lambda i: tf.slice(X, i, [1, 2]), [0, 2], "not within axis 1"),
]


@pytest.mark.parametrize(("build", "value", "cause"), cases(*WRONG_VALUES))
@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
def test_a_wrong_value_raises_in_the_run(session, build, value, cause):
    fed = tf.placeholder(tf.int32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        session.run(build(fed), {fed: value})


def test_native_code_checks_every_index_though_only_one_row_is_used():
    indices = tf.placeholder(tf.int32, [2, 2])
    function = tf.compile([indices], tf.gather_nd(X, indices)[0], backend="native")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"index 3 is not in \[0, 3\)"):
        function([[1, 2], [0, 3]])


@pytest.mark.parametrize(
    "build",
    [
        lambda n: tf.unstack(X, axis=n),
        lambda n: tf.unstack(X[:1], num=n),
        lambda n: tf.split(X, 1, num=n),
        lambda n: tf.sort(X, axis=n),
        lambda n: tf.repeat(X, 2, axis=n),
        lambda n: tf.boolean_mask(X, [True] * 3, axis=n),
        lambda n: tf.reverse_sequence(X, [1, 1], seq_axis=n),
        lambda n: tf.gather_nd(X, [[0], [0]], batch_dims=n),
        lambda n: tf.strided_slice(X, [0], [1], begin_mask=n),
    ],
)
def test_an_axis_or_a_count_must_be_whole(build):
    build(1.0)
    with pytest.raises(TypeError, match=r"must be an integer, not 1\.5"):
        build(1.5)
