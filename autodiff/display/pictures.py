"""`draw`: a picture of the ops that some fetches need."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from autodiff.display.folding import LIMIT, folded, with_updates_folded
from autodiff.display.labels import branches, fit_text, label_arrows, label_boxes, valued
from autodiff.display.layout import lay_out, require_graphviz
from autodiff.display.outline import Outline
from autodiff.display.probing import Probe
from autodiff.display.pruning import Request
from autodiff.display.scene import Scene
from autodiff.display.svg import paint
from autodiff.display.text import printable, shortened
from autodiff.graph.scratch import without_trace
from autodiff.graph.tensor import number_of
from autodiff.runtime.session import Session

__all__ = ["draw"]

_LONGEST_LINE = 200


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
        frames = box.frame.outward()[::-1] if box.frame else []
        for depth, frame in enumerate(frames):
            if frame not in opened:
                opened.add(frame)
                lines.append("  " * depth + frame.title)
        facts = shortened("; ".join(box.lines), _LONGEST_LINE)
        caption = ": ".join(filter(None, [box.title, facts]))
        lines.append("  " * len(frames) + caption + " (pruned)" * (box.role == "pruned"))
    return printable("\n".join([*lines, scene.note]).strip())
