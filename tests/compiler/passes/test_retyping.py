import numpy as np

import autodiff as tf
from autodiff.compiler.passes.retyping import retype_to_float64
from autodiff.compiler.pipeline import run_pass
from autodiff.compiler.program import walk
from tests.compiler.programs import fed, lowered, three_times


def test_retyping_widens_the_floats_in_a_loop_and_leaves_its_integers():
    (y,) = three_times(lambda y: (y * 0.5,), fed(dtype=tf.float32))
    nodes = walk(run_pass(retype_to_float64, lowered(y)).block.nodes)
    values = [value for node in nodes for value in (*node.inputs, *node.outputs)]
    assert {value.spec.dtype for value in values} == {tf.float64, tf.int32, tf.int64, tf.bool}
    for value in values:
        assert value.constant is None or value.constant.dtype == np.dtype(value.spec.dtype.numpy)
