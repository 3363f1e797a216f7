"""Asks Graphviz where the boxes and arrows of a scene go.

Graphviz gets only sizes and numbers. So no name can be taken for markup, and since the text is
monospaced, it fits its box whatever fonts the reader has.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from autodiff.base.locks import at_fork
from autodiff.display.scene import Arrow, Box, Frame, Scene
from autodiff.display.text import columns

FONT, LINE = 12, 15
SMALL_FONT, SMALL_LINE = 11, 12
ADVANCE = 0.61
"""The width of a monospaced character, over its size."""
PADDING = 9
_INCH = 72

Point = tuple[float, float]

_graphviz_lock = threading.Lock()  # Graphviz keeps its state in globals.
at_fork(
    before=_graphviz_lock.acquire,
    after_in_parent=_graphviz_lock.release,
    after_in_child=_graphviz_lock.release,
)


class Area(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def center(self) -> Point:
        return self.left + self.width / 2, self.top + self.height / 2


class Route(NamedTuple):
    points: list[Point]
    """A chain of cubic Bézier curves, from the source to the target's edge."""
    label: Point | None


class Layout(NamedTuple):
    width: float
    height: float
    boxes: dict[Box, Area]
    frames: dict[Frame, Area]
    routes: dict[Arrow, Route]
    """Arrows within a row have none."""


def require_graphviz() -> Any:
    try:
        import pygraphviz
    except ImportError as error:
        raise ImportError(
            "Pictures need the package pygraphviz, whose wheels include Graphviz: "
            "pip install 'pygraphviz>=2.0.4'",
            name="pygraphviz",
        ) from error
    return pygraphviz


def text_width(lines: Sequence[str], size: int = FONT) -> float:
    return max(map(columns, lines), default=0) * ADVANCE * size


def lay_out(scene: Scene, room: Mapping[Box, Sequence[str]] = {}) -> Layout:
    """`room` has further lines, for which a box must be large enough."""
    source = _Source(scene, room)
    with _graphviz_lock:
        graph = require_graphviz().AGraph(string=source.text())
        graph.layout("dot")
        return source.read(graph)


class _Source:
    """The scene in Graphviz's language."""

    def __init__(self, scene: Scene, room: Mapping[Box, Sequence[str]]) -> None:
        self._scene, self._room = scene, room
        self._boxes = {box: f"b{k}" for k, box in enumerate(scene.boxes)}
        self._frames = {frame: f"cluster{k}" for k, frame in enumerate(scene.frames())}
        self._rows = _rows(scene)
        self._looping = {arrow.target for arrow in scene.arrows if arrow.bond == "next"}
        self._arrows = {arrow: f"a{k}" for k, arrow in enumerate(scene.arrows)}

    def text(self) -> str:
        gap = 0.3 if any(arrow.lines for arrow in self._arrows) else 0.45
        lines = [
            f"digraph {{ newrank=true; nodesep=0.25; ranksep={gap}; nslimit=20;",
            'node [shape=box, fixedsize=true, label=""]; edge [dir=none];',
        ]
        lines += self._contents(None)
        lines += [self._edge(arrow) for arrow in self._arrows if not self._is_in_row(arrow)]
        rows = defaultdict(list)
        for box, leader in self._rows.items():
            rows[leader].append(self._boxes[box])
        lines += [f"{{rank=same; {'; '.join(row)}}}" for row in rows.values()]
        return "\n".join([*lines, "}"])

    def _is_in_row(self, arrow: Arrow) -> bool:
        return self._rows.get(arrow.source, arrow.source) is self._rows.get(
            arrow.target, arrow.target
        )

    def _contents(self, parent: Frame | None) -> list[str]:
        lanes: dict[int, list[str]] = defaultdict(list)
        for box, name in self._boxes.items():
            if box.frame is parent:
                lanes[box.lane].append(f"{name} [{self._size(box)}];")
        for frame, name in self._frames.items():
            if frame.parent is parent:
                title = _blank(text_width([frame.title]), LINE)
                lanes[frame.lane] += [
                    f"subgraph {name} {{ margin=10; labeljust=l; label={title};",
                    *self._contents(frame),
                    "}",
                ]
        if parent is None and self._rows and len(lanes) > 1:
            return _side_by_side([lanes[k] for k in sorted(lanes)])
        return [line for lane in lanes.values() for line in lane]

    def _size(self, box: Box) -> str:
        lines = [box.title, *box.lines, *self._room.get(box, ())]
        width, height = text_width(lines) + 2 * PADDING, len(lines) * LINE + PADDING
        return f"width={width / _INCH:.3f}, height={height / _INCH:.3f}"

    def _edge(self, arrow: Arrow) -> str:
        ends = [self._boxes[arrow.source], self._boxes[arrow.target]]
        options = [f"id={self._arrows[arrow]}"]
        if arrow.bond == "origin":
            options.append("constraint=false")
        if arrow.lines:
            label = _blank(text_width(arrow.lines, SMALL_FONT) + 12, SMALL_LINE * len(arrow.lines))
            options.append(f"label={label}")
        if arrow.source.role == "input" and arrow.target.frame and self._looping:
            # An input that a loop captures goes above the loop, out of the way of the stacks.
            options.append(f"minlen={1 + (arrow.target not in self._looping)}")
        if arrow.bond != "value" or arrow.source.lane != arrow.target.lane:
            options.append("weight=0" if arrow.bond in ("next", "origin") else "weight=1")
        else:
            options.append("weight=4")
        return f"{' -> '.join(ends[::-1] if _is_reversed(arrow) else ends)} [{', '.join(options)}];"

    def read(self, graph: Any) -> Layout:
        _, _, width, height = _numbers(graph.graph_attr.get("bb") or "0,0,0,0")

        tops = [_numbers(node.attr["pos"])[0] for node in graph if node.startswith("top")]
        is_mirrored = tops[:1] > tops[-1:]

        def point(text: str) -> Point:
            x, y = _numbers(text)
            return width - x if is_mirrored else x, height - y

        boxes, frames, routes = {}, {}, {}
        for box, name in self._boxes.items():
            found = graph.get_node(name).attr
            (x, y), across, down = (
                point(found["pos"]),
                *(_INCH * float(found[k]) for k in ("width", "height")),
            )
            boxes[box] = Area(x - across / 2, y - down / 2, across, down)
        corners, waiting = {}, list(graph.subgraphs())
        while waiting:
            cluster = waiting.pop()
            waiting += cluster.subgraphs()
            corners[cluster.name] = cluster.graph_attr.get("bb")
        for frame, name in self._frames.items():
            left, bottom, right, top = _numbers(corners[name])
            frames[frame] = Area(
                width - right if is_mirrored else left, height - top, right - left, top - bottom
            )
        edges = {edge.attr["id"]: edge.attr for edge in graph.edges()}
        for arrow, name in self._arrows.items():
            if name in edges and edges[name]["pos"]:
                points = [point(text) for text in edges[name]["pos"].split(";")[0].split()]
                label = point(edges[name]["lp"]) if edges[name]["lp"] else None
                routes[arrow] = Route(points[::-1] if _is_reversed(arrow) else points, label)
        return Layout(width, height, boxes, frames, routes)


def _side_by_side(lanes: list[list[str]]) -> list[str]:
    """Each lane is a cluster. Unseen ties between neighbours cross in any order but this one."""
    lines = []
    for k, lane in enumerate(lanes):
        lines += [f'subgraph cluster_lane{k} {{ margin=2; label="";', *lane]
        lines += [f"node [width=0.01, height=0.01]; top{k} -> foot{k}; }}"]
    return lines + [f"top{k} -> foot{k + 1};" for k in range(len(lanes) - 1)]


def _rows(scene: Scene) -> dict[Box, Box]:
    """From each box that shares a row to the row's forward box."""
    rows: dict[Box, Box] = {}
    for box in scene.boxes:
        if box.beside is not None and box.beside is not box and box.beside.beside is None:
            rows[box] = rows[box.beside] = box.beside
    return rows


def _is_reversed(arrow: Arrow) -> bool:
    """Whether the arrow points up the page."""
    is_upward = arrow.target.flows_up and arrow.source.role in ("gradient", "pruned")
    return is_upward != (arrow.bond == "next")


def _blank(width: float, height: float) -> str:
    """An empty label of this size."""
    size = f'width="{width:.0f}" height="{height:.0f}"'
    return f'<<table border="0" fixedsize="true" {size}><tr><td></td></tr></table>>'


def _numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]
