import itertools

import numpy as np
import pytest

import autodiff as tf
from tests.samples import numbers
from tests.sliding import convolve, convolve_transposed

GEOMETRIES = list(
    itertools.product(
        [(1, 1), (2, 3)], ["SAME", "VALID", [[3, 0], [1, 2]]], [(1, 1), (2, 1)], ["NHWC", "NCHW"]
    )
)


def arranged(items, data_format):
    return list(items) if data_format == "NHWC" else [items[k] for k in (0, 3, 1, 2)]


def laid_out(images, data_format):
    return images.transpose(arranged(range(4), data_format))


def both_ways(x, w, y, strides, padding, dilations, data_format, shape):
    """Feeds, then the convolution, its transpose and its gradient, then what they must be."""
    feeds = {tf.placeholder(tf.float64, shape): laid_out(a, data_format) for a in (x, y)}
    (image, result), filters = feeds, tf.placeholder(tf.float64, shape)
    full = (
        padding if isinstance(padding, str) else arranged([[0, 0], *padding, [0, 0]], data_format)
    )
    options = {"padding": full, "dilations": dilations, "data_format": data_format}
    forward = tf.nn.conv2d(image, filters=filters, strides=strides, **options)
    back = tf.nn.conv2d_transpose(result, filters, tf.shape(image), strides, **options)
    transposed = convolve_transposed(y, w, x.shape, strides, padding, dilations)
    wanted = [convolve(x, w, strides, padding, dilations), transposed, transposed]
    return (
        feeds | {filters: w},
        [forward, back, *tf.gradients(forward, image, result)],
        [laid_out(array, data_format) for array in wanted],
    )


def check(session, x, w, strides, padding, dilations, data_format, shape=None):
    y = numbers(*convolve(x, w, strides, padding, dilations).shape)
    feeds, fetches, wanted = both_ways(x, w, y, strides, padding, dilations, data_format, shape)
    for got, want in zip(session.run(fetches, feeds), wanted, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-11, strict=True)


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)
def test_every_padding_stride_dilation_and_format(geometry):
    check(tf.Session(backend="numpy"), numbers(2, 6, 7, 4), numbers(3, 2, 2, 6), *geometry)


@pytest.mark.full
@pytest.mark.parametrize("geometry", GEOMETRIES, ids=str)
def test_every_padding_stride_dilation_and_format_in_c(geometry):
    check(tf.Session(backend="native"), numbers(2, 6, 7, 4), numbers(3, 2, 2, 6), *geometry)


def test_a_size_that_goes_to_blas(session):
    x, w = numbers(3, 12, 11, 5), numbers(3, 3, 5, 8)
    check(session, x, w, (1, 2), "SAME", (1, 1), "NCHW", [None] * 4)


def test_a_filter_larger_than_the_image(session):
    check(session, numbers(1, 2, 3, 1), numbers(5, 6, 1, 2), (1, 1), "SAME", (1, 2), "NHWC")


@pytest.mark.parametrize(
    ("image", "filters"),
    [((1, 0, 3, 2), (2, 2, 2, 3)), ((1, 2, 2, 0), (2, 2, 0, 3)), ((1, 2, 2, 2), (2, 2, 2, 0))],
)
def test_an_axis_of_size_zero_gives_zeros(session, image, filters):
    x, w = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    y = tf.nn.conv2d(x, w, 1, "SAME")
    got = session.run([y, *tf.gradients(y, [x, w])], {x: np.ones(image), w: np.ones(filters)})
    assert [array.shape for array in got] == [(*image[:3], filters[3]), image, filters]
    assert not any(array.any() for array in got)


def test_several_batch_axes(run):
    x, w = numbers(2, 3, 4, 2), numbers(2, 2, 3)
    got = run(tf.nn.conv1d(x, w, 1, [[0, 0], [1, 0], [0, 0]], dilations=2))
    want = convolve(x, w[None], padding=[[0, 0], [1, 0]], dilations=(1, 2))
    np.testing.assert_allclose(got, want, strict=True)


def test_depthwise_takes_a_rate_and_channels_first(run):
    x, w = numbers(1, 5, 5, 3), numbers(2, 2, 3, 2)
    got = run(
        tf.nn.depthwise_conv2d(laid_out(x, "NCHW"), w, 1, "VALID", [2, 3], data_format="NCHW")
    )
    want = convolve(x, w.reshape(2, 2, 1, 6), dilations=(2, 3))
    np.testing.assert_allclose(got, laid_out(want, "NCHW"))


def test_the_op_has_tensorflows_type_attributes_and_static_shape():
    x = tf.placeholder(tf.float32, [None, 7, None, 3])
    y = tf.nn.conv2d(x, tf.ones([3, 3, 3, 8]), 2, "VALID")
    assert (y.op.type, y.shape.as_list()) == ("Conv2D", [None, 3, None, 8])
    assert (y.op.get_attr("strides"), y.op.get_attr("padding")) == ([1, 2, 2, 1], b"VALID")
    assert tf.gradients(y, x)[0].shape.as_list() == [None, 7, None, 3]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"padding": "same"}, "'SAME', 'VALID' or a pair"),
        ({"padding": [[1, 1], [1, 1]]}, "a pair for each of 4 axes"),
        ({"padding": [[1, 0], [0, 0], [0, 0], [0, 0]]}, "0 for the batch and channels"),
        ({"padding": [[0, 0], [-1, 1], [0, 0], [0, 0]]}, "not be negative"),
        ({"strides": [2, 1, 1, 1]}, "1 for the batch and the channels"),
        ({"strides": [1, 1, 1]}, "1 or 2 or 4 elements"),
        ({"dilations": 0}, "positive"),
        ({"dilations": 5}, "spans 6 does not fit in a size of 5"),
        ({"data_format": "HWCN"}, "data_format"),
        ({"filter": np.ones((2, 2, 3, 4))}, "4 channels, which is no multiple of the filter's 3"),
        ({"filter": np.ones((2, 2, 2, 3))}, "3 filters cannot be shared by 2 groups"),
        ({"filter": np.ones((0, 2, 4, 3))}, "at least 1 element"),
        ({"filter": np.ones((2, 4, 3))}, "the filter must have rank 4"),
        ({"filters": np.ones((2, 2, 4, 3))}, "both 'filter' and its other name"),
    ],
)
def test_bad_arguments_raise_at_once(changes, cause):
    arguments = {"filter": np.ones((2, 2, 4, 3)), "strides": 1, "padding": "VALID"}
    with pytest.raises(ValueError, match=cause):
        tf.nn.conv2d(tf.ones([1, 5, 5, 4]), **arguments | changes)


def test_fed_shapes_that_do_not_fit_raise(session):
    x = tf.placeholder(tf.float32)
    y = tf.nn.depthwise_conv2d(x, tf.ones([2, 2, 2, 2]), 1, "VALID")
    for shape, cause in [((1, 3, 3, 4), "4 channels"), ((1, 1, 3, 2), "does not fit")]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            session.run(y, {x: np.ones(shape)})


def test_an_output_shape_that_does_not_fit_raises(session):
    y, w, sizes = tf.ones([1, 3, 3, 3]), tf.ones([2, 2, 2, 3]), tf.placeholder(tf.int64, [4])
    with pytest.raises(ValueError, match=r"gives \(1, 4, 3, 3\)"):
        tf.nn.conv2d_transpose(y, w, [1, 7, 5, 2], 2)
    x = tf.nn.conv2d_transpose(y, w, sizes, 2)
    assert session.run(x, {sizes: [1, 6, 5, 2]}).shape == (1, 6, 5, 2)
    for wrong in [1, 7, 5, 2], [2, 6, 5, 2], [1, 6, 5, 3], [1, 6, 5, 4], [1, -6, 5, 2]:
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.run(x, {sizes: wrong})


@pytest.mark.full
def test_a_loop_of_layers_has_the_derivatives_of_the_unrolled_layers(session):
    x, w = tf.placeholder(tf.float64, [None, None, None, 2]), tf.constant(numbers(2, 2, 2, 2))

    def layer(image):
        return tf.nn.max_pool(tf.nn.softsign(tf.nn.conv2d(image, w, 1, "SAME")), 2, 1, "SAME")

    def derivatives(y):
        (first,) = tf.gradients(y, w)
        return [first, *tf.gradients(first * first, w)]

    _, looped = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, layer(y)), [0, x])
    fetches = [derivatives(looped), derivatives(layer(layer(x)))]
    np.testing.assert_allclose(*session.run(fetches, {x: numbers(1, 3, 3, 2)}), rtol=1e-10)
