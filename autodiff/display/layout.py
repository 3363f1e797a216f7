"""Asks Graphviz where the boxes and arrows of a scene go.

Graphviz gets only sizes and numbers. So no name can be taken for markup, and since the text is
monospaced, it fits its box whatever fonts the reader has.

It does not know of the arrows within a row, which we draw ourselves. So a label is moved along its
arrow, if something lies where Graphviz put it.
"""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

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

_SPACING, _GAP = 4, 6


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
        row = self._rows.get
        apart = (a for a in self._arrows if row(a.source, a.source) is not row(a.target, a.target))
        lines += map(self._edge, apart)
        rows = defaultdict(list)
        for box, leader in self._rows.items():
            rows[leader].append(self._boxes[box])
        lines += [f"{{rank=same; {'; '.join(names)}}}" for names in rows.values()]
        return "\n".join([*lines, "}"])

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
            options.append(f"minlen={1 if arrow.target in self._looping else 2}")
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
            x, y = point(found["pos"])
            across, down = _INCH * float(found["width"]), _INCH * float(found["height"])
            boxes[box] = Area(x - across / 2, y - down / 2, across, down)
        corners, waiting = {}, list(graph.subgraphs())
        while waiting:
            cluster = waiting.pop()
            waiting += cluster.subgraphs()
            corners[cluster.name] = cluster.graph_attr.get("bb")
        for frame, name in self._frames.items():
            left, bottom, right, top = _numbers(corners[name])
            x = width - right if is_mirrored else left
            frames[frame] = Area(x, height - top, right - left, top - bottom)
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


def label_places(curves: Mapping[Arrow, Sequence[Point]], layout: Layout) -> dict[Arrow, Point]:
    """The centre of each label. `curves` has the control points of every arrow."""
    labels = {
        arrow: _around(route.label, arrow.lines)
        for arrow, route in layout.routes.items()
        if arrow.lines and route.label
    }
    if not labels:
        return {}
    traces = {arrow: _traced(points) for arrow, points in curves.items()}
    ink = np.vstack(list(traces.values()))
    for arrow, first in labels.items():
        if not _struck(first, ink):
            continue
        taken = [*layout.boxes.values(), *(labels[x] for x in labels if x is not arrow)]
        near = sorted(
            _beside(traces[arrow], arrow), key=lambda a: math.dist(a.center, first.center)
        )
        free = [a for a in near if _has_room(a, taken, layout) and not _struck(a, ink)]
        # Just over or under another arrow, a label would seem to be that one's.
        others = np.vstack([traces[x] for x in traces if x is not arrow] or [np.empty((0, 2))])
        apart = (a for a in free if not _struck(a, others, margin=SMALL_LINE))
        labels[arrow] = next(apart, free[0] if free else first)
    return {arrow: area.center for arrow, area in labels.items()}


def _around(center: Point, lines: Sequence[str]) -> Area:
    width, height = text_width(lines, SMALL_FONT), len(lines) * SMALL_LINE
    return Area(center[0] - width / 2, center[1] - height / 2, width, height)


def _beside(trace: Any, arrow: Arrow) -> Iterator[Area]:
    reach = text_width(arrow.lines, SMALL_FONT) / 2
    for x, y in trace[:: 1 + len(trace) // 40].tolist():
        for shift in (reach + _GAP, -reach - _GAP, reach + 2 * _GAP, -reach - 2 * _GAP):
            yield _around((x + shift, y), arrow.lines)


def _traced(points: Sequence[Point]) -> Any:
    """Points close together along a chain of Bézier curves."""
    pieces = []
    for start in range(0, len(points) - 3, 3):
        controls = np.array(points[start : start + 4])
        length = np.linalg.norm(np.diff(controls, axis=0), axis=1).sum()
        t = np.linspace(0, 1, 2 + int(length / _SPACING))[:, None]
        weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
        pieces.append(weights @ controls)
    return np.vstack([*pieces, points[-1]])


def _struck(area: Area, ink: Any, margin: float = 0) -> bool:
    reach = area.width / 2, area.height / 2 + margin
    return bool((np.abs(ink - area.center) < reach).all(axis=1).any())


def _has_room(area: Area, taken: Sequence[Area], layout: Layout) -> bool:
    return 0 <= area.left <= layout.width - area.width and not any(
        area.left < other.right + 2
        and other.left < area.right + 2
        and area.top < other.bottom + 2
        and other.top < area.bottom + 2
        for other in taken
    )
