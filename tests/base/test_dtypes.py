import pickle

import numpy as np
import pytest

import autodiff as tf
from autodiff.base import dtypes

NAMES = ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "bool"]


@pytest.mark.parametrize("name", NAMES)
def test_a_dtype_answers_to_its_name_and_to_numpys_types(name):
    dtype = getattr(tf, name)
    for spelling in name, np.dtype(name), np.dtype(name).type, np.dtype(name).newbyteorder():
        assert tf.as_dtype(spelling) is dtype
        assert dtype == spelling
    assert (dtype.name, dtype.size) == (name, np.dtype(name).itemsize)
    assert dtype.base_dtype is dtype is pickle.loads(pickle.dumps(dtype))


def test_other_spellings():
    assert [
        tf.as_dtype(x) for x in (float, "float", "half", "double", bool, object, np.bytes_)
    ] == [*(tf.float32, tf.float32, tf.half, tf.double, tf.bool, tf.string, tf.string)]
    assert tf.double is tf.float64 is tf.dtypes.float64


@pytest.mark.parametrize("wrong", [None, "int", "float128", np.clongdouble, np.uint32, 1.0, list])
def test_what_is_no_dtype_is_refused_and_equals_none(wrong):
    with pytest.raises(TypeError, match="not a supported dtype"):
        tf.as_dtype(wrong)
    assert tf.string != wrong


def test_kinds_and_limits():
    assert [t.is_floating for t in (tf.float16, tf.int8, tf.bool)] == [True, False, False]
    assert [t.is_integer for t in (tf.uint8, tf.bool, tf.string)] == [True, False, False]
    assert (tf.uint8.is_unsigned, tf.int16.min, tf.float16.max) == (True, -32768, 65504)
    with pytest.raises(TypeError):
        _ = tf.bool.max


def test_dtypes_print_as_tensorflows_do():
    assert (repr(tf.float32), str(tf.string)) == ("tf.float32", "<dtype: 'string'>")


def test_derivatives_flow_through_floats_and_complex_numbers_alone():
    assert tuple(filter(dtypes.is_differentiable, dtypes.ALL)) == dtypes.INEXACT
