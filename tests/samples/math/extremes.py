import numpy as np

from tests.samples import Sample, numbers

REFERENCES = {"argmax": np.nanargmax, "argmin": np.nanargmin}
CASES = {
    "default_axis": (numbers(3, 2), None),
    "middle": (numbers(2, 3, 2), -2),
    "ties": ([[1, 5, 5, 1], [2, 2, 2, 2]], 1),
    "bool": ([False, True, True, False], 0),
    "nan": ([[np.nan, 1.0, 3.0], [2.0, np.nan, -1.0]], 1),
    "infinite": ([[-np.inf, -np.inf], [np.inf, np.inf]], 1),
    "one": ([4.0], 0),
    "no_rows": (numbers(0, 2), 1),
}


def search(name, label, x, axis):
    return Sample(
        f"{name}-{label}",
        lambda tf, x: getattr(tf, name)(x, axis),
        lambda x: REFERENCES[name](x, axis or 0).astype(np.int64),
        x,
    )


SAMPLES = [
    *(search(name, label, *case) for name in REFERENCES for label, case in CASES.items()),
    Sample(
        "arg_max-arg_min-int32",
        lambda tf, x: [tf.arg_max(x, 1, tf.int32), tf.arg_min(x, 0, tf.int32)],
        lambda x: [x.argmax(1).astype(np.int32), x.argmin(0).astype(np.int32)],
        numbers(2, 3),
    ),
    Sample(
        "argmax-fed-axis",
        lambda tf, x, axis: tf.argmax(x, dimension=axis),
        lambda x, axis: x.argmax(axis).astype(np.int64),
        numbers(2, 3),
        -1,
        native=False,
    ),
]
