import numpy as np

from tests.samples import Sample
from tests.samples.linalg.matrices import well_conditioned


def cholesky(*shape):
    x = well_conditioned(*shape)
    return Sample(f"cholesky-{shape}", lambda tf, x: tf.cholesky(x), np.linalg.cholesky, x)


SAMPLES = [cholesky(2, 3, 3), cholesky(0, 0)]
