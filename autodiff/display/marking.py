"""The picture of one step: the forward graph, with each op's value and its cotangent so far."""

from __future__ import annotations

from typing import Any

from autodiff.base.dtypes import is_differentiable
from autodiff.base.locks import cached_property
from autodiff.display.folding import folded
from autodiff.display.labels import fit_text, has_value, label_arrows
from autodiff.display.layout import Layout, lay_out
from autodiff.display.outline import Outline
from autodiff.display.probing import Probe, nesting
from autodiff.display.scene import Box, Frame
from autodiff.display.svg import Note, Overlay, paint
from autodiff.display.text import elided, shortened, value_text
from autodiff.display.walking import Step, moment
from autodiff.graph.tensor import Tensor, number_of

_SCALAR_ROOM, _ARRAY_ROOM, _STACK_ROWS = 16, 30, 4


class Stage:
    """One layout for all steps, so that only the numbers and the marks move."""

    def __init__(self, outline: Outline, stacked: list[Tensor], limit: int) -> None:
        for tensor in stacked:
            outline.stack_box(tensor)
        self._outline, self._source = outline, outline.reading.source
        self._scene, self._home = folded(outline.scene(), outline.reading, limit)
        label_arrows(self._scene, None, outline)
        fit_text(self._scene)
        carried = {a.source: a.tensor for a in reversed(self._scene.arrows) if a.tensor is not None}
        self.shown: dict[Box, Tensor] = {}
        """The tensor whose value and cotangent each box shows."""
        for box in self._scene.boxes:
            outputs = box.ops[0].outputs if box.ops else []
            found = [
                box.tensor,
                *(y for y in outputs if is_differentiable(y.dtype)),
                *outputs,
                carried.get(box),
            ]
            valued = [x for x in found if x is not None and has_value(x, outline.live)]
            if valued and not box.is_folded and box.role != "stack":
                self.shown[box] = valued[0]

    def _room(self, box: Box) -> list[str]:
        tensor = self.shown.get(box, box.tensor)
        if tensor is None:
            return []
        is_nested = box.role == "stack" and sum(x.is_loop for x in nesting(tensor.op.body)) > 1
        line = " " * (_SCALAR_ROOM if tensor.spec.rank == 0 and not is_nested else _ARRAY_ROOM)
        if box.role == "stack":
            return [line] * _STACK_ROWS
        return [line, line] if is_differentiable(tensor.dtype) else [line]

    @cached_property
    def _layout(self) -> Layout:
        return lay_out(self._scene, {box: self._room(box) for box in self._scene.boxes})

    def svg(self, step: Step, probe: Probe) -> str:
        now = moment(step)
        notes = {}
        for box in self._scene.boxes:
            lines = (
                self._stack_notes(box, step)
                if box.role == "stack"
                else self._notes(box, step, probe)
            )
            room = self._room(box)
            notes[box] = [
                n._replace(text=shortened(n.text, len(r)))
                for n, r in zip(lines, room, strict=False)
            ]
        marked = self._marked(step)
        flowing = [
            arrow
            for arrow in self._scene.arrows
            if arrow.tensor is not None
            and arrow.bond == "value"
            and self._source(arrow.tensor) in now.receivers
            and (arrow.target in marked or _is_entering(arrow.source, arrow.target, marked))
        ]
        return paint(self._scene, self._layout, Overlay(notes, marked, flowing))

    def _marked(self, step: Step) -> list[Box | Frame]:
        frame = self._outline.frame_of(step.op)
        if frame in self._layout.frames:
            return [frame] if frame else []
        boxes = [box for box in self._home if frame and box.frame and frame in box.frame.outward()]
        own = self._outline.box_of(step.op)
        return [self._home[box] for box in boxes or ([own] if own else [])]

    def _notes(self, box: Box, step: Step, probe: Probe) -> list[Note]:
        if (tensor := self.shown.get(box)) is None:
            return []
        now, source = moment(step), self._source(tensor)
        if step.kind == "push" and tensor.op.inputs and number_of(tensor.op) > number_of(step.op):
            return []
        is_running = all(body in now.iterations for body in nesting(tensor.op.body) if body.is_loop)
        value = probe.at(tensor, now.iterations) if is_running else None
        return [
            Note(_noted("value", value), "forward"),
            Note(_noted("grad", now.totals.get(source)), "gradient"),
        ]

    def _stack_notes(self, box: Box, step: Step) -> list[Note]:
        """A line for each entry. In nested loops, the top one is the inner stack as it is now."""
        stacks = [stack for stack in moment(step).stacks if stack.of is box.tensor]
        entries: list[Any] = []
        for depth, stack in enumerate(sorted(stacks, key=lambda x: -len(nesting(x.loop)))):
            held = stack.entries[: stack.height]
            entries = [*(held if step.kind == "push" else held[:-1]), entries] if depth else held
        texts = [value_text(entry) for entry in elided(entries[::-1], _STACK_ROWS)]
        return [Note(text, "stack") for text in [""] * (_STACK_ROWS - len(texts)) + texts]


def _noted(word: str, value: Any) -> str:
    return "" if value is None else f"{word} {value_text(value, 3)}"


def _is_entering(source: Box, target: Box, marked: list[Box | Frame]) -> bool:
    inside, outside = (box.frame.outward() if box.frame else [] for box in (target, source))
    return any(frame in marked for frame in inside if frame not in outside)
