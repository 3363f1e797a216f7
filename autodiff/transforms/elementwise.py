"""A user's elementwise function as a value, which can be built again on tensors of any shape.

Before: ops in the user's graph, from a vector to a vector.
After: a list of steps, and the tensors that those use and that do not come from the vector.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autodiff.gradients.registry import has_users_rule
from autodiff.graph import analysis
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import Effect, OpType
from autodiff.graph.tensor import Operation, Tensor, number_of, origin_of
from autodiff.ops.base.complex_numbers import PAIR, imag, real
from autodiff.ops.base.conversion import CONST
from autodiff.ops.base.elementwise import ADD, ADD_N
from autodiff.ops.base.identities import IDENTITY
from autodiff.ops.base.logic import SELECT, SELECT_V2
from autodiff.ops.base.sources import FILL


def _sum(*terms: Tensor) -> Tensor:
    return functools.reduce(ADD, terms)


_BROADCASTING: dict[OpType, Callable[..., Tensor]] = {
    SELECT: SELECT_V2,
    ADD_N: _sum,
}
"""For ops that would be elementwise if they did not want inputs of one shape."""


class Step(NamedTuple):
    build: Callable[..., Tensor]
    inputs: tuple[int, ...]
    """Places among the arguments and the results of the steps."""
    attributes: dict[str, Any]


@dataclass(eq=False)
class Elementwise:
    """Calling it builds its steps, on a tensor for each argument."""

    arguments: list[int] = field(default_factory=list)
    steps: dict[int, Step] = field(default_factory=dict)
    result: int = 0

    def __call__(self, *arguments: Tensor) -> Tensor:
        found = dict(zip(self.arguments, arguments, strict=True))
        for place, (build, inputs, attributes) in self.steps.items():
            found[place] = build(*(found[k] for k in inputs), **attributes)
        return found[self.result]

    def with_argument(self) -> int:
        self.arguments.append(len(self.arguments) + len(self.steps))
        return self.arguments[-1]

    def with_step(self, step: Step) -> int:
        place = len(self.arguments) + len(self.steps)
        self.steps[place] = step
        return place


def recorded(x: Tensor, y: Tensor) -> tuple[Elementwise, list[Tensor]]:
    """The function from `x` to `y`, and the tensors that it takes after `x`. None is complex."""
    function, captures = Elementwise(), list[Tensor]()
    places = {x: function.with_argument()}

    def captured(tensor: Tensor) -> int:
        if tensor.dtype.is_complex:
            parts = captured(real(tensor)), captured(imag(tensor))
            return function.with_step(Step(PAIR, parts, {}))
        captures.append(tensor)
        return function.with_argument()

    def place_of(tensor: Tensor) -> int:
        if tensor not in places:
            places[tensor] = captured(tensor)
        return places[tensor]

    for op in _own_ops(x, y):
        build, inputs = _unshaped(op)
        step = Step(build, tuple(map(place_of, inputs)), op.attributes)
        places[op.outputs[0]] = function.with_step(step)
    function.result = place_of(y)
    return function, captures


def _unshaped(op: Operation) -> tuple[Callable[..., Tensor], Sequence[Tensor]]:
    """An op that does the same for one element, and asks nothing of the shapes."""
    if op.definition is FILL:
        return IDENTITY, op.inputs[1:]
    assert isinstance(op.definition, Definition)
    return _BROADCASTING.get(op.definition, op.definition), op.inputs


def _own_ops(x: Tensor, y: Tensor) -> list[Operation]:
    """The ops that `y` needs and that become steps, in order.

    Besides those that use the elements of `x`, they are the function's own numbers, and what it
    makes of them in the shape of `x`, as with `2 * ones_like(x)`.
    """
    moving = analysis.between([x], [y], lambda n: not analysis.op_of(n).definition.reads_only_shape)
    own = set(map(analysis.op_of, moving)) - {x.op}
    for op in analysis.ops_as_built(own):
        _check(op, x)
    filled: set[Operation] = set()
    newer = analysis.upstream([y], lambda n: number_of(analysis.op_of(n)) > number_of(x.op))
    for op in analysis.ops_as_built(newer):
        if number_of(op) <= number_of(x.op) or op.body is not x.op.body:
            continue
        if op.definition is FILL or (_is_plain(op) and any(t.op in filled for t in op.inputs)):
            filled.add(op)
        elif op.definition is CONST and op.outputs[0].spec.rank == 0:
            own.add(op)
    needed, steps = {y.op}, []
    for op in reversed(analysis.ops_as_built(own | filled)):
        if op in needed:
            steps.append(op)
            needed.update(t.op for t in _unshaped(op)[1])
    return steps[::-1]


def _is_plain(op: Operation) -> bool:
    is_elementwise = (op.definition.elementwise or op.definition in _BROADCASTING) and len(
        op.outputs
    ) == 1
    return is_elementwise and op.definition.effect is Effect.NONE and not has_users_rule(op)


def _check(op: Operation, x: Tensor) -> None:
    if has_users_rule(op):
        cause = "has a gradient rule of your own"
    elif any(number_of(control) > number_of(x.op) for control in op.control_inputs):
        cause = "has a control dependency"
    elif not _is_plain(op):
        cause = "is not elementwise"
    else:
        return
    raise ValueError(
        "matrix_function takes a function of plain elementwise ops, but it uses the "
        f"{origin_of(op)}\nwhich {cause}."
    )
