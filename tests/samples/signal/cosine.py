from scipy import fft

from tests.samples import Sample, numbers


def row(name, kind, n, norm):
    """TensorFlow's inverse leaves out the division by the length, as SciPy's "forward" does."""
    theirs = norm or ("forward" if name == "idct" else "backward")
    return Sample(
        f"{name}-{kind}-{n}-{norm}",
        lambda tf, x: getattr(tf.signal, name)(x, kind, n, norm=norm),
        lambda x: getattr(fft, name)(x, kind, n, norm=theirs),
        numbers(2, 3),
        native=False,
        tensorflow="It does not normalise type 1." if kind == 1 and norm else "",
    )


SAMPLES = [
    *(row("dct", kind, None, norm) for kind in (1, 2, 3, 4) for norm in (None, "ortho")),
    row("idct", 2, 5, None),
    row("idct", 3, 2, "ortho"),
]
