import copy
import pickle

import pytest

import autodiff as tf


def test_a_copy_of_a_tensor_has_its_gradient(run):
    x = tf.constant(3.0)
    assert run(tf.gradients(x * x, copy.copy(x))) == [6]
    assert copy.copy(x.op) is x.op


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickle.dumps])
def test_a_graph_cannot_be_duplicated_and_says_what_can(duplicate, graph):
    for part in (tf.constant(1), tf.Variable(1), graph):
        with pytest.raises(TypeError, match=r"cannot be pickled or copied.*tf\.compile"):
            duplicate(part)
