"""Idioms of real models, each written once for known shapes, None dimensions and unknown rank."""

import numpy as np
import pytest

import autodiff as tf
from tests.sample_graphs import SHAPE_KINDS, placeholders
from tests.samples import numbers


@pytest.fixture(params=list(SHAPE_KINDS))
def kind(request):
    return request.param


@pytest.fixture(params=["numpy", pytest.param("native", marks=pytest.mark.full)])
def check(request, kind):
    """Compares a program's results with arrays. Known input shapes must give known outputs."""

    def compare(program, arrays, wanted):
        inputs = placeholders(tf, arrays, kind)
        outputs = list(program(*inputs))
        results = tf.compile(inputs, outputs, backend=request.param)(*arrays)
        for output, result, array in zip(outputs, results, wanted, strict=True):
            assert np.shape(result) == np.shape(array)
            np.testing.assert_allclose(result, array, 1e-12, 1e-12)
            assert output.shape.is_compatible_with(np.shape(array))
            assert output.shape.is_fully_defined() or kind != "known"

    return compare


def swap_batch_and_time(x):
    return tf.transpose(x, tf.concat([[1, 0], tf.range(2, tf.rank(x))], 0))


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 1, 4), (0, 3, 2)])
def test_the_batch_and_time_axes_swap(check, shape):
    def program(x, weights):
        y = swap_batch_and_time(x)
        return y, swap_batch_and_time(y), *tf.gradients(y * weights, x)

    x = numbers(*shape)
    weights = numbers(*x.swapaxes(0, 1).shape, seed=1)
    check(program, [x, weights], [x.swapaxes(0, 1), x, weights.swapaxes(0, 1)])


@pytest.mark.parametrize("batch", [(), (4,), (2, 3), (2, 0)])
def test_a_batch_of_vectors_becomes_the_columns_of_a_matrix_and_comes_back(check, batch):
    def program(vectors, operator):
        sizes = tf.shape(vectors)
        columns = tf.transpose(tf.reshape(vectors, [-1, sizes[-1]]))
        mapped = tf.transpose(tf.matmul(operator, columns))
        back = tf.reshape(mapped, tf.concat([sizes[:-1], tf.shape(operator)[:1]], 0))
        return columns, back, *tf.gradients(back, vectors)

    vectors, operator = numbers(*batch, 3), numbers(2, 3)
    slope = np.broadcast_to(operator.sum(0), vectors.shape)
    check(program, [vectors, operator], [vectors.reshape(-1, 3).T, vectors @ operator.T, slope])


@pytest.mark.parametrize("lengths", [[2, 0, 4], [[1, 3], [4, 2]], 3])
def test_lengths_become_masks_that_hide_the_padding(check, lengths):
    def program(lengths, x):
        steps = tf.shape(x)[-1]
        mask = tf.sequence_mask(lengths, steps)
        by_hand = tf.range(steps) < tf.expand_dims(lengths, -1)
        total = tf.reduce_sum(tf.where(mask, tf.log(x), tf.zeros_like(x)), -1)
        return mask, by_hand, total, *tf.gradients(total, x)

    lengths = np.array(lengths, np.int32)
    mask = np.arange(4) < lengths[..., None]
    x = numbers(*mask.shape, low=1, high=2)
    check(program, [lengths, x * mask], [mask, mask, (np.log(x) * mask).sum(-1), mask / x])


@pytest.mark.parametrize("event_rank", [0, 1, 2])
def test_a_density_sums_over_the_trailing_event_axes(check, event_rank):
    def program(sample, mean):
        first = tf.rank(sample) - tf.rank(mean)
        axes = tf.range(first, tf.rank(sample))
        log_density = tf.reduce_sum(-tf.square(sample - mean) / 2, axes)
        return axes, tf.shape(sample)[first:], log_density, *tf.gradients(log_density, mean)

    sample = numbers(4, 2, 3)
    mean = numbers(*sample.shape[3 - event_rank :], seed=1)
    axes, others = tuple(range(3 - event_rank, 3)), tuple(range(3 - event_rank))
    offset = sample - mean
    wanted = [axes, mean.shape, -(offset**2).sum(axes) / 2, offset.sum(others)]
    check(program, [sample, mean], wanted)


@pytest.mark.parametrize(("batch", "event"), [((), ()), ((2,), (4,)), ((2, 1), (2, 2))])
def test_the_mean_of_a_mixture_weighs_those_of_its_components(check, batch, event):
    def program(weights, *means):
        event_rank = tf.rank(means[0]) - tf.rank(weights) + 1
        terms = []
        for weight, mean in zip(tf.unstack(weights, 3, axis=-1), means, strict=True):
            aligned = tf.concat([tf.shape(weight), tf.ones([event_rank], tf.int32)], 0)
            terms.append(tf.reshape(weight, aligned) * mean)
        mixed = tf.add_n(terms)
        return mixed, *tf.gradients(mixed, weights)

    weights = numbers(*batch, 3, low=0.1, high=1)
    weights /= weights.sum(-1, keepdims=True)
    means = [numbers(*batch, *event, seed=k) for k in range(3)]
    flat = np.stack(means, -1).reshape(*batch, -1, 3)
    mixed = (flat * weights[..., None, :]).sum(-1).reshape(batch + event)
    check(program, [weights, *map(np.asarray, means)], [mixed, flat.sum(-2)])
