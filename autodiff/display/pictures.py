"""`draw`: a picture of the ops that some fetches need, with their shapes and values."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from autodiff.base.overloading import for_functions
from autodiff.checking.point import uncaptured
from autodiff.display.folding import LIMIT, folded, with_updates_folded
from autodiff.display.layout import lay_out, require_graphviz
from autodiff.display.outline import Outline
from autodiff.display.pruning import Probe, Request
from autodiff.display.reading import is_invariant
from autodiff.display.scene import Arrow, Box, Frame, Scene
from autodiff.display.svg import paint
from autodiff.display.text import counted, edge_text, printable, shape_text, shortened, value_text
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.scratch import without_trace
from autodiff.graph.tensor import Function, Tensor, number_of
from autodiff.ops.state.state import VARIABLE
from autodiff.runtime.session import Session

__all__ = ["draw"]

_LONGEST_LINE = 200

WIDEST = 36
_LONG_WORD = re.compile(f"[^ ]{{{WIDEST + 1},}}")
_SHORT_LIST, _BINDING = re.compile(r"\[[^][]{,16}]"), "\N{NO-BREAK SPACE}"


class Picture:
    """Shows itself in a notebook, and prints as text. `svg` is the picture's source."""

    def __init__(self, svg: str, text: str) -> None:
        self.svg, self._text = svg, text

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to an SVG file."""
        if (suffix := Path(path).suffix.lower()) not in ("", ".svg"):
            raise ValueError(f"A picture is saved as SVG, so its file ends in .svg, not {suffix}.")
        Path(path).write_text(self.svg, "utf-8")

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return self._text


def _draw_function(f: Callable[..., Any], args: Sequence[Any], **options: Any) -> Picture:
    """`draw(f, args)` shows one call of a NumPy function, with its names, lines and values.

    >>> tf.draw(lambda x: x * x, (3.0,))
    x: placeholder
    f: x * x; line 1; = 9
    """
    from autodiff.tracing.inspecting import TracedCall, inspected

    def drawn(traced: TracedCall) -> Picture:
        return draw(list(traced.outputs.values()), traced.without_checks().feeds, **options)

    return inspected(f, args, drawn)


@for_functions(_draw_function)
def draw(
    fetches: Any,
    feed_dict: Any = None,
    session: Session | None = None,
    *,
    pruned: bool = False,
    detail: bool = False,
    limit: int = LIMIT,
) -> Picture:
    """Return a picture of the ops that a run of `fetches` needs.

    With a `feed_dict`, even an empty one, or a `session`, it shows the values too. Variables come
    from `session`, else from the default session, else from their initial values, and stay as
    they are. `pruned` adds in grey what the run leaves out. `detail` gives each op of a gradient
    a box, rather than each rule. Above `limit` boxes, name scopes are folded.

    >>> x = tf.placeholder(tf.float32, [], name="x")
    >>> tf.draw(tf.square(x), {x: 3})
    x: placeholder
    Square: square(x); = 9
    """
    require_graphviz()
    if isinstance(limit, bool) or not isinstance(limit, int) or limit < 1:
        raise ValueError(f"limit is the most boxes to draw, and must be 1 or more, not {limit!r}.")
    request = Request.of(fetches, feed_dict, session)
    outline = Outline(*request, pruned=pruned, detail=detail)
    scene = outline.scene()
    scene, _ = folded(scene if detail else with_updates_folded(scene), outline.reading, limit)
    probe = None
    if feed_dict is not None or session is not None:
        with without_trace(request.graph):
            probe = Probe(request, session, valued(scene, outline.live), branches(scene).values())
    label_arrows(scene, probe, outline)
    label_boxes(scene, probe)
    text = as_text(scene)  # A terminal has no need of the breaks that fit a line to its box.
    fit_text(scene)
    return Picture(paint(scene, lay_out(scene)), text)


def as_text(scene: Scene) -> str:
    """A line for each box, in the order of building, indented by its loops and branches."""
    lines, opened = [], set()
    boxes = sorted(
        scene.boxes, key=lambda box: max((number_of(op) for op in box.ops), default=2**62)
    )
    for box in boxes:
        frames = box.frames
        for depth, frame in enumerate(frames):
            if frame not in opened:
                opened.add(frame)
                lines.append("  " * depth + frame.title)
        facts = shortened("; ".join(box.lines), _LONGEST_LINE)
        caption = ": ".join(filter(None, [box.title, facts]))
        lines.append("  " * len(frames) + caption + (" (pruned)" if box.role == "pruned" else ""))
    return printable("\n".join([*lines, scene.note]).strip())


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
    idle = {frame for frame, body in branches(scene).items() if probe and not probe.visits(body)}
    for frame in idle:
        frame.title += ", not taken"
    told = set()
    for arrow in sorted(scene.arrows, key=_lateness):
        x = arrow.tensor
        if x is None or arrow.bond == "next" or idle.intersection(arrow.target.frames):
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
            box.lines += ([shape] if shape else []) + [f"= {value_text(v, 6)}" for v in values]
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
