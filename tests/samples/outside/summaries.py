"""The references are built by protobuf, from TensorBoard's definitions."""

import numpy as np
from tensorboard.compat.proto.summary_pb2 import Summary

from tests.samples import Sample


def serialised(*values):
    return np.array(Summary(value=values).SerializeToString(), object)


def one_bucket(x):
    totals = {"min": 0, "max": 0, "num": x.size}
    limits = [0, 1e-12, np.finfo(np.float64).max]
    histogram = {**totals, "bucket_limit": limits, "bucket": [0, x.size, 0]}
    return serialised({"tag": "t", "histo": histogram})


def strings(x):
    shape = {"dim": [{"size": size} for size in x.shape]}
    tensor = {"dtype": "DT_STRING", "tensor_shape": shape, "string_val": x.ravel()}
    metadata = {"plugin_data": {"plugin_name": "text"}}
    return serialised({"tag": "t", "tensor": tensor, "metadata": metadata})


def row(name, build, reference, array):
    return Sample(name, build, reference, array, order=0, native=False)


# A name that ends in a slash gives the same tag however often the row is built in one graph.
SAMPLES = [
    row(
        "scalar_and_merge",
        lambda tf, x: tf.summary.merge([tf.summary.scalar("t/", x), tf.summary.scalar("u/", 0)]),
        lambda x: serialised({"tag": "t", "simple_value": int(x)}, {"tag": "u", "simple_value": 0}),
        3,
    ),
    row("histogram", lambda tf, x: tf.summary.histogram("t/", x), one_bucket, [[0, 0, 0]]),
    row("text", lambda tf, x: tf.summary.text("t/", x), strings, [["a", "é"]]),
    # No two encoders give the same PNG, so tests/ops/outside/test_summaries.py checks the pixels.
    row(
        "no_images",
        lambda tf, x: tf.summary.image("t/", x),
        lambda x: serialised(),
        np.zeros((0, 2, 2, 3), np.uint8),
    ),
]
