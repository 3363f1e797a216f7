import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import autodiff as tf
from tests.sample_graphs import SHAPE_KINDS


@st.composite
def subscripts(draw):
    shape = draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
    key = draw(arrays.basic_indices(shape, allow_newaxis=True))
    key = key if isinstance(key, tuple) else (key,)
    # Hypothesis keeps a slice's bounds inside its axis, and a user need not.
    bound = st.none() | st.integers(-7, 7)
    wild = st.builds(slice, bound, bound, st.sampled_from([None, 1, 2, -1, -3]))
    key = tuple(draw(st.just(k) | wild) if isinstance(k, slice) else k for k in key)
    return np.arange(1.0, np.prod(shape) + 1).reshape(shape), key


def as_masks(key):
    """The arguments of `strided_slice` that mean this subscript."""

    def mask(holds):
        return sum(1 << k for k, entry in enumerate(key) if holds(entry))

    cuts = [k if isinstance(k, slice) else slice(k if isinstance(k, int) else 0, 0) for k in key]
    vectors = [
        [c.start or 0 for c in cuts],
        [c.stop or 0 for c in cuts],
        [c.step or 1 for c in cuts],
    ]
    return vectors, {
        "begin_mask": mask(lambda k: isinstance(k, slice) and k.start is None),
        "end_mask": mask(lambda k: isinstance(k, slice) and k.stop is None),
        "ellipsis_mask": mask(lambda k: k is ...),
        "new_axis_mask": mask(lambda k: k is None),
        "shrink_axis_mask": mask(lambda k: isinstance(k, int)),
    }


def check_slicing(array, key, kind, backend):
    with tf.Graph().as_default(), tf.Session(backend=backend) as session:
        x = tf.placeholder(tf.float64, SHAPE_KINDS[kind](array))
        vectors, masks = as_masks(key)
        fed = [tf.placeholder(tf.int32, SHAPE_KINDS[kind](np.array(v))) for v in vectors]
        ys = [x[key], tf.strided_slice(x, *vectors, **masks), tf.strided_slice(x, *fed, **masks)]
        slopes = [tf.gradients(y * y, x)[0] for y in ys]
        feeds = {x: array} | {p: np.int32(v) for p, v in zip(fed, vectors, strict=True)}
        values, slopes = session.run([ys, slopes], feeds)
    wanted = np.zeros_like(array)
    wanted[key] = 2 * array[key]
    for y, value, slope in zip(ys, values, slopes, strict=True):
        assert y.shape.is_compatible_with(array[key].shape)
        np.testing.assert_array_equal(value, array[key], strict=True)
        np.testing.assert_array_equal(slope, wanted, strict=True)
    assert kind != "known" or ys[0].shape == ys[1].shape == array[key].shape


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(subscripts(), st.sampled_from(list(SHAPE_KINDS)))
def test_slices_and_their_gradients_are_numpys(case, kind):
    check_slicing(*case, kind, "numpy")


@pytest.mark.full
@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(subscripts(), st.sampled_from(list(SHAPE_KINDS)))
def test_native_slices_and_their_gradients_are_numpys(case, kind):
    check_slicing(*case, kind, "native")


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(subscripts(), st.sampled_from(list(SHAPE_KINDS)))
def test_a_slice_update_is_numpys_assignment(case, kind):
    array, key = case
    with tf.Graph().as_default(), tf.Session(backend="numpy") as session:
        x = tf.placeholder(tf.float64, SHAPE_KINDS[kind](array))
        vectors, masks = as_masks(key)
        negated = tf.slice_update(x, key, -x[key])
        filled = tf.tensor_strided_slice_update(x, *vectors, 7, **masks)
        found = session.run([negated, filled, *tf.gradients(negated + filled, x)], {x: array})
    wanted = [array.copy(), array.copy(), np.full_like(array, 2)]
    wanted[0][key], wanted[1][key], wanted[2][key] = -array[key], 7, -1
    np.testing.assert_array_equal(found, wanted)


def test_a_slice_update_takes_strings_and_booleans(run):
    words, flags = run([tf.slice_update(["a", "b"], 1, "c"), tf.slice_update([True] * 2, 0, False)])
    assert (words.tolist(), flags.tolist()) == ([b"a", b"c"], [False, True])


def test_a_slice_update_that_does_not_fit_is_an_error(session):
    x, i, part = tf.zeros([4]), tf.placeholder(tf.int32, []), tf.ones([2])
    with pytest.raises(ValueError, match="does not broadcast"):
        tf.slice_update(x, np.s_[1:], part)
    both = tf.slice_update(tf.slice_update(x, i, 1), np.s_[i:], part)
    assert session.run(both, {i: 2}).tolist() == [0, 0, 1, 1]
    for index in 1, 3, 4:
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.run(both, {i: index})


def test_a_mask_may_be_a_tensor_or_an_array(run):
    array = np.array([[1.0, -2.0], [-3.0, 4.0]])
    x = tf.constant(array)
    by_tensor, by_array = run([x[x > 0], x[np.array([False, True])]])
    assert (by_tensor.tolist(), by_array.tolist()) == ([1, 4], [[-3, 4]])


def test_a_slice_of_a_shape_keeps_the_sizes_that_are_known():
    x = tf.placeholder(tf.float32, [None, 2, 3])
    assert tf.zeros(tf.strided_slice(tf.shape(x), [1], [3])).shape == [2, 3]
    assert tf.zeros(tf.reverse(tf.shape(x), [0])).shape.as_list() == [3, 2, None]


def test_a_list_of_indices_is_refused_as_ambiguous():
    for x in tf.ones([2, 2]), tf.Variable(np.ones((2, 2))):
        for key in [0, 1], [0], [], [tf.constant(0), 1], [[0, 1]], [True, False]:
            with pytest.raises(TypeError, match=r"ambiguous.*tf\.gather"):
                x[key]


def test_a_list_that_holds_a_slice_has_one_entry_for_each_axis(run):
    x = tf.constant([[1, 2], [3, 4]])
    assert run(x[[slice(None), 1]]).tolist() == run(x[[..., 1]]).tolist() == [2, 4]


def test_a_written_value_may_have_more_leading_axes_of_size_one(run):
    assert run(tf.slice_update([1, 2, 3], np.s_[1:], [[[8, 9]]])).tolist() == [1, 8, 9]
    with pytest.raises(ValueError, match="size 2, not 1"):
        tf.slice_update([1, 2, 3], np.s_[1:], [[8], [9]])
