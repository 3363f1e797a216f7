import numpy as np

import autodiff as tf


def test_linspace_ends_exactly_on_its_stop(run):
    stops = np.linspace(0.1, 9.9, 50, dtype=np.float32)
    np.testing.assert_array_equal(run(tf.linspace(np.float32(0.3), stops, 7))[-1], stops)


def test_linspace_takes_a_float_at_either_end():
    dtypes = [tf.linspace(*ends, 3).dtype for ends in [(0, 1.0), (0.0, 1), (0, 1)]]
    assert dtypes == [tf.float32, tf.float32, tf.float64]


def test_large_integers_do_not_wrap_round(run):
    large = np.array([2**32 + 1])
    assert run(tf.sequence_mask(large, 2)).tolist() == [[True, True]]
    assert run(tf.one_hot(large, 2)).tolist() == [[0, 0]]
    assert run(tf.one_hot(np.uint8(1), 300)).sum() == 1


def test_a_constant_with_no_elements_fills_its_shape_with_zeros(run):
    assert run(tf.constant([], shape=[2])).tolist() == [0, 0]


def test_sizes_given_as_dimensions_and_mixed_lists_stay_known():
    x = tf.placeholder(tf.float32, [None, 4])
    batch = tf.shape(x)[0]
    assert tf.eye(x.shape[1], batch_shape=[batch]).shape.as_list() == [None, 4, 4]
    assert tf.one_hot([0], x.shape[1]).shape == [1, 4]
    assert tf.pad(x, [[0, batch], [1, 1]]).shape.as_list() == [None, 6]
    assert [part.shape.as_list() for part in tf.split(x, [batch, 1])] == [[None, 4], [1, 4]]
    assert tf.repeat(x, 3, 1).shape.as_list() == [None, 12]


def test_loose_python_lists_are_taken_as_in_tensorflow(run):
    assert run(tf.stack([1, 2.5])).tolist() == [1, 2.5]
    assert tf.zeros([4 / 2, 3]).shape == [2, 3]
    assert run(tf.concat([tf.TensorShape([]), [3]], 0)).dtype == np.int32


def test_linspace_starts_exactly_though_its_step_is_infinite(run):
    assert run(tf.linspace(1.0, np.inf, 3)).tolist() == [1, np.inf, np.inf]


def test_linspace_takes_more_steps_than_float16_can_count(run):
    points = run(tf.linspace(np.float16(0), np.float16(1), 2**17 + 1))
    assert points[:: 2**15].tolist() == [0, 0.25, 0.5, 0.75, 1]
