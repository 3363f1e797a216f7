import numpy as np

from tests.samples import Sample, complex_numbers, numbers


def is_short(*lengths):
    return all(n >= 4 and n.bit_count() == 1 for n in lengths)


def whole(name, count, *shape):
    return Sample(
        f"{name}-{shape}",
        lambda tf, z: getattr(tf.signal, name)(z),
        lambda z: (np.fft.ifftn if name[0] == "i" else np.fft.fftn)(z, axes=range(-count, 0)),
        complex_numbers(*shape),
        native=is_short(*shape[-count:]),
        order=2 if np.prod(shape) < 20 else 1,
    )


def real(name, count, shape, lengths=None):
    is_inverse, axes = name[0] == "i", range(-count, 0)
    own = [*shape[-count:-1], 2 * shape[-1] - 2 if is_inverse else shape[-1]]
    return Sample(
        f"{name}-{shape}-{lengths}",
        lambda tf, x: getattr(tf.signal, name)(x, lengths),
        lambda x: (np.fft.irfftn if is_inverse else np.fft.rfftn)(x, lengths or own, axes),
        (complex_numbers if is_inverse else numbers)(*shape),
        native=is_short(*(lengths or own)),
        order=2 if np.prod(shape) < 20 else 1,
    )


def shift(name, axes):
    return Sample(
        f"{name}-{axes}",
        lambda tf, x: getattr(tf.signal, name)(x, axes),
        lambda x: getattr(np.fft, name)(x, axes),
        numbers(3, 4),
    )


SAMPLES = [
    whole("fft", 1, 2, 4),
    whole("fft", 1, 5),
    whole("ifft", 1, 8),
    whole("fft2d", 2, 4, 4),
    whole("ifft2d", 2, 3, 2),
    whole("fft3d", 3, 2, 3, 1),
    whole("ifft3d", 3, 1, 2, 2, 3),
    real("rfft", 1, (2, 4)),
    real("rfft", 1, (5,)),
    real("rfft", 1, (3,), [8]),
    real("rfft", 1, (7,), [6]),
    real("rfft2d", 2, (3, 5), [4, 4]),
    real("rfft3d", 3, (2, 2, 3)),
    real("irfft", 1, (2, 3)),
    real("irfft", 1, (3,), [5]),
    real("irfft", 1, (2,), [8]),
    real("irfft", 1, (5,), [3]),
    real("irfft2d", 2, (4, 3)),
    real("irfft3d", 3, (2, 2, 2), [1, 3, 3]),
    Sample(
        "rfft-fed-length",
        lambda tf, x, n: tf.signal.irfft(tf.signal.rfft(x, n) ** 2, n),
        lambda x, n: np.fft.irfft(np.fft.rfft(x, n[0]) ** 2, n[0]),
        numbers(4),
        [7],
        native=False,
    ),
    shift("fftshift", None),
    shift("fftshift", -2),
    shift("ifftshift", [0]),
]
