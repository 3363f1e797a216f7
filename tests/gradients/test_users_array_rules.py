"""A user can write our best-known array rules again from public ops, and choose them."""

import numpy as np
import pytest

import autodiff as tf
from tests.sample_graphs import SHAPE_KINDS
from tests.samples import numbers

CALLS = []


@tf.RegisterGradient("UsersTile")
def tile_gradient(op, grad):
    CALLS.append(op.type)
    pairs = tf.reshape(tf.transpose(tf.stack([op.inputs[1], tf.shape(op.inputs[0])])), [-1])
    slope = tf.reduce_sum(tf.reshape(grad, pairs), tf.range(0, tf.size(pairs), 2))
    slope.set_shape(op.inputs[0].get_shape())
    return [slope, None]


@tf.RegisterGradient("UsersBiasAdd")
def bias_add_gradient(op, grad):
    CALLS.append(op.type)
    axes = tf.range(tf.rank(grad))
    channel = 1 if op.get_attr("data_format") == b"NCHW" else tf.rank(grad) - 1
    return grad, tf.reduce_sum(grad, tf.boolean_mask(axes, tf.not_equal(axes, channel)))


@tf.RegisterGradient("UsersDynamicPartition")
def dynamic_partition_gradients(op, *grads):
    CALLS.append(op.type)
    data, partitions = op.inputs
    assert len(grads) == len(op.outputs) == op.get_attr("num_partitions")
    prefix = tf.shape(partitions)
    rows = tf.reshape(tf.range(tf.reduce_prod(prefix)), prefix)
    origins = tf.dynamic_partition(rows, partitions, op.get_attr("num_partitions"))
    return [tf.reshape(tf.dynamic_stitch(origins, grads), tf.shape(data)), None]


@pytest.fixture(params=list(SHAPE_KINDS))
def derivatives(request, graph, run):
    """Two derivatives of `sum(y**3) / 3` in one input, by the user's rule for an op type."""

    def find(op_type, build, array):
        x = tf.placeholder(tf.float64, SHAPE_KINDS[request.param](array))
        CALLS.clear()
        with graph.gradient_override_map({op_type: f"Users{op_type}"}):
            y = build(x)
        (first,) = tf.gradients(y * y * y / 3, x)
        assert list(CALLS) == [op_type]
        return run([first, *tf.gradients(first, x)], {x: array})

    return find


def test_a_users_tile_rule_sums_over_the_copies(derivatives):
    x = numbers(2, 3)
    found = derivatives("Tile", lambda x: tf.tile(x, [3, 2]), x)
    np.testing.assert_allclose(found, [6 * x**2, 12 * x])


@pytest.mark.parametrize(("layout", "axis"), [("NHWC", 3), ("NCHW", 1)])
def test_a_users_bias_add_rule_sums_over_all_but_the_channels(derivatives, layout, axis):
    images, bias = numbers(2, 3, 2, 3), numbers(3)
    found = derivatives("BiasAdd", lambda b: tf.nn.bias_add(images, b, layout), bias)
    y = np.moveaxis(images, axis, -1).reshape(-1, 3) + bias
    np.testing.assert_allclose(found, [(y**2).sum(0), 2 * y.sum(0)])


def test_a_users_partition_rule_gets_zeros_for_unused_and_empty_parts(derivatives):
    x, partitions = numbers(2, 3, 2), np.int32([[2, 0, 2], [3, 2, 0]])
    found = derivatives("DynamicPartition", lambda x: tf.dynamic_partition(x, partitions, 4)[2], x)
    used = (partitions == 2)[..., None]
    np.testing.assert_allclose(found, [used * x**2, used * 2 * x])
