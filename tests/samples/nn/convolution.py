import numpy as np

from tests.samples import Sample, numbers
from tests.sliding import convolve, convolve_transposed

ONLY_ON_A_GPU = "Its CPU kernel lacks this case."


def conv2d(label, x, filters, strides, padding, dilations=(1, 1), **options):
    full = padding if isinstance(padding, str) else [[0, 0], *padding, [0, 0]]
    return Sample(
        f"conv2d-{label}",
        lambda tf, x, w: tf.nn.conv2d(x, w, [1, *strides, 1], full, dilations=list(dilations)),
        lambda x, w: convolve(x, w, strides, padding, dilations),
        x,
        filters,
        **options,
    )


def depthwise(x, w):
    return convolve(x, w.reshape(*w.shape[:2], 1, -1), (2, 2), "SAME")


SAMPLES = [
    conv2d("SAME-strided", numbers(2, 3, 3, 2), numbers(2, 3, 2, 2), (2, 1), "SAME"),
    conv2d(
        "explicit-dilated",
        numbers(1, 3, 3, 1),
        numbers(2, 2, 1, 2),
        (1, 1),
        [[2, 0], [0, 1]],
        (2, 1),
    ),
    conv2d("VALID-grouped", numbers(1, 2, 3, 4), numbers(2, 1, 2, 4), (1, 2), "VALID"),
    conv2d("no-images", numbers(0, 2, 2, 1), numbers(2, 2, 1, 2), (1, 1), "SAME"),
    conv2d("integers", np.int32(9 * numbers(1, 3, 2, 2)), [[[[1], [-2]]]] * 2, (1, 1), "SAME"),
    Sample(
        "conv1d-NCW",
        lambda tf, x, w: tf.nn.conv1d(
            input=x, filters=w, stride=2, padding="SAME", data_format="NCW"
        ),
        lambda x, w: convolve(x.mT[:, None], w[None], (1, 2), "SAME")[:, 0].mT,
        numbers(1, 2, 5),
        numbers(2, 2, 1),
        tensorflow=ONLY_ON_A_GPU,
    ),
    Sample(
        "conv2d_transpose",
        lambda tf, y, w: tf.nn.conv2d_transpose(y, w, [tf.shape(y)[0], 3, 4, 1], [1, 2, 2, 1]),
        lambda y, w: convolve_transposed(y, w, (1, 3, 4, 1), (2, 2)),
        numbers(1, 2, 2, 2),
        numbers(3, 2, 1, 2),
    ),
    Sample(
        "depthwise_conv2d",
        lambda tf, x, w: tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
        depthwise,
        numbers(1, 3, 2, 2),
        numbers(2, 2, 2, 2),
    ),
]
