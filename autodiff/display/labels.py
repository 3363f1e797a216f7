"""Writes shapes and values on a scene, and breaks its lines to a width."""

from __future__ import annotations

import re
import textwrap

import numpy as np

from autodiff.display.outline import Outline
from autodiff.display.probing import Probe, uncaptured
from autodiff.display.reading import is_invariant
from autodiff.display.scene import Arrow, Box, Frame, Scene
from autodiff.display.text import counted, edge_text, shape_text, shortened, value_text
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.tensor import Function, Tensor, number_of
from autodiff.ops.state.state import VARIABLE

WIDEST = 36
_LONG_WORD = re.compile(f"[^ ]{{{WIDEST + 1},}}")
_SHORT_LIST, _BINDING = re.compile(r"\[[^][]{,16}]"), "\N{NO-BREAK SPACE}"


def has_value(tensor: Tensor | None, live: set[Node]) -> bool:
    """A variable's handle has none, since it is another before and after a write."""
    if tensor is None or tensor.spec.depth:
        return False
    return node_of(tensor) in live and uncaptured(tensor).op.definition is not VARIABLE


def valued(scene: Scene, live: set[Node]) -> list[Tensor]:
    items: list[Arrow | Box] = [*scene.arrows, *scene.boxes]
    results = {box.tensor for box in scene.boxes if box.is_result}
    tensors = [item.tensor for item in items if item.tensor is not None]
    return [x for x in tensors if has_value(x, live) or x in results]


def branches(scene: Scene) -> dict[Frame, Function]:
    return {frame: frame.body for frame in scene.frames() if frame.body and frame.role != "pruned"}


def label_arrows(scene: Scene, probe: Probe | None, outline: Outline) -> None:
    """Of the arrows that carry one tensor, only the first says what it is."""
    idle = {frame for frame, body in branches(scene).items() if probe and not probe.ran(body)}
    for frame in idle:
        frame.title += ", not taken"
    told = set()
    for arrow in sorted(scene.arrows, key=_lateness):
        x, inside = arrow.tensor, arrow.target.frame
        if x is None or arrow.bond == "next" or (inside and idle.intersection(inside.outward())):
            continue
        values = probe.every(x) if probe and has_value(x, outline.live) else None
        if values and is_invariant(x) and all(np.array_equal(v, values[0]) for v in values):
            values = values[:1]
        lines = edge_text(x.spec, values)
        if (fact := (arrow.source, outline.reading.source(x), *lines)) not in told:
            told.add(fact)
            arrow.lines = lines


def _lateness(arrow: Arrow) -> tuple[bool, int]:
    return arrow.role == "pruned", min((number_of(op) for op in arrow.target.ops[:1]), default=0)


def label_boxes(scene: Scene, probe: Probe | None) -> None:
    for box in scene.boxes:
        if (x := box.tensor) is None:
            continue
        values = probe.every(x) if probe and x in probe else []
        shape = shape_text(x.spec, values)
        if box.role != "stack":
            box.lines += [shape] * bool(shape) + [f"= {value_text(v, 6)}" for v in values]
        elif not shape:
            box.lines += edge_text(x.spec, values)[::-1]
        else:
            box.lines += [f"{counted(len(values), 'value')} of {shape}" if probe else shape]


def fit_text(scene: Scene) -> None:
    for frame in scene.frames():
        frame.title = shortened(frame.title, WIDEST)
    for box in scene.boxes:
        box.title = shortened(box.title, WIDEST)
        lines = [part for line in box.lines for part in wrapped(line)]
        box.lines = lines if len(lines) <= 8 else [*lines[:7], "…"]


def wrapped(line: str) -> list[str]:
    target, plus, expression = line.partition(" += ")
    if plus and len(line) > WIDEST:
        return [shortened(f"{target} +=", WIDEST), *wrapped(expression)]
    # A short list, such as a shape, stays on one line.
    bound = _SHORT_LIST.sub(lambda found: found[0].replace(" ", _BINDING), line)
    bound = _LONG_WORD.sub(lambda found: found[0].replace("(", "( ", 1), bound)
    lines = textwrap.wrap(bound, WIDEST, max_lines=3, placeholder=" …")
    return [part.replace(_BINDING, " ") for part in lines]
