"""`tf.linalg`: products, diagonals, linear systems and decompositions."""

from autodiff.api.namespaces import publish as _publish
from autodiff.ops.arrays.patterns import eye
from autodiff.ops.linalg.decompositions import cholesky, qr, svd
from autodiff.ops.linalg.decompositions import self_adjoint_eig as eigh
from autodiff.ops.linalg.decompositions import self_adjoint_eigvals as eigvalsh
from autodiff.ops.linalg.determinants import logdet, slogdet
from autodiff.ops.linalg.determinants import matrix_determinant as det
from autodiff.ops.linalg.diagonals import diag as tensor_diag
from autodiff.ops.linalg.diagonals import diag_part as tensor_diag_part
from autodiff.ops.linalg.diagonals import matrix_band_part as band_part
from autodiff.ops.linalg.diagonals import matrix_diag as diag
from autodiff.ops.linalg.diagonals import matrix_diag_part as diag_part
from autodiff.ops.linalg.diagonals import matrix_set_diag as set_diag
from autodiff.ops.linalg.diagonals import trace
from autodiff.ops.linalg.einsum import einsum
from autodiff.ops.linalg.matrices import adjoint, matrix_transpose
from autodiff.ops.linalg.matrices import matrix_transpose as transpose
from autodiff.ops.linalg.matrix_exponential import expm
from autodiff.ops.linalg.norms import global_norm, norm
from autodiff.ops.linalg.products import cross, matmul, matvec, tensordot
from autodiff.ops.linalg.solving import cholesky_solve
from autodiff.ops.linalg.solving import matrix_inverse as inv
from autodiff.ops.linalg.solving import matrix_solve as solve
from autodiff.ops.linalg.solving import matrix_solve_ls as lstsq
from autodiff.ops.linalg.solving import matrix_triangular_solve as triangular_solve
from autodiff.ops.nn.normalization import l2_normalize

__all__ = [
    "adjoint",
    "band_part",
    "cholesky",
    "cholesky_solve",
    "cross",
    "det",
    "diag",
    "diag_part",
    "eigh",
    "eigvalsh",
    "einsum",
    "expm",
    "eye",
    "global_norm",
    "inv",
    "l2_normalize",
    "logdet",
    "lstsq",
    "matmul",
    "matrix_transpose",
    "matvec",
    "norm",
    "qr",
    "set_diag",
    "slogdet",
    "solve",
    "svd",
    "tensor_diag",
    "tensor_diag_part",
    "tensordot",
    "trace",
    "transpose",
    "triangular_solve",
]

_publish(__name__)
