import pickle

import pytest

import autodiff as tf


def test_an_error_of_a_run_has_its_op_and_code_and_pickles(run):
    picked = tf.gather([1], tf.placeholder_with_default(3, []))
    with pytest.raises(tf.OpError) as caught:
        run(picked)
    error = caught.value
    assert (error.op, error.error_code) == (picked.op, tf.errors.INVALID_ARGUMENT)
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), copy.message) == (tf.errors.InvalidArgumentError, error.message)


def test_the_classes_have_the_sixteen_status_codes():
    kinds = tf.errors.OpError.__subclasses__()
    assert sorted(kind.error_code for kind in kinds) == list(range(1, 17))
    assert (tf.errors.OutOfRangeError.error_code, tf.errors.NOT_FOUND) == (11, 5)
