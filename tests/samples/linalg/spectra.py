"""The sign of a vector is LAPACK's choice, so each row multiplies it by its own first element."""

import numpy as np

from tests.samples import Sample, numbers


def unsigned(vectors):
    return vectors * vectors[..., :1, :]


def spread(*shape):
    """Matrices whose eigenvalues, and singular values, lie well apart."""
    return numbers(*shape, low=-0.5, high=0.5) + np.eye(*shape[-2:]) * (
        1.5 + 2 * np.arange(shape[-1])
    )


def eigh(*shape):
    def finish(values, vectors):
        return [values, unsigned(vectors)]

    return Sample(
        f"eigh-{shape}",
        lambda tf, x: finish(*tf.self_adjoint_eig(x)),
        lambda x: finish(*np.linalg.eigh(x)),
        spread(*shape),
    )


def qr(shape, full=False, columns=None):
    def finish(q, r):
        return [unsigned(q[..., :columns]), r * r[..., -1:]]

    return Sample(
        f"qr-{shape}-{full}",
        lambda tf, x: finish(*tf.qr(x, full)),
        lambda x: finish(*np.linalg.qr(x, "complete" if full else "reduced")),
        spread(*shape),
    )


def svd(shape, full=False, columns=None):
    def finish(s, u, v):
        # The last term depends on how the signs of u and v are paired.
        paired = u[..., :1, : min(shape[-2:])] * v[..., : min(shape[-2:])]
        return [s, unsigned(u[..., :columns]), unsigned(v[..., :columns]), paired]

    def reference(x):
        u, s, vt = np.linalg.svd(x, full)
        return finish(s, u, vt.mT)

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
    Sample("eigvalsh", lambda tf, x: tf.linalg.eigvalsh(x), np.linalg.eigvalsh, spread(2, 3, 3)),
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
