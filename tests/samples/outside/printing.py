import numpy as np

from tests.samples import Sample, numbers


def formatted(name, template, text, *arrays, **options):
    return Sample(
        f"format-{name}",
        lambda tf, *xs: tf.strings.format(template, xs, **options),
        lambda *xs: text,
        *arrays,
        native=False,
    )


SAMPLES = [
    Sample(
        "Print",
        lambda tf, x: tf.Print(x * x, [x]),
        np.square,
        numbers(2, 3),
        native=False,
    ),
    formatted("scalars", "{} and {}", "3 and 0.25", 3, 0.25),
    formatted(
        "floats", "{}", "[[1e+10 1e-07 1234567 0.1]]", np.float32([[1e10, 1e-7, 1234567, 0.1]])
    ),
    formatted("text", "<%> {}", '<["a\\n" "é"]> {}', ["a\n", "é"], placeholder="%"),
    formatted("all", "{}", "[0 1 2 3 4 5 6]", np.arange(7), summarize=-1),
    formatted(
        "ends",
        "{}",
        "[[[0 ... 2]\n  [3 ... 5]]\n\n ...\n\n [[12 ... 14]\n  [15 ... 17]]]",
        np.arange(18).reshape(3, 2, 3),
        summarize=1,
    ),
]
