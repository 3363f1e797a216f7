import pytest

import autodiff as tf


def test_a_bound_beyond_int32_does_not_wrap_round(run):
    assert run(tf.bincount([1, 3], maxlength=2**32 + 2)).tolist() == [0, 1, 0, 1]
    with pytest.raises(tf.errors.ResourceExhaustedError):
        run(tf.bincount([1], minlength=2**60 + 3))


def test_bounds_that_contradict_each_other_are_refused():
    with pytest.raises(ValueError, match="above its maxlength"):
        tf.bincount([1], minlength=5, maxlength=2)
