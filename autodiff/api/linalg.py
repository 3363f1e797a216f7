"""`tf.linalg`: products, diagonals, linear systems and decompositions."""

from autodiff.ops.arrays.patterns import eye as eye
from autodiff.ops.linalg import decompositions as _decompositions
from autodiff.ops.linalg import diagonals as _diagonals
from autodiff.ops.linalg import matrices as _matrices
from autodiff.ops.linalg import principal as _principal
from autodiff.ops.linalg import solving as _solving
from autodiff.ops.linalg import spectra as _spectra
from autodiff.ops.linalg.attempts import try_cholesky as try_cholesky
from autodiff.ops.linalg.attempts import try_solve as try_solve
from autodiff.ops.linalg.decompositions import cholesky as cholesky
from autodiff.ops.linalg.decompositions import logdet as logdet
from autodiff.ops.linalg.decompositions import slogdet as slogdet
from autodiff.ops.linalg.diagonals import trace as trace
from autodiff.ops.linalg.eigensystems import eig as eig
from autodiff.ops.linalg.eigensystems import eigvals as eigvals
from autodiff.ops.linalg.einsum import einsum as einsum
from autodiff.ops.linalg.exponential import expm as expm
from autodiff.ops.linalg.lu import lu as lu
from autodiff.ops.linalg.lu import lu_matrix_inverse as lu_matrix_inverse
from autodiff.ops.linalg.lu import lu_reconstruct as lu_reconstruct
from autodiff.ops.linalg.lu import lu_solve as lu_solve
from autodiff.ops.linalg.matrices import adjoint as adjoint
from autodiff.ops.linalg.matrices import matrix_transpose as matrix_transpose
from autodiff.ops.linalg.norms import global_norm as global_norm
from autodiff.ops.linalg.norms import norm as norm
from autodiff.ops.linalg.orthogonal import qr as qr
from autodiff.ops.linalg.principal import logm as logm
from autodiff.ops.linalg.products import *
from autodiff.ops.linalg.products import matvec as matvec
from autodiff.ops.linalg.singular_functions import pinv as pinv
from autodiff.ops.linalg.singular_functions import polar as polar
from autodiff.ops.linalg.solving import cholesky_solve as cholesky_solve
from autodiff.ops.linalg.spectra import svd as svd
from autodiff.ops.linalg.tridiagonal import tridiagonal_solve as tridiagonal_solve
from autodiff.ops.nn.normalization import l2_normalize as l2_normalize
from autodiff.transforms.matrix_functions import matrix_function as matrix_function

band_part = _diagonals.matrix_band_part
det = _decompositions.matrix_determinant
diag = _diagonals.matrix_diag
diag_part = _diagonals.matrix_diag_part
eigh = _spectra.self_adjoint_eig
eigvalsh = _spectra.self_adjoint_eigvals
inv = _solving.matrix_inverse
lstsq = _solving.matrix_solve_ls
set_diag = _diagonals.matrix_set_diag
solve = _solving.matrix_solve
sqrtm = _principal.matrix_square_root
tensor_diag = _diagonals.diag
tensor_diag_part = _diagonals.diag_part
transpose = _matrices.matrix_transpose
triangular_solve = _solving.matrix_triangular_solve
