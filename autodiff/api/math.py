"""`tf.math`: elementwise functions, reductions and segments."""

from autodiff.api.namespaces import small_namespace as _small_namespace
from autodiff.ops.arrays.counting import bincount as bincount
from autodiff.ops.arrays.counting import confusion_matrix as confusion_matrix
from autodiff.ops.arrays.counting import zero_fraction as zero_fraction
from autodiff.ops.arrays.indexing import scalar_mul as scalar_mul
from autodiff.ops.arrays.interpolation import *
from autodiff.ops.arrays.ranking import *
from autodiff.ops.arrays.reordering import invert_permutation as invert_permutation
from autodiff.ops.arrays.segments import *
from autodiff.ops.arrays.sorting import bucketize as bucketize
from autodiff.ops.base.complex_numbers import conj as conj
from autodiff.ops.base.complex_numbers import imag as imag
from autodiff.ops.base.complex_numbers import real as real
from autodiff.ops.base.elementwise import abs as abs
from autodiff.ops.base.elementwise import add as add
from autodiff.ops.base.elementwise import add_n as add_n
from autodiff.ops.base.elementwise import divide as divide
from autodiff.ops.base.elementwise import maximum as maximum
from autodiff.ops.base.elementwise import minimum as minimum
from autodiff.ops.base.elementwise import multiply as multiply
from autodiff.ops.base.elementwise import negative as negative
from autodiff.ops.base.elementwise import pow as pow
from autodiff.ops.base.elementwise import reciprocal as reciprocal
from autodiff.ops.base.elementwise import sign as sign
from autodiff.ops.base.elementwise import square as square
from autodiff.ops.base.elementwise import squared_difference as squared_difference
from autodiff.ops.base.elementwise import subtract as subtract
from autodiff.ops.base.elementwise import truediv as truediv
from autodiff.ops.base.logic import equal as equal
from autodiff.ops.base.logic import greater as greater
from autodiff.ops.base.logic import greater_equal as greater_equal
from autodiff.ops.base.logic import is_finite as is_finite
from autodiff.ops.base.logic import is_inf as is_inf
from autodiff.ops.base.logic import is_nan as is_nan
from autodiff.ops.base.logic import less as less
from autodiff.ops.base.logic import less_equal as less_equal
from autodiff.ops.base.logic import logical_and as logical_and
from autodiff.ops.base.logic import logical_not as logical_not
from autodiff.ops.base.logic import logical_or as logical_or
from autodiff.ops.base.logic import logical_xor as logical_xor
from autodiff.ops.base.logic import not_equal as not_equal
from autodiff.ops.linalg.norms import reduce_std as reduce_std
from autodiff.ops.linalg.norms import reduce_variance as reduce_variance
from autodiff.ops.math import bessel as _bessel
from autodiff.ops.math import exponential_integral as _exponential_integral
from autodiff.ops.math import gaussian as _gaussian
from autodiff.ops.math import guarded as _guarded
from autodiff.ops.math.bessel import *
from autodiff.ops.math.cumulative import *
from autodiff.ops.math.division import floordiv as floordiv
from autodiff.ops.math.division import floormod as floormod
from autodiff.ops.math.division import mod as mod
from autodiff.ops.math.extremes import argmax as argmax
from autodiff.ops.math.extremes import argmin as argmin
from autodiff.ops.math.gaussian import *
from autodiff.ops.math.guarded import multiply_no_nan as multiply_no_nan
from autodiff.ops.math.guarded import xlogy as xlogy
from autodiff.ops.math.incomplete import *
from autodiff.ops.math.polynomials import *
from autodiff.ops.math.reductions import *
from autodiff.ops.math.reductions import reduce_logsumexp as reduce_logsumexp
from autodiff.ops.math.rounding import *
from autodiff.ops.math.running_logsumexp import *
from autodiff.ops.math.special import *
from autodiff.ops.math.special import lbeta as lbeta
from autodiff.ops.math.transcendental import *
from autodiff.ops.math.zero_products import *
from autodiff.ops.math.zeta import *
from autodiff.ops.nn.activations import softplus as softplus
from autodiff.ops.nn.activations import softsign as softsign
from autodiff.ops.nn.normalization import l2_normalize as l2_normalize
from autodiff.ops.nn.softmax import *

divide_no_nan = _guarded.div_no_nan
special = _small_namespace(
    "autodiff.math.special",
    bessel_i0=_bessel.bessel_i0,
    bessel_i0e=_bessel.bessel_i0e,
    bessel_i1=_bessel.bessel_i1,
    bessel_i1e=_bessel.bessel_i1e,
    bessel_j0=_bessel.bessel_j0,
    bessel_j1=_bessel.bessel_j1,
    bessel_k0=_bessel.bessel_k0,
    bessel_k0e=_bessel.bessel_k0e,
    bessel_k1=_bessel.bessel_k1,
    bessel_k1e=_bessel.bessel_k1e,
    bessel_y0=_bessel.bessel_y0,
    bessel_y1=_bessel.bessel_y1,
    dawsn=_gaussian.dawsn,
    expint=_exponential_integral.expint,
)
