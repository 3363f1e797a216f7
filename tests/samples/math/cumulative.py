import itertools

import numpy as np

from tests.samples import Sample, numbers

UFUNCS = {"cumsum": np.add, "cumprod": np.multiply}


def reference(name, x, axis, exclusive=False, reverse=False):
    """Each element from its own slice, by the definition."""
    result = np.zeros_like(x)
    for k in range(x.shape[axis]):
        places = range(k + exclusive, x.shape[axis]) if reverse else range(k + 1 - exclusive)
        part = np.take(x, np.array(places, int), axis)
        np.moveaxis(result, axis, 0)[k] = UFUNCS[name].reduce(part, axis)
    return result


def running(name, label, x, *arguments, **how):
    return Sample(
        "-".join(map(str, [name, label, *arguments])),
        lambda tf, x: getattr(tf, name)(x, *arguments),
        lambda x: reference(name, x, *arguments),
        x,
        **how,
    )


ZEROS = [[2.0, 0.0, 1.5, -1.0], [0.0, 0.5, 0.0, 2.0]]
MODES = list(itertools.product([False, True], repeat=2))

SAMPLES = [
    *(running(name, "zeros", ZEROS, -1, *mode) for name in UFUNCS for mode in MODES),
    *(running(name, "middle", numbers(2, 3, 2), 1, False, True) for name in UFUNCS),
    *(running(name, "integers", [[1, -2], [3, 4]], 0, True) for name in UFUNCS),
    *(running(name, "empty_axis", numbers(0, 2), 0, True) for name in UFUNCS),
    running("cumprod", "no_lanes", numbers(0, 2), 1),
    running("cumprod", "one", [1.5], 0),
    running("cumprod", "many_lanes", numbers(3, 8), 0),
    running("cumsum", "infinite", [1.0, np.inf, 2.0], 0, True, order=0),
    Sample(
        "cumprod-fed-axis",
        lambda tf, x, axis: tf.cumprod(x, axis),
        np.cumprod,
        numbers(2, 3),
        -1,
        native=False,
    ),
]
