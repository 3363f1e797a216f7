"""The native form of a fused group: its members' own forms, applied to one element at a time."""

from __future__ import annotations

from collections.abc import Sequence

from autodiff.base.specs import Spec
from autodiff.compiler.codegen.fusion import Group
from autodiff.compiler.program import Value
from autodiff.loops.expressions import Number
from autodiff.loops.grids import Grid, Lazy
from autodiff.loops.memory import Place
from autodiff.loops.writer import Writer


def write_group(writer: Writer, group: Group, inputs: Sequence[Grid]) -> list[Grid]:
    reductions = {n.outputs[0]: n for n in group.members if n.primitive.reduces}
    sources = {
        value: writer.in_rows(grid) if grid.shape == group.shape else writer.reusable(grid)
        for value, grid in zip(group.inputs, inputs, strict=True)
    }
    if len(group.outputs) == 1 and not reductions:
        (only,) = group.outputs

        def element(place: Place) -> Number:
            return _Elements(writer, group, sources, place)[only]

        return [writer.computed(only.spec, element, *sources.values())]
    outputs = [writer.allocate(value.spec) for value in group.outputs]
    with writer.each(group.shape) as place:
        elements = _Elements(writer, group, sources, place)
        for value, output in zip(group.outputs, outputs, strict=True):
            if (node := reductions.get(value)) and node.primitive.reduces:
                axes, fold = node.primitive.reduces(value.spec, *(x.spec for x in node.inputs))
                writer.reduce(output, axes, place, elements[node.inputs[0]], fold)
            else:
                writer.assign(output[place], elements[value])
    return list(outputs)


class _Elements:
    """The number that each value of a group has at one place."""

    def __init__(
        self, writer: Writer, group: Group, sources: dict[Value, Grid], place: Place
    ) -> None:
        self._sources, self._place = sources, place
        self._numbers: dict[Value, Number] = {}
        for node in group.members:
            if node.primitive.native and not node.primitive.reduces:
                (output,) = node.outputs
                operands = [_single(value.spec, self[value]) for value in node.inputs]
                result = Spec(output.spec.dtype, (1,))
                grid = node.primitive.native(writer, result, *operands, **node.attributes)
                self._numbers[output] = grid[[0]]

    def __getitem__(self, value: Value) -> Number:
        if value not in self._numbers:
            self._numbers[value] = self._sources[value].broadcast(self._place)
        return self._numbers[value]


def _single(spec: Spec, number: Number) -> Grid:
    return Lazy(Spec(spec.dtype, (1,)), lambda _: number)
