"""`tf.dtypes`: the element types, and conversions between them."""

from autodiff.api.namespaces import publish as _publish
from autodiff.base.dtypes import (
    DType,
    as_dtype,
    bool,
    double,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    string,
    uint8,
)
from autodiff.ops.base.elementwise import cast
from autodiff.ops.strings.strings import as_string

__all__ = [
    "DType",
    "as_dtype",
    "as_string",
    "bool",
    "cast",
    "double",
    "float16",
    "float32",
    "float64",
    "half",
    "int8",
    "int16",
    "int32",
    "int64",
    "string",
    "uint8",
]

_publish(__name__)
