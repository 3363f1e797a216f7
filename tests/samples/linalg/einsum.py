import numpy as np

from tests.samples import Sample, numbers


def einsum(equation, *shapes):
    return Sample(
        f"einsum-{equation}",
        lambda tf, *xs: tf.einsum(equation, *xs),
        lambda *xs: np.einsum(equation, *xs),
        *(numbers(*shape, seed=k) for k, shape in enumerate(shapes)),
    )


SAMPLES = [
    einsum("ij,jk", (2, 3), (3, 2)),
    einsum("ijb,bkj->kbi", (1, 3, 2), (2, 2, 3)),
    einsum("i,j->ji", (2,), (3,)),
    einsum("ij,ij->", (2, 3), (2, 3)),
    einsum("iji->j", (2, 3, 2)),
    einsum("aB", (2, 3)),
    einsum(",i->i", (), (2,)),
    einsum("...ij,...j->...i", (2, 1, 2, 2), (3, 2)),
    einsum("i...j,jk->k...", (2, 2, 1, 2), (2, 3)),
    einsum("ij,jk,k->i", (2, 3), (3, 2), (2,)),
    einsum("ij,kj->ik", (2, 0), (3, 0)),
]
