"""The sign of a real vector is LAPACK's choice, so each row multiplies it by its own first element.

That does not hide the phase of a complex one, which the references set as the docs say.
"""

import numpy as np

from tests.samples import Sample, complex_numbers, numbers


def unsigned(vectors):
    return vectors * vectors[..., :1, :]


def turns(vectors):
    """The factor that makes the first of the nearly largest elements of each column positive."""
    if vectors.dtype.kind != "c" or not vectors.size:
        return np.ones_like(vectors[..., :1, :])
    first = np.argmax(abs(vectors) >= 0.9 * abs(vectors).max(-2, keepdims=True), -2, keepdims=True)
    return np.exp(-1j * np.angle(np.take_along_axis(vectors, first, -2)))


def spread(*shape):
    """Matrices whose eigenvalues, and singular values, lie well apart."""
    return numbers(*shape, low=-0.5, high=0.5) + np.eye(*shape[-2:]) * (
        1.5 + 2 * np.arange(shape[-1])
    )


def eigh(*shape):
    def finish(values, vectors):
        return [values, unsigned(vectors)]

    def reference(x):
        values, vectors = np.linalg.eigh(x)
        return finish(values.astype(x.dtype), vectors * turns(vectors))

    return Sample(
        f"eigh-{shape}", lambda tf, x: finish(*tf.self_adjoint_eig(x)), reference, spread(*shape)
    )


def sorted_eig(x):
    values, vectors = (part + 0j for part in np.linalg.eig(x))
    order = np.lexsort([-values.imag, abs(values).round(12)])
    vectors = np.take_along_axis(vectors, order[..., None, :], -1)
    return [np.take_along_axis(values, order, -1), vectors * turns(vectors)]


def eig(name, x):
    return Sample(name, lambda tf, x: tf.linalg.eig(x), sorted_eig, x, tensorflow="lacks it")


def qr(shape, full=False, columns=None):
    def finish(q, r):
        return [unsigned(q[..., :columns]), r * r[..., -1:]]

    def reference(x):
        q, r = np.linalg.qr(x, "complete" if full else "reduced")
        q[..., shape[-1] :] *= turns(q[..., shape[-1] :])
        return finish(q, r)

    return Sample(
        f"qr-{shape}-{full}", lambda tf, x: finish(*tf.qr(x, full)), reference, spread(*shape)
    )


def svd(shape, full=False, columns=None):
    count = min(shape[-2:])

    def finish(s, u, v):
        # The last term depends on how the signs of u and v are paired.
        paired = u[..., :1, :count] * v[..., :count]
        return [s, unsigned(u[..., :columns]), unsigned(v[..., :columns]), paired]

    def reference(x):
        u, s, vh = np.linalg.svd(x, full)
        v = vh.conj().mT
        common = turns(u if shape[-2] < shape[-1] else v)
        return finish(s, *(w * np.concatenate([common, turns(w)[..., count:]], -1) for w in (u, v)))

    return Sample(
        f"svd-{shape}-{full}", lambda tf, x: finish(*tf.svd(x, full)), reference, spread(*shape)
    )


def singular_values(*shape):
    return Sample(
        f"singular_values-{shape}",
        lambda tf, x: tf.svd(x, compute_uv=False),
        np.linalg.svdvals,
        spread(*shape),
    )


SAMPLES = [
    eigh(2, 3, 3),
    eigh(0, 0),
    Sample(
        "eigvalsh",
        lambda tf, x: tf.linalg.eigvalsh(x),
        lambda x: np.linalg.eigvalsh(x).astype(x.dtype),
        spread(2, 3, 3),
    ),
    eig("eig", np.array([[1, -2, 0], [0.7, 1, 0], [0, 0, 4]]) + numbers(2, 3, 3) / 10),
    eig("eig-empty", numbers(0, 0)),
    Sample(
        "eigvals-complex",
        lambda tf, x: tf.linalg.eigvals(x),
        lambda x: sorted_eig(x)[0],
        spread(2, 2) + complex_numbers(2, 2) / 5,
        tensorflow="lacks it",
    ),
    qr((2, 4, 2)),
    qr((3, 4)),
    qr((3, 2), full=True),
    qr((4, 2), full=True, columns=2),
    qr((0, 2)),
    svd((3, 3)),
    svd((2, 3, 2)),
    svd((2, 3), full=True),
    svd((2, 4), full=True, columns=2),
    singular_values(2, 2, 3),
    singular_values(3, 0),
]
