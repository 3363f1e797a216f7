import numpy as np

from tests.samples import Sample, numbers

REDUCTIONS = {"sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min, "prod": np.prod}
NATIVE = ["sum", "mean", "max", "min"]
WITH_ZEROS = np.array([[2.0, 0.0], [0.0, 0.0], [1.5, -0.5], [-1.0, 3.0], [0.5, 0.7], [1.2, 0.0]])


def reduced(how, data, ids, count):
    empty = np.full(data.shape[ids.ndim :], int(how == "prod"), data.dtype)
    groups = [data[ids == k] for k in range(count)]
    return np.array(
        [REDUCTIONS[how](rows, 0) if len(rows) else empty for rows in groups], data.dtype
    )


def unsorted(how, data, ids, count, name=""):
    return Sample(
        f"unsorted-{how}-{data.shape}-{np.shape(ids)}{name}",
        lambda tf, x, i: getattr(tf, f"unsorted_segment_{how}")(x, i, count),
        lambda x, i: reduced(how, x, i, count),
        data,
        ids,
        native=how != "prod",
    )


def in_order(how, data, ids):
    return Sample(
        f"{how}-{data.shape}-{data.dtype}",
        lambda tf, x, i: getattr(tf, f"segment_{how}")(x, i),
        lambda x, i: reduced(how, x, i, i.max() + 1),
        data,
        ids,
        native=how != "prod",
    )


SAMPLES = [
    *(unsorted(how, numbers(5, 2), [1, -1, 0, 1, 1], 2) for how in REDUCTIONS),
    *(unsorted(how, numbers(2, 2), np.array([[2, 0], [2, 2]]), 4) for how in ("sum", "mean")),
    unsorted("sum", numbers(2), 1, 2),
    unsorted("sum", numbers(0, 2), np.zeros(0, np.int32), 1),
    unsorted("max", np.int32([-4, 3, -2]), [0, 1, 0], 2),
    unsorted("prod", WITH_ZEROS, [0, 0, 2, 0, 0, 0], 3, "-zeros"),
    *(in_order(how, numbers(4, 2), [1, 1, 1, 3]) for how in REDUCTIONS),
    in_order("prod", WITH_ZEROS, np.array([0, 0, 0, 1, 1, 1])),
    in_order("mean", np.int32([-3, -2, 5]), [0, 0, 2]),
    Sample(
        "constant-ids",
        lambda tf, x: [getattr(tf, f"segment_{how}")(x, [0, 0, 2]) for how in NATIVE],
        lambda x: [reduced(how, x, np.array([0, 0, 2]), 3) for how in NATIVE],
        numbers(3),
    ),
    Sample(
        "no-rows",
        lambda tf, x, i: tf.segment_sum(x, i),
        lambda x, i: x,
        numbers(0, 2),
        np.zeros(0, np.int32),
    ),
    Sample(
        "no-segments",
        lambda tf, x, i, n: tf.unsorted_segment_sum(x, i, n),
        lambda x, i, n: x[:0],
        numbers(2),
        [-1, -1],
        0,
    ),
]
