from tests.samples import Sample, numbers

X = numbers(2, 1, 3)

SAMPLES = [
    Sample("identity", lambda tf, x: tf.identity(x), lambda x: x, X),
    Sample("stop_gradient", lambda tf, x: tf.stop_gradient(x), lambda x: x, X, order=0),
    Sample("ensure_shape", lambda tf, x: tf.ensure_shape(x, [2, None, 3]), lambda x: x, X),
]
