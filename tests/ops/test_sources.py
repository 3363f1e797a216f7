import autodiff as tf


def test_a_scalar_fills_a_constant_with_no_elements(run):
    assert run(tf.constant(0, shape=[0, 2])).shape == (0, 2)
