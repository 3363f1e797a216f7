"""Ops that run for what they do, and ops that order others."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, nest, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import control_dependencies
from autodiff.graph.tensor import Operation, Tensor
from autodiff.loops.grids import Grid
from autodiff.loops.writer import Writer
from autodiff.ops.base.calling import public

__all__ = ["group", "no_op"]

NO_OP = Primitive("NoOp", list, numpy="None", effect=Effect.CHECK)


def no_op(name: str | None = None) -> Operation:
    """Return an op that does nothing but take the current control dependencies.

    >>> tf.no_op().run()
    """
    return NO_OP.build(name=name)


@public
def group(*inputs: Any, name: str | None = None) -> Operation:
    """Return an op that runs all of its inputs.

    >>> a, b = tf.Variable(1), tf.Variable(2)
    >>> tf.group(a.initializer, b.initializer).run()
    >>> print((a + b).eval())
    3
    """
    with control_dependencies(nest.flatten(inputs)):
        return no_op(name or "group_deps")


def _infer_require(condition: Spec, x: Spec, *, message: str) -> Spec:
    specs.same_dtype(condition, among=(dtypes.bool,))
    return x if holds(condition) else x.without_entries()


def holds(condition: Spec) -> bool:
    """Whether a condition is known to be true throughout."""
    return condition.integers is not None and all(condition.integers)


def required(condition: Array, x: Array, *, message: str) -> Array:
    if not condition.all():
        raise ValueError(message)
    return x


def write_requirement(writer: Writer, condition: Grid, message: str, **how: Any) -> None:
    with writer.loops(condition.shape) as place:
        writer.require(condition[place], message, **how)


def _native_require(
    writer: Writer, result: Spec, condition: Grid, x: Grid, *, message: str
) -> Grid:
    write_requirement(writer, condition, message)
    return x


REQUIRE = Primitive(
    "Require",
    _infer_require,
    numpy=required,
    batching=lambda batch, condition, x, **_: batch.again(
        batch.aligned(condition, 0), batch.block(x)
    ),
    native=_native_require,
    shortcut=lambda result, condition, x, **_: 1 if holds(condition) else None,
    can_fail=True,
    sympy=lambda sympy, condition, x, *, message: required(
        np.asarray(condition != sympy.false), x, message=message
    ),
    symbolic_inputs=(0, 1),
    any_size=True,
)


def require(condition: Tensor, x: Tensor, message: str) -> Tensor:
    """`x`, in a run where the condition holds throughout. Any other run raises."""
    return REQUIRE(condition, x, message=message)
