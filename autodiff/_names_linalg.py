"""Top-level names."""

from autodiff import linalg as linalg
from autodiff.ops.decompositions import *
from autodiff.ops.determinants import *
from autodiff.ops.diagonals import *
from autodiff.ops.einsum import *
from autodiff.ops.matrices import *
from autodiff.ops.solving import *
