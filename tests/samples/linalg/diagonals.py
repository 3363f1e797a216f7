import numpy as np

from tests.samples import Sample, numbers


def places(rows, columns, k, align):
    """For each element of a band, its place in the packed form and its place in the matrix."""
    low, high = np.broadcast_to(k, 2)
    cells = list(np.ndindex(rows, columns))
    diagonals = {d: [(i, j) for i, j in cells if j - i == d] for d in range(high, low - 1, -1)}
    longest = max(map(len, diagonals.values()))
    pairs = []
    for d, diagonal in diagonals.items():
        start = longest - len(diagonal) if align.split("_")[d < 0] == "RIGHT" else 0
        row = (high - d,) * int(low < high)
        pairs += [((..., *row, n), (..., *cell)) for n, cell in enumerate(diagonal, start)]
    return (len(diagonals),) * int(low < high) + (longest,), pairs


def packed(x, k=0, padding=0, align="RIGHT_LEFT"):
    shape, pairs = places(*x.shape[-2:], k, align)
    result = np.full(x.shape[:-2] + shape, padding, x.dtype)
    for there, here in pairs:
        result[there] = x[here]
    return result


def replaced(x, diagonals, k=0, align="RIGHT_LEFT"):
    result = x.copy()
    for there, here in places(*x.shape[-2:], k, align)[1]:
        result[here] = diagonals[there]
    return result


def diag_part(shape, k=0, padding=0, align="RIGHT_LEFT"):
    return Sample(
        f"matrix_diag_part-{shape}-{k}-{align}",
        lambda tf, x: tf.matrix_diag_part(x, k=k, padding_value=padding, align=align),
        lambda x: packed(x, k, padding, align),
        numbers(*shape),
    )


def diag(shape, result, k=0, padding=0, align="RIGHT_LEFT", **sizes):
    return Sample(
        f"matrix_diag-{shape}-{result}-{k}",
        lambda tf, x: tf.matrix_diag(x, k=k, padding_value=padding, align=align, **sizes),
        lambda x: replaced(np.full(result, padding, x.dtype), x, k, align),
        numbers(*shape),
        tensorflow="it infers a wrong size from an unknown length" if k in (-1, 1) else "",
    )


def set_diag(shape, diagonals, k=0, align="RIGHT_LEFT"):
    return Sample(
        f"matrix_set_diag-{shape}-{k}",
        lambda tf, x, d: tf.matrix_set_diag(x, d, k=k, align=align),
        lambda x, d: replaced(x, d, k, align),
        numbers(*shape),
        numbers(*diagonals, seed=1),
    )


def band_part(shape, below, above):
    return Sample(
        f"band_part-{shape}-{below}-{above}",
        lambda tf, x: tf.matrix_band_part(x, below, above),
        lambda x: np.tril(np.triu(x, -below if below >= 0 else -9), above if above >= 0 else 9),
        numbers(*shape),
    )


SAMPLES = [
    diag_part((2, 2, 3)),
    diag_part((3, 2), -1),
    diag_part((2, 3), (1, 1)),
    diag_part((2, 3), (-1, 2), 9),
    diag_part((2, 3, 3), (-2, 1), align="LEFT_RIGHT"),
    diag_part((0, 2)),
    diag((2, 2), (2, 2, 2)),
    diag((0,), (0, 0)),
    diag((2,), (3, 3), 1),
    diag((2,), (3, 4), -1, 9, num_cols=4),
    diag((2, 2, 3), (2, 3, 3), (-1, 0), align="RIGHT_RIGHT"),
    diag((3, 2), (2, 4), (0, 2), num_rows=2, num_cols=4),
    set_diag((2, 2, 3), (2, 2)),
    set_diag((3, 3), (3, 3), (-1, 1), "LEFT_LEFT"),
    band_part((2, 2, 3), -1, 0),
    band_part((4, 3), 1, 1),
    band_part((0, 2), 0, -1),
    Sample(
        "fed-k",
        lambda tf, x, k: tf.linalg.set_diag(x, 2 * tf.linalg.diag_part(x, k=k), k=k),
        lambda x, k: replaced(x, 2 * packed(x, k), k),
        numbers(3, 3),
        [-1, 0],
        native=False,
    ),
    Sample(
        "fed-band",
        lambda tf, x, below: tf.linalg.band_part(x, below, -1),
        lambda x, below: np.triu(x, -below),
        numbers(3, 3),
        1,
    ),
    Sample(
        "fed-padding",
        lambda tf, x, padding: tf.linalg.diag(x, padding_value=padding),
        lambda x, padding: np.where(np.eye(2), x, padding),
        numbers(2),
        0.5,
    ),
    Sample("trace", lambda tf, x: tf.trace(x), np.linalg.trace, numbers(2, 2, 3)),
    Sample("trace-integers", lambda tf, x: tf.trace(x), lambda x: 5, [[1, 2], [3, 4]]),
    Sample(
        "diag",
        lambda tf, x: tf.diag(x),
        lambda x: np.diag(x.ravel()).reshape(2, 3, 2, 3),
        numbers(2, 3),
    ),
    Sample(
        "diag_part",
        lambda tf, x: tf.diag_part(x),
        lambda x: np.einsum("ijij->ij", x),
        numbers(2, 2, 2, 2),
    ),
    Sample("diag_part-empty", lambda tf, x: tf.diag_part(x), np.diagonal, numbers(0, 0)),
]
