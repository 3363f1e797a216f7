"""The ops that read and write variables.

A variable's handle is a tensor that stands for the variable itself. Reads and writes take it as
their first input, bodies capture it, and a gradient with respect to it sums over the reads.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.specs import Spec
from autodiff.graph.building import at_top
from autodiff.graph.composites import Composite
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import Effect
from autodiff.graph.scopes import control_dependencies
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public, published, snake_case
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import ADD, SUB

__all__ = ["assign", "assign_add", "assign_sub", "is_variable_initialized"]

VARIABLE = Definition("VariableV2", lambda *, dtype, shape: Spec(dtype, shape), holds_state=True)
READ = Definition("ReadVariableOp", lambda handle: handle, effect=Effect.READ)
IS_INITIALIZED = Definition(
    "IsVariableInitialized", lambda handle: Spec(dtypes.bool, ()), effect=Effect.READ
)


class Write(Composite):
    """Sets a variable to `expand(current value, *operands)`, and gives that new value."""

    def __init__(
        self,
        name: str,
        expand: Callable[..., Tensor],
        infer: Callable[..., Spec],
        *,
        reads: bool = True,
    ) -> None:
        super().__init__(name, expand, infer=infer, effect=Effect.WRITE)
        self.reads = reads


def _infer_assign(variable: Spec, value: Spec) -> Spec:
    return Spec(specs.same_dtype(variable, value), specs.merge_shapes(variable.shape, value.shape))


def _infer_step(variable: Spec, step: Spec) -> Spec:
    specs.same_dtype(variable, among=dtypes.NUMBERS)
    return _infer_assign(variable, step)


ASSIGN = Write("Assign", lambda current, value: value, _infer_assign, reads=False)
ASSIGN_ADD = Write("AssignAdd", ADD, _infer_step)
ASSIGN_SUB = Write("AssignSub", SUB, _infer_step)


def resource(make: Callable[[Any], Any], name: str) -> Tensor:
    """The handle of a hidden variable whose one element is a Python object.

    It needs no initializer: each session calls `make` with its state when it first uses it.
    """
    graph = get_default_graph()
    with at_top(graph), graph.control_dependencies(None):
        handle = VARIABLE(dtype=dtypes.string, shape=(), name=name)
    handle.op.attributes["make"] = make
    return handle


def handle_of(ref: Any) -> Tensor:
    """The handle of a variable, also from the result of a write to it."""
    handle = getattr(ref, "handle", ref)
    while isinstance(handle, Tensor) and (
        isinstance(handle.op.definition, Write) or handle.op.type == "Capture"
    ):
        handle = handle.op.inputs[0]
    if not isinstance(handle, Tensor) or handle.op.definition is not VARIABLE:
        raise TypeError(f"{ref!r} is not a variable.")
    return handle


def read(handle: Tensor) -> Tensor:
    return READ(handle, name=f"{handle.op.name}/read/")


def write(
    definition: Write, ref: Any, *operands: Tensor, name: str | None, **attributes: Any
) -> Tensor:
    """Build a write to `ref`, which follows `ref` itself if that is a write."""
    handle = handle_of(ref)
    is_chained = isinstance(ref, Tensor) and ref is not handle
    with handle.graph.control_dependencies([ref] if is_chained else []):
        result = definition(handle, *operands, name=name, **attributes)
    for body in result.op.body.outward():
        body.holds_write = True
    return result


def _own_write(ref: Any, method: str) -> Callable[..., Tensor] | None:
    """A slice of a variable and a partitioned variable have no handle, and write themselves."""
    return None if hasattr(ref, "handle") else getattr(ref, method, None)


@public
def assign(
    ref: Any,
    value: Any,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the new value of a variable, which is set when the result is computed.

    >>> v = tf.Variable(1)
    >>> print(tf.assign(v, 5).eval(), v.eval())
    5 5
    """
    if own := _own_write(ref, "assign"):
        return own(value, name=name)
    handle = handle_of(ref)
    value = as_tensor(value, handle.dtype)
    if validate_shape is False and not specs.compatible(handle.spec.shape, value.spec.shape):
        raise ValueError(
            f"'{handle.op.name}' was built with the shape {handle.shape}, which other ops rely on. "
            "To change its shape, create it with validate_shape=False."
        )
    return write(ASSIGN, ref, value, name=name)


def _stepping(definition: Write, how: str, output: str) -> Callable[..., Tensor]:
    method = snake_case(definition.name)

    def function(
        ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None
    ) -> Tensor:
        if own := _own_write(ref, method):
            return own(value, name=name)
        return write(definition, ref, as_tensor(value, handle_of(ref).dtype), name=name)

    doc = (
        f"Return the new value of a variable, {how} when the result is computed.\n\n"
        ">>> v = tf.Variable(1)\n>>> v.initializer.run()\n"
        f">>> print(tf.{method}(v, 2).eval())\n{output}\n"
    )
    return published(function, method, doc)


assign_add = _stepping(ASSIGN_ADD, "to which `value` is added", "3")
assign_sub = _stepping(ASSIGN_SUB, "from which `value` is taken", "-1")


@public
def is_variable_initialized(variable: Any) -> Tensor:
    """Return whether the variable has a value.

    >>> print(tf.is_variable_initialized(tf.Variable(1)).eval())
    False
    """
    return IS_INITIALIZED(handle_of(variable))


TAKE_TURN = Write("TakeTurn", lambda current: current, lambda variable: variable)
"""Changes nothing, but waits as a write does for the writes that were built before it."""


def in_turn(variable: Any) -> AbstractContextManager[None]:
    """A block whose reads follow each earlier write that the run has, without forcing any.

    Reads otherwise come before all writes, so of two steps in one run, the second would compute
    from the old state and write over what the first did.
    """
    return control_dependencies([write(TAKE_TURN, variable, name=None)])
