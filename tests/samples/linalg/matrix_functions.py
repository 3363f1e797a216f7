import numpy as np
from scipy import linalg

from tests.samples import Sample, numbers
from tests.samples.linalg.spectra import spread


def each(function, x):
    found = [function(x[k]) for k in np.ndindex(x.shape[:-2])]
    return np.reshape(found, x.shape[:-2] + found[0].shape)


def of_hermitian(function, x):
    values, vectors = np.linalg.eigh(x)
    return vectors * function(values)[..., None, :] @ vectors.conj().mT


def of_general(function, x):
    values, vectors = np.linalg.eig(x)
    return vectors * function(values)[..., None, :] @ np.linalg.inv(vectors)


def polar(*shape):
    return Sample(
        f"polar-{shape}",
        lambda tf, x: tf.linalg.polar(x),
        lambda x: [each(lambda a, k=k: linalg.polar(a)[k], x) for k in range(2)],
        spread(*shape),
        tensorflow="lacks it",
    )


def pinv(shape, rcond):
    return Sample(
        f"pinv-{shape}-{rcond}",
        lambda tf, x: tf.linalg.pinv(x, rcond),
        lambda x: np.linalg.pinv(x, rcond),
        spread(*shape),
    )


SAMPLES = [
    Sample(
        "matrix_function",
        lambda tf, x: tf.linalg.matrix_function(tf.sin, x),
        lambda x: of_hermitian(np.sin, x),
        np.stack([np.eye(2), spread(2, 2)]),
        tensorflow="lacks it",
    ),
    Sample(
        "matrix_function-captures",
        lambda tf, x, t: tf.linalg.matrix_function(lambda e: tf.exp(tf.real(t) * e), x),
        lambda x, t: of_hermitian(lambda e: np.exp(t.real * e), x),
        numbers(2, 2),
        np.array(0.4),
        tensorflow="lacks it",
    ),
    polar(2, 3, 2),
    polar(2, 3),
    pinv((2, 2, 3), None),
    pinv((3, 3), 0.45),
    Sample(
        "sqrtm",
        lambda tf, x: tf.linalg.sqrtm(x),
        lambda x: of_general(np.sqrt, x),
        spread(2, 2, 2),
        native=False,
    ),
    Sample(
        "logm",
        lambda tf, x: tf.linalg.logm(x),
        lambda x: of_general(np.log, x),
        spread(2, 2),
        native=False,
        tensorflow="takes only complex numbers",
    ),
]
