"""`tf.dtypes`: the element types, and conversions between them."""

from autodiff.base.dtypes import *
from autodiff.ops.base.complex_numbers import complex as complex
from autodiff.ops.base.elementwise import cast as cast
from autodiff.ops.strings.strings import as_string as as_string
