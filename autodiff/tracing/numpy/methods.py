"""The methods and the attributes of arrays and of NumPy's scalars."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy import arithmetic, creation, indexing, ordering, reshaping
from autodiff.tracing.numpy.operands import array, is_nested, tensor, unsupported
from autodiff.tracing.trace import current
from autodiff.tracing.values import Attribute, Method, Scalar, TracedArray

_AS_FUNCTIONS = """all any argmax argmin argpartition argsort choose cumprod cumsum dot max mean min
nonzero prod put repeat round searchsorted std sum take trace var"""
_AS_VIEWING_FUNCTIONS = "diagonal ravel squeeze swapaxes"
_PYTHON_DTYPES = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


def _method(*names: str, always: bool = False) -> Callable[[Any], Any]:
    return implements(*map(Method, names), always=always)


def _through(function: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: current().apply(function, *args, **kwargs)


for _name in _AS_FUNCTIONS.split():
    _method(_name)(_through(getattr(np, _name)))
for _name in _AS_VIEWING_FUNCTIONS.split():
    _method(_name, always=True)(_through(getattr(np, _name)))


def _packed(given: tuple[Any, ...]) -> Any:
    """Sizes or axes come as one argument, or as several."""
    return (
        given[0]
        if len(given) == 1 and (is_nested(given[0]) or given[0] is None or np.ndim(given[0]) > 0)
        else given
    )


def as_python(x: Any) -> Any:
    return Scalar(tensor(x, np.dtype(_PYTHON_DTYPES[x.dtype.kind])), True)


@_method("item")
def _item(x: Any, *index: Any) -> Any:
    unsupported(index=not index and array(x).size != 1)
    key = _packed(index)
    return as_python(reshaping.flat(array(x))[key[0] if key else 0] if len(key) < 2 else x[key])


@_method("tolist")
def _tolist(x: Any) -> Any:
    return current().made([_tolist(row) for row in x]) if array(x).ndim else as_python(x)


@_method("view", always=True)
def _view(x: Any, kind: Any = None) -> Any:
    unsupported(dtype=kind is not None and kind is not np.ndarray and kind != x.dtype)
    return x[...]


@_method("conj", "conjugate", always=True)
def _conjugate(x: Any) -> Any:
    if x.dtype.kind != "c":
        return x
    return as_python(np.conj(x)) if isinstance(x, Scalar) and x.is_python else np.conj(x)


def _in_place(function: Any) -> Callable[..., None]:
    return lambda x, *args, **kwargs: indexing.set_item(x, ..., function(x, *args, **kwargs))


_method("reshape", always=True)(
    lambda x, *sizes, **options: reshaping.reshape(x, _packed(sizes), **options)
)
_method("transpose", always=True)(
    lambda x, *axes: reshaping.transpose(x, _packed(axes) if axes else None)
)
_method("astype", always=True)(creation.astype)
_method("copy")(
    lambda x, order="C": creation.copied(x, None, order) if isinstance(x, TracedArray) else x
)
_method("flatten")(lambda x, order="C": creation.copied(reshaping.ravel(x, order)))
_method("fill")(lambda x, value: indexing.set_item(x, ..., array(value).reshape(())))
_method("clip")(lambda x, min=None, max=None, out=None: arithmetic.clip(x, min, max, out))
_method("compress")(
    lambda x, condition, *args, **kwargs: indexing.compress(condition, x, *args, **kwargs)
)
_method("sort")(_in_place(ordering.sort))
_method("partition")(_in_place(ordering.partition))
_method("is_integer")(lambda x: as_python(np.isfinite(x) & (np.floor(x) == x)))
_method("to_device", always=True)(lambda x, device: x)


def _of_layout(name: str) -> Callable[[Any], Any]:
    def rule(x: Any) -> Any:
        if (blank := array(x).skeleton()) is None:
            current().refuse(f"The {name} of this array are not known while it is traced.")
        return getattr(blank, name)

    return rule


_ATTRIBUTES: dict[str, Callable[[Any], Any]] = {
    "T": lambda x: reshaping.transpose(x) if isinstance(x, TracedArray) else x,
    "mT": lambda x: reshaping.swapaxes(x, -1, -2),
    "real": lambda x: arithmetic.part_of(x, False),
    "imag": lambda x: arithmetic.part_of(x, True),
    "flat": lambda x: reshaping.flat(array(x)),
    "shape": lambda x: array(x).shape,
    "ndim": lambda x: array(x).ndim,
    "size": lambda x: array(x).size,
    "dtype": lambda x: x.dtype,
    "itemsize": lambda x: x.dtype.itemsize,
    "nbytes": lambda x: x.dtype.itemsize * array(x).size,
    "device": lambda x: "cpu",
    "flags": _of_layout("flags"),
    "strides": _of_layout("strides"),
}
for _name, _rule in _ATTRIBUTES.items():
    implements(Attribute(_name), always=True)(_rule)
