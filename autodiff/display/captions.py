"""Which ops share a box, and what is written in it."""

from __future__ import annotations

from collections.abc import Collection, Hashable

from autodiff.base import dtypes
from autodiff.base.internals import internals
from autodiff.checking.point import uncaptured
from autodiff.display.formulas import LEFT_OUT, formula, op_formula
from autodiff.display.reading import Reading, rule_title
from autodiff.display.scene import Box
from autodiff.display.text import counted, value_text
from autodiff.graph import analysis
from autodiff.graph.building import CAPTURE
from autodiff.graph.functions import choice_of, loop_variable
from autodiff.graph.tensor import Function, Operation, Tensor, number_of
from autodiff.ops.base.conversion import CONST
from autodiff.ops.base.elementwise import ADD_N
from autodiff.ops.base.sources import PLACEHOLDER
from autodiff.ops.lists.cotangent_lists import LIST_ADD
from autodiff.ops.state.state import VARIABLE

_SOURCES = {PLACEHOLDER: "placeholder", VARIABLE: "variable", CONST: "constant"}
_SUMS = (ADD_N, LIST_ADD)


class Captions:
    """With `detail`, each op of a gradient has a box of its own."""

    def __init__(self, reading: Reading, detail: bool) -> None:
        self._reading, self._detail = reading, detail

    def rule_of(self, op: Operation) -> Operation | None:
        """The op whose rule built this one. Seeds, carried cotangents and late sums have none."""
        forward = self._reading.differentiated(op)
        if forward is None or forward.definition.owns_functions:
            return None
        is_update = op.definition.updates and internals(op).forward_op is forward
        is_late_sum = is_update and not self._shares(op.outputs[0], forward)
        return None if is_late_sum else forward

    def group(self, op: Operation) -> Hashable:
        """Equal for the ops that share a box."""
        if self._detail:
            return op
        if not self._reading.is_gradient(op):
            return self._counted_by(op) or op
        scope = self._reading.gradient_scope(op)
        if (forward := self.rule_of(op)) is not None:
            return scope, op.body, forward
        captured = self._accumulated(op)
        return op if captured is None else (scope, self.home(op), captured)

    def home(self, op: Operation) -> Function:
        """The body in whose frame the op is drawn. Nested accumulators are drawn as one."""
        if self._detail or self._accumulated(op) is None:
            return op.body
        captured = uncaptured(self._reading.targets(op.outputs[0])[0])
        loops = [b for b in op.body.outward() if b.is_loop and b.mirror is not None]
        around = [b for b in loops if b.mirror and not captured.op.body.is_within(b.mirror)]
        return around[-1] if around else op.body

    def _accumulated(self, op: Operation) -> Tensor | None:
        """The captured tensor whose cotangent the op sums, over the iterations of a loop."""
        if not (op.outputs and self._reading.is_gradient(op)) or self.rule_of(op):
            return None
        targets = self._reading.targets(op.outputs[0])
        is_in_loop = any(body.is_loop and body.mirror for body in op.body.outward())
        if is_in_loop and targets and targets[0].op.definition is CAPTURE:
            return self._reading.source(targets[0])
        return None

    def _counted_by(self, op: Operation) -> Operation | None:
        """The loop variable, if the op is the `i + 1` of a counter and nothing else uses it."""
        if not (op.body.is_loop and len(op.inputs) == 2 and len(op.outputs) == 1):
            return None
        variable, (result,) = loop_variable(op.inputs[0].op), op.outputs
        if variable is None or variable.following is not result or not result.dtype.is_integer:
            return None
        is_alone = set(analysis.value_users(result)) == {variable.current.op}
        return variable.current.op if is_alone and self._reading.is_literal(op.inputs[1]) else None

    def condition(self, loop: Function) -> str | None:
        """The loop's test, if that is one op on its variables and on literals."""
        op, reading = loop.predicate.op, self._reading
        is_simple = all(loop_variable(x.op) or reading.is_literal(x) for x in op.inputs)
        if self._detail or not op.inputs or not is_simple or op.control_inputs:
            return None
        return op_formula(reading, op, reading.name)

    def is_at_hand(self, tensor: Tensor, op: Operation) -> bool:
        """Whether a rule takes the tensor from the op that it points to, and so needs no arrow."""
        if self._detail or (forward := self.rule_of(op)) is None:
            return False
        if tensor.dtype is dtypes.bool and self.rule_of(tensor.op) not in (None, forward):
            return True  # A mask, which travels beside its cotangent.
        original = self._reading.original
        return original(tensor) in set(map(original, [*forward.inputs, *forward.outputs]))

    def _shares(self, tensor: Tensor, forward: Operation) -> list[Tensor]:
        """The input of `forward` whose cotangent the tensor was built to add to, if any."""
        targets = self._reading.targets(tensor)
        return [x for x in targets[:1] if x not in forward.outputs]

    def result_title(self, tensor: Tensor) -> str:
        targets = self._reading.targets(tensor) if self._reading.is_gradient(tensor.op) else ()
        # One tensor may be the gradient of several inputs, as it is for `a + b`.
        inputs = [x for x in targets if not x.op.inputs and x.op.body.owner is None]
        names = dict.fromkeys(f"{self._reading.name(x)}.grad" for x in [*inputs, *targets[-1:]])
        return ", ".join(names) or self._reading.name(tensor)

    def write(self, box: Box, fed: Collection[Tensor]) -> None:
        if not box.ops or box.title:
            return
        op = min(box.ops, key=number_of)
        if not self._reading.is_gradient(op):
            box.title = self._reading.op_name(op)
            is_fed = op.definition is not PLACEHOLDER and any(y in fed for y in op.outputs)
            box.lines = ["fed"] if is_fed else [self._forward_line(op, box.is_test)]
            steps = (other for other in box.ops if other is not op)
            box.lines += [f"then {op_formula(self._reading, s, self._reading.name)}" for s in steps]
            if internals(op.graph).shows_lines and op.inputs and not op.definition.owns_functions:
                box.lines.append(f"line {op.line.number}")
        elif not self._detail and self._accumulated(op) is not None:
            box.title = self._reading.name(op.outputs[0])
            rows = (other for other in box.ops if other.definition.updates)
            box.lines = ["sum over iterations", *dict.fromkeys(map(self._joining_line, rows))]
        elif (forward := self.rule_of(op)) is None:
            box.title, box.lines = self._reading.name(op.outputs[0]), [self._joining_line(op)]
        elif self._detail:
            box.title = self._reading.op_name(op)
            box.lines = [op_formula(self._reading, op, self._detailed_name)]
        else:
            is_reverse = self._reading.gradient_scope(op)
            box.title = rule_title(forward) if is_reverse else self._reading.name(op.outputs[0])
            box.lines = self._rule_lines(box.ops, forward)

    def _detailed_name(self, tensor: Tensor) -> str:
        is_ruled = self._reading.is_gradient(tensor.op) and self.rule_of(tensor.op)
        return self._reading.op_name(tensor.op) if is_ruled else self._reading.name(tensor)

    def _forward_line(self, op: Operation, is_test: bool) -> str:
        reading = self._reading
        if variable := loop_variable(op):
            first = reading.source(variable.initial)
            if reading.is_literal(first):
                return f"starts at {value_text(first.op.attributes['value'])}"
            return "loop variable"
        if op.definition.owns_functions:
            return "its function" if choice_of(op) is None else "the taken branch"
        if op.definition in _SOURCES:
            return _SOURCES[op.definition]
        return ("while " if is_test else "") + op_formula(reading, op, reading.name)

    def _joining_line(self, op: Operation) -> str:
        reading = self._reading
        if loop_variable(op):
            if self._accumulated(op) is not None:
                return "sum over iterations"
            return "from the next iteration" if reading.flows_up(op) else "loop variable"
        if op.definition in _SUMS:
            return f"sum of {counted(len(op.inputs), 'share')}"

        def symbol(x: Tensor) -> str | None:
            is_minor = reading.is_bookkeeping(x) or reading.is_indexing(x.op)
            is_written_out = x.op is op or (is_minor and reading.original(x) is x)
            return None if is_written_out and loop_variable(x.op) is None else reading.name(x)

        return f"= {formula(reading, op.outputs[0], symbol)}"

    def _rule_lines(self, ops: list[Operation], forward: Operation) -> list[str]:
        reading, own = self._reading, set(ops)
        scope = reading.gradient_scope(ops[0])

        def symbol(x: Tensor) -> str | None:
            if reading.original(x) is not x or reading.is_literal(x):
                return None
            arriving = [y for y in results if reading.adds_to(x, y)]
            if arriving and not (x.op in own and self._shares(x, forward)):
                return incoming_name(forward, results[arriving[0]])
            is_own = reading.gradient_scope(x.op) == scope and self.rule_of(x.op) is forward
            return None if is_own or reading.is_indexing(x.op) else reading.name(x)

        results = {reading.source(y): y for y in forward.outputs}
        tensors = sorted((y for op in ops for y in op.outputs), key=lambda y: number_of(y.op))
        lines = [
            f"{reading.name(x)}.grad += {formula(reading, y, symbol)}"
            for y in tensors
            for x in self._shares(y, forward)
        ]
        if any(LEFT_OUT in line for line in lines):
            names = dict.fromkeys(line.partition(" += ")[0] for line in lines)
            return [*(f"{name} += {LEFT_OUT}" for name in names), f"in {counted(len(ops), 'op')}"]
        if lines:
            return lines
        last = tensors[-1]
        is_sum = scope and last.op.definition in _SUMS
        return [self._joining_line(last.op) if is_sum else formula(reading, last, symbol)]


def incoming_name(op: Operation, output: Tensor) -> str:
    """What a formula calls the cotangent of one of the op's outputs."""
    return "grad" if len(op.outputs) == 1 else f"grad{output.value_index}"
