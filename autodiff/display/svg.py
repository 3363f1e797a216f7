"""Paints a laid-out scene as SVG, with no script, no style sheet and no link.

The picture brings its own light paper, so it reads the same on any theme. The hues are Okabe and
Ito's, which colour-blind readers tell apart, and each role also has an outline of its own.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from autodiff.display.layout import (
    FONT,
    LINE,
    PADDING,
    SMALL_FONT,
    SMALL_LINE,
    Area,
    Layout,
    Point,
    label_places,
    text_width,
)
from autodiff.display.scene import Arrow, Box, Frame, Role, Scene
from autodiff.display.text import escaped, shortened

PAPER, INK, MARK = "#ffffff", "#1a1a1a", "#f0e442"
_MARGIN, _HEAD, _KEY_HEIGHT = 14, 7, 22


class Colours(NamedTuple):
    line: str
    fill: str
    frame: str
    text: str


PALETTE: dict[Role, Colours] = {
    "input": Colours("#0072b2", PAPER, PAPER, "#005a8c"),
    "forward": Colours("#0072b2", "#dcedf8", "#f5fafd", "#005a8c"),
    "gradient": Colours("#d55e00", "#fde8cf", "#fffaf3", "#9c4400"),
    "stack": Colours("#007a59", "#e4f4ee", PAPER, "#00624a"),
    "pruned": Colours("#a0a0a0", "#f0f0f0", "#fafafa", "#686868"),
}
_KEY: tuple[Role, ...] = ("forward", "gradient", "stack", "pruned")
_BOLD = ' font-weight="bold"'
_DASHES = {"next": "6 3", "origin": "1 4", "control": "3 3"}


class Note(NamedTuple):
    """A line in a box that changes from step to step."""

    text: str
    role: Role


class Overlay(NamedTuple):
    """What one step of backpropagation adds to a picture."""

    notes: Mapping[Box, Sequence[Note]] = {}
    marked: Collection[Box | Frame] = ()
    flowing: Collection[Arrow] = ()
    """The arrows along which a cotangent goes back."""


def paint(scene: Scene, layout: Layout, overlay: Overlay | None = None) -> str:
    roles = {box.role for box in scene.boxes} | ({"gradient"} if overlay else set())
    key, key_width = _key([role for role in _KEY if role in roles], scene.note)
    overlay = overlay or Overlay()
    inner = max(layout.width, key_width)
    width, height = inner + 2 * _MARGIN, layout.height + 2 * _MARGIN + (_KEY_HEIGHT if key else 0)
    arrows = sorted(
        scene.arrows, key=lambda arrow: (arrow.bond != "origin", arrow in overlay.flowing)
    )
    curves = {
        arrow: layout.routes[arrow].points if arrow in layout.routes else _across(arrow, layout)
        for arrow in arrows
    }
    size = f'width="{width:.0f}" height="{height:.0f}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width:.0f} {height:.0f}" '
        f'role="img" font-size="{FONT}" text-anchor="middle" '
        'font-family="Menlo,Consolas,DejaVu Sans Mono,monospace">',
        f'<rect {size} rx="8" fill="{PAPER}"/>',
        f'<g transform="translate({_MARGIN + (inner - layout.width) / 2:.0f} {_MARGIN})">',
        *(_frame(frame, area, frame in overlay.marked) for frame, area in layout.frames.items()),
        *(_arrow(arrow, curves[arrow], arrow in overlay.flowing) for arrow in arrows),
        *(_frame_title(frame, area) for frame, area in layout.frames.items()),
        *(_box(box, area, overlay) for box, area in layout.boxes.items()),
        *(_label(arrow, center) for arrow, center in label_places(curves, layout).items()),
        f'</g><g transform="translate({_MARGIN} {height - _MARGIN:.0f})">{key}</g></svg>',
    ]
    return "\n".join(part for part in parts if part) + "\n"


def _text(place: Point, text: str, colour: str, options: str = "") -> str:
    x, y = map(round, place)
    return f'<text x="{x}" y="{y}" fill="{colour}"{options}>{escaped(text)}</text>'


def _rectangle(area: Area, radius: float, fill: str, stroke: str, options: str = "") -> str:
    left, top, width, height = map(round, area)
    return (
        f'<rect x="{left}" y="{top}" width="{width}" height="{height}" rx="{radius:g}" '
        f'fill="{fill}" stroke="{stroke}"{options}/>'
    )


def _shape(area: Area, role: Role, options: str = "") -> str:
    """Forward boxes are round, gradients are square, and a stack is open at the top."""
    colours = PALETTE[role]
    if role == "stack":
        left, top, width, height = map(round, area)
        path = f"M{left} {top}v{height}h{width}v-{height}"
        return f'<path d="{path}" fill="{colours.fill}" stroke="{colours.line}" stroke-width="2"/>'
    dashes = ' stroke-dasharray="4 3"' if role == "pruned" else ""
    radius = 0 if role == "gradient" else min(9, area.height / 3)
    return _rectangle(area, radius, colours.fill, colours.line, options + dashes)


def _frame(frame: Frame, area: Area, is_marked: bool) -> str:
    colours = PALETTE[frame.role]
    halo = _rectangle(area, 6, "none", MARK, ' stroke-width="9"') if is_marked else ""
    outline = _rectangle(area, 6, colours.frame, colours.line, ' stroke-opacity=".55"')
    return f'<g class="frame {frame.role}">{halo}{outline}</g>'


def _frame_title(frame: Frame, area: Area) -> str:
    colours = PALETTE[frame.role]
    backing = Area(area.left + 5, area.top + 4, text_width([frame.title]) + 6, LINE)
    options = ' text-anchor="start" font-weight="bold"'
    return _rectangle(backing, 2, colours.frame, "none") + _text(
        (area.left + 8, area.top + 16), frame.title, colours.text, options
    )


def _box(box: Box, area: Area, overlay: Overlay) -> str:
    is_marked = box in overlay.marked
    names = shortened(", ".join(f"{op.name} ({op.type})" for op in box.ops[:4]), 200)
    parts = [f"<title>{escaped(names)}</title>"] if names else []
    if is_marked:
        parts.append(_rectangle(area, 9, "none", MARK, ' stroke-width="11"'))
    if box.is_folded:
        parts.append(_shape(area._replace(left=area.left + 3, top=area.top + 3), box.role))
    is_thick = box.is_result or is_marked
    parts.append(_shape(area, box.role, ' stroke-width="2.5"' if is_thick else ""))
    ink = PALETTE["pruned"].text if box.role == "pruned" else INK
    lines = [(box.title, ink, _BOLD), *((line, ink, "") for line in box.lines)]
    lines += [
        (text, PALETTE[role].text, _BOLD if role == "gradient" else "")
        for text, role in overlay.notes.get(box, ())
    ]
    for row, (text, colour, options) in enumerate(lines):
        if text:
            place = area.center[0], area.top + PADDING / 2 + (row + 1) * LINE - 3.5
            parts.append(_text(place, text, colour, options))
    return f'<g class="box {box.role}{" current" if is_marked else ""}">{"".join(parts)}</g>'


def _arrow(arrow: Arrow, points: list[Point], is_flowing: bool) -> str:
    colour = PALETTE["gradient" if is_flowing else arrow.role].line
    *curve, tip = points[::-1] if is_flowing else points
    behind = next((p for p in reversed(curve) if math.dist(p, tip) > 2), curve[0])
    head = _HEAD + 3 if is_flowing else _HEAD
    angle = math.atan2(tip[1] - behind[1], tip[0] - behind[0])

    def back(distance: float, turn: float = 0) -> Point:
        heading = angle + turn
        return tip[0] - distance * math.cos(heading), tip[1] - distance * math.sin(heading)

    dashes = f' stroke-dasharray="{_DASHES[arrow.bond]}"' if arrow.bond in _DASHES else ""
    dots = ' stroke-linecap="round" stroke-opacity=".7"' if arrow.bond == "origin" else ""
    width = 2.6 if is_flowing else 1.5 if arrow.bond == "origin" else 1.2
    path = f"M{_places(curve[:1])}C{_places([*curve[1:], back(head / 2)])}"
    return (
        f'<g class="arrow {arrow.bond}"><path d="{path}" '
        f'fill="none" stroke="{colour}" stroke-width="{width}"{dashes}{dots}/>'
        f'<path d="M{_places([tip, back(head, 0.42), back(head, -0.42)])}z" fill="{colour}"/></g>'
    )


def _places(points: Sequence[Point]) -> str:
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in points)


def _across(arrow: Arrow, layout: Layout) -> list[Point]:
    """From the side of one box to that of another, bowing under any that lie between."""
    source, target = layout.boxes[arrow.source], layout.boxes[arrow.target]
    is_rightward = source.center[0] < target.center[0]
    start = (source.right if is_rightward else source.left), source.center[1]
    end = (target.left if is_rightward else target.right), target.center[1]
    low, high = sorted([start[0], end[0]])
    level_with = (area for area in layout.boxes.values() if area.top < start[1] < area.bottom)
    between = [area for area in level_with if low < area.center[0] < high]
    if not between or abs(start[1] - end[1]) > 1:
        middle = (start[0] + end[0]) / 2
        return [start, (middle, start[1]), (middle, end[1]), end]
    sign = 1 if is_rightward else -1
    is_over = arrow.bond == "origin"
    level = min(area.top for area in between) - 7 if is_over else max(a.bottom for a in between) + 7
    shift = -8 if is_over else 8
    (x0, y0), (x1, y1) = (start[0], start[1] + shift), (end[0], end[1] + shift)
    near, far = x0 + 22 * sign, x1 - 22 * sign
    return [
        *[(x0, y0), (x0 + 12 * sign, y0), (x0 + 8 * sign, level), (near, level)],
        *[(near, level), (far, level), (far, level)],
        *[(x1 - 10 * sign, level), (x1 - 16 * sign, y1), (x1, y1)],
    ]


def _label(arrow: Arrow, center: Point) -> str:
    x, y = center
    first = y - (len(arrow.lines) - 1) * SMALL_LINE / 2 + 4
    texts = [
        _text((x, first + SMALL_LINE * row), line, PALETTE[arrow.role].text)
        for row, line in enumerate(arrow.lines)
    ]
    halo = f'stroke="{PAPER}" stroke-width="3" stroke-linejoin="round" paint-order="stroke"'
    return f'<g font-size="{SMALL_FONT}" {halo}>{"".join(texts)}</g>'


def _key(roles: list[Role], note: str) -> tuple[str, float]:
    """The legend, and its width."""
    parts, x = [], 0.0
    options = f' text-anchor="start" font-size="{SMALL_FONT}"'
    for role in roles if len(roles) > 1 else ():
        parts += [_shape(Area(x, -10, 16, 12), role), _text((x + 21, 0), role, INK, options)]
        x += 35 + text_width([role], SMALL_FONT)
    if note:
        parts.append(_text((x, 0), note, PALETTE["pruned"].text, options))
    return "".join(parts), x + text_width([note], SMALL_FONT)
