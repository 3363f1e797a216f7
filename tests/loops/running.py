"""Runs a native form that a test has written, as the only op of a program."""

from unittest import mock

import numpy as np

import autodiff as tf
from autodiff.base.specs import Spec
from autodiff.graph.op_types import DEFINITIONS
from autodiff.graph.primitives import Primitive


def compiled(native, result, *examples):
    """`result` and `examples` are arrays with the dtypes and shapes of the result and inputs."""
    spec = Spec(tf.as_dtype(result.dtype), result.shape)
    with mock.patch.dict(DEFINITIONS):
        op = Primitive("Test", lambda *_: spec, numpy="", native=native, fresh=True)
    inputs = [tf.placeholder(x.dtype, x.shape) for x in map(np.asarray, examples)]
    return tf.compile(inputs, op(*inputs), "native")
