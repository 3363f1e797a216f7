"""A node of the graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from autodiff.base.dtypes import DType
from autodiff.base.origins import Line, Origin
from autodiff.base.specs import Spec
from autodiff.graph.tensor import HOOKS, Tensor

if TYPE_CHECKING:
    from autodiff.graph.bodies import Body
    from autodiff.graph.definitions import Definition
    from autodiff.graph.graph import Graph


class Operation:
    """One use of an op definition, with its inputs, attributes and outputs.

    >>> op = tf.add(1, 2, name="three").op
    >>> op.name, op.type, len(op.inputs)
    ('three', 'AddV2', 2)
    """

    device = ""
    control_inputs: list[Operation]
    _number: int
    """Its place in the order of building, which is also an order in which the ops can run."""
    line: Line
    _forward_op: Operation | None = None
    """For an op that a gradient rule built, the op that was being differentiated."""
    _measured: Tensor | None = None
    """For a constant that stands for a static shape, size or rank, the tensor that has it."""
    _gradient_name: str | None = None
    """The rule that `gradient_override_map` chose in place of the type's own."""

    _gradient_function: Callable[..., Any] | None = None
    """A rule for this one op, which may use other tensors of its body."""
    _function_ops = range(0)
    """The numbers of the ops that `_gradient_function` answers for."""

    def __init__(
        self,
        body: Body,
        definition: Definition,
        name: str,
        inputs: tuple[Tensor, ...],
        attributes: dict[str, Any],
    ) -> None:
        self.graph: Graph = body.graph
        self.body = body
        self.definition = definition
        self.name = name
        self.inputs = inputs
        self.attributes = attributes
        self.outputs: list[Tensor] = []

    @property
    def type(self) -> str:
        return self.definition.name

    @property
    def _origin(self) -> Origin:
        forward = self._forward_op
        while forward is not None and forward._forward_op is not None:
            forward = forward._forward_op
        return Origin(self.name, self.type, self.line, forward.name if forward else None)

    def _add_output(self, spec: Spec) -> Tensor:
        tensor = Tensor(self, len(self.outputs), spec)
        self.outputs.append(tensor)
        return tensor

    def values(self) -> tuple[Tensor, ...]:
        return tuple(self.outputs)

    def get_attr(self, name: str) -> Any:
        """Return an attribute as TensorFlow does: text as bytes, and a tuple as a list."""
        if name not in self.attributes and (dtype := self._dtype_attribute(name)):
            return dtype
        if name not in self.attributes:
            raise ValueError(
                f"Op '{self.name}' has no attribute '{name}'. It has {sorted(self.attributes)}."
            )
        value = self.attributes[name]
        if isinstance(value, str):
            return value.encode()
        return list(value) if isinstance(value, tuple) else value

    def _dtype_attribute(self, name: str) -> DType | None:
        """TensorFlow lists an op's dtypes among its attributes. T is that of the data."""
        given, made = ([x.dtype for x in group] for group in (self.inputs, self.outputs))
        if name == "dtype" or (name == "T" and (not given or (made and made[0] in given))):
            return made[0] if made else None
        return given[0] if name in ("T", "SrcT") and given else None

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        """Run this op in `session`, or else in the default session."""
        HOOKS["evaluate"](self, feed_dict, session)

    def __copy__(self) -> Operation:
        return self

    def _repr_html_(self) -> str:
        return str(HOOKS["html"](self))

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"
