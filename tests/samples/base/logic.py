import numpy as np

from tests.samples import Sample, numbers, positive
from tests.samples.base.elementwise import ODD, binary, unary

COMPARISONS = ["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"]
TRUTH = np.array([True, False])
CHOICE = np.array([[True, False, True], [False, False, True]])

SAMPLES = [
    *(binary(name, getattr(np, name), ODD[:, None], ODD) for name in COMPARISONS),
    *(
        binary(f"logical_{name}", getattr(np, f"logical_{name}"), TRUTH[:, None], TRUTH)
        for name in ["and", "or", "xor"]
    ),
    *(unary(f"is_{name}", getattr(np, f"is{name}"), ODD) for name in ["nan", "inf", "finite"]),
    unary("logical_not", np.logical_not, TRUTH),
    Sample("where", lambda tf, *xs: tf.where(*xs), np.where, CHOICE, numbers(2, 3), positive(2, 3)),
    Sample(
        "where-rows",
        lambda tf, *xs: tf.where(*xs),
        lambda c, x, y: np.where(c[:, None], x, y),
        TRUTH,
        numbers(2, 2),
        positive(2, 2),
    ),
    Sample("where-scalar", lambda tf, *xs: tf.where(*xs), np.where, False, numbers(2), positive(2)),
    Sample(
        "where_v2", lambda tf, *xs: tf.where_v2(*xs), np.where, CHOICE, numbers(3), positive(2, 1)
    ),
    Sample("where-places", lambda tf, c: tf.where(c), np.argwhere, CHOICE, native=False),
]
