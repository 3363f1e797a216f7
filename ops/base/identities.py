"""Ops that give their input as it is: under a new name, as a constant, or checked in shape."""

from __future__ import annotations

from typing import Any

from autodiff.base import nest, specs
from autodiff.base.shapes import as_shape
from autodiff.base.specs import Array, Shape
from autodiff.graph.bundles import Bundle
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.grids import Lazy
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor

__all__ = ["ensure_shape", "stop_gradient"]


def _passing(name: str, **traits: Any) -> Primitive:
    return Primitive(
        name,
        lambda x: x,
        numpy="{0}",
        native=lambda writer, result, x: x,
        sympy=lambda sympy, x: x,
        shortcut=lambda result, x: 0,
        any_size=True,
        elementwise=True,
        **traits,
    )


IDENTITY = _passing("Identity", takes_overrides=False)
STOP_GRADIENT = _passing("StopGradient")


def _passed(primitive: Primitive, value: Any, name: str | None) -> Tensor:
    if not isinstance(value, Bundle):
        return primitive(as_tensor(value), name=name)
    parts = [primitive(x, name=name) for x in nest.components(value)]
    return nest.with_components(value, parts)  # type: ignore[return-value]


@public
def identity(input: Any, name: str | None = None) -> Tensor:
    """The same value from a new op: what the library ends its functions in, to name a result."""
    return _passed(IDENTITY, input, name)


@public
def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    """Return the same value, which `gradients` treats as a constant.

    >>> x = tf.constant(3.0)
    >>> print(tf.gradients(x * tf.stop_gradient(x), x)[0].eval())
    3.0
    """
    return _passed(STOP_GRADIENT, input, name)


def checked_shape(x: Array, *, shape: Any) -> Array:
    if x.ndim != len(shape) or any(n not in (None, m) for m, n in zip(x.shape, shape, strict=True)):
        raise ValueError(f"the shape is {x.shape}, where {shape} was promised")
    return x


ENSURE_SHAPE = Primitive(
    "EnsureShape",
    lambda x, *, shape: x._replace(shape=specs.merge_shapes(x.shape, shape)),
    numpy=checked_shape,
    batching=lambda batch, x, *, shape: batch.again(batch.block(x), shape=(None, *shape)),
    shortcut=lambda result, x, *, shape: 0 if result.shape == x.shape else None,
    can_fail=True,
    symbolic_inputs=(0,),
    any_size=True,
    native=lambda writer, result, x, **_: Lazy(result, x.__getitem__, x),
)


@public
def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """Return `x` with more of its static shape known. A run checks that shape.

    >>> tf.ensure_shape(tf.placeholder(tf.float32), [None, 2]).shape.as_list()
    [None, 2]
    """
    sizes = as_shape(shape)
    if sizes is None:
        return identity(x, name)
    return ENSURE_SHAPE(as_tensor(x), shape=sizes, name=name)


def with_shape(x: Tensor, sizes: Shape) -> Tensor:
    """`x` itself if it is known to have this shape, else `ensure_shape` of it."""
    if x.spec.depth or specs.join_shapes(x.spec.shape, sizes) == sizes:
        return x
    return ENSURE_SHAPE(x, shape=sizes)
