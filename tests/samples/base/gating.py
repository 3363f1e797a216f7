from tests.samples import Sample, numbers

SAMPLES = [
    Sample(
        "tuple", lambda tf, x, k: tf.tuple([x * x, k]), lambda x, k: [x * x, k], numbers(2), [1, 2]
    ),
]
