"""Makes a large scene small: name scopes become boxes, and so do long runs of ops with no scope.

The scopes are a tree. It is opened from the root, a level at a time, for as long as the picture
stays within its limit. A gradient folds as the op that it differentiates does.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from autodiff.display.reading import Reading
from autodiff.display.scene import Arrow, Box, Frame, Role, Scene
from autodiff.display.text import counted
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import number_of
from autodiff.ops.base.sources import PLACEHOLDER

LIMIT = 60
_UPDATE = re.compile(r"(.+?)/update_[^/]*/")


class _Member(NamedTuple):
    box: Box
    path: list[str]
    number: int


class _Group(NamedTuple):
    title: str
    members: list[_Member]
    depth: int
    """How many parts of their paths the members share."""

    def sides(self) -> dict[tuple[Role, int, Frame | None], list[Box]]:
        """A group makes a box for each of these: its forward ops, its gradient, and its stacks."""
        sides, is_leaf = defaultdict(list), self.is_leaf
        for box, _, _ in self.members:
            role: Role = "forward" if box.role == "input" else box.role
            sides[role, box.lane, box.frame if is_leaf else None].append(box)
        return sides

    def parts(self) -> list[_Group]:
        below: dict[str, list[_Member]] = defaultdict(list)
        for member in self.members:
            below["/".join(member.path[: self.depth + 1])].append(member)
        return [_Group(title, members, self.depth + 1) for title, members in below.items()]

    @property
    def is_leaf(self) -> bool:
        return all(len(member.path) <= self.depth for member in self.members)


def folded(scene: Scene, reading: Reading, limit: int) -> tuple[Scene, dict[Box, Box]]:
    """The scene with about `limit` boxes at most, and the box that each old one is in."""
    home = {box: box for box in scene.boxes}
    if len(scene.boxes) <= limit:
        return scene, home
    results = [box for box in scene.boxes if box.is_result]
    inputs = [box for box in scene.boxes if box.ops and box.ops[0].definition is PLACEHOLDER]
    apart = {box for boxes in (results, inputs) if len(boxes) <= limit // 10 for box in boxes}
    members = [_member(box, reading) for box in scene.boxes if box not in apart]
    members.sort(key=lambda member: member.number)
    # A folded box has more arrows than a plain one, so fewer of them read well.
    for group in _groups(_Group("", members, 0), (limit - len(apart)) * 2 // 3):
        for (role, _, _), boxes in group.sides().items():
            if len(boxes) > 1:
                home |= dict.fromkeys(boxes, _merged(group.title, role, boxes))
    smaller = _rehoused(scene, home)
    if len(smaller.arrows) > 2 * limit:
        smaller.arrows = _without_shortcuts(smaller.arrows)
    smaller.note = f"{len(scene.boxes):,} boxes folded into {len(smaller.boxes)}; limit= shows more"
    return smaller, home


def with_updates_folded(scene: Scene) -> Scene:
    """Each optimizer's step as one box above the gradient, with what only that step uses."""
    home = {box: box for box in scene.boxes}
    writes = [op for box in scene.boxes for op in box.ops if op.definition.effect is Effect.WRITE]
    users: dict[Box, set[Box]] = defaultdict(set)
    for arrow in scene.arrows:
        users[arrow.source].add(arrow.target)
    plain = [box for box in scene.boxes if box.ops and not box.lane]
    plain.sort(key=lambda box: -number_of(box.ops[0]))
    for scope in dict.fromkeys(m[1] for op in writes if (m := _UPDATE.match(op.name))):
        inside = {box for box in plain if f"{box.ops[0].name}/".startswith(f"{scope}/")}
        for box in plain:
            if users[box] and users[box] <= inside and not box.is_result and box.frame is None:
                inside.add(box)
        is_live = any(box.role != "pruned" for box in inside)
        step = _merged(scope, "forward" if is_live else "pruned", [b for b in plain if b in inside])
        givers = [arrow.source for arrow in scene.arrows if arrow.target in inside]
        trained = [b.title for b in givers if b not in inside and b.lines == ["variable"]]
        few = dict.fromkeys(trained)
        names = ", ".join(few) if 0 < len(few) <= 3 else counted(len(few), "variable")
        step.lines = [step.lines[0], f"updates {names}"]
        step.lane = max((box.lane for box in givers), default=0)
        step.flows_up = any(box.flows_up for box in givers)
        home |= dict.fromkeys(inside, step)
    smaller = _rehoused(scene, home)
    steps = set(smaller.boxes) - set(scene.boxes)
    smaller.arrows = [
        a for a in smaller.arrows if a.target not in steps or a.source.lines != ["variable"]
    ]
    return smaller if steps else scene


def _rehoused(scene: Scene, home: dict[Box, Box]) -> Scene:
    boxes = list(dict.fromkeys(home.values()))
    for box in boxes:
        box.beside = box.beside and home[box.beside]
    return Scene(boxes, _bundled(scene.arrows, home))


def _member(box: Box, reading: Reading) -> _Member:
    ops = box.ops or ([] if box.tensor is None else [box.tensor.op])
    if not ops:
        return _member(box.beside, reading)._replace(box=box) if box.beside else _Member(box, [], 0)
    op = ops[0]
    while (forward := reading.differentiated(op)) is not None:
        op = forward
    if reading.is_gradient(op) and op.outputs and (targets := reading.targets(op.outputs[0])):
        op = targets[-1 if box.is_result else 0].op
    return _Member(box, op.name.split("/"), number_of(op))


def _groups(root: _Group, limit: int) -> list[_Group]:
    groups = [root]
    while not all(group.is_leaf for group in groups):
        opened = [part for group in groups for part in group.parts()]
        if _cost(opened) > limit:
            return _with_largest_opened(groups, limit)
        groups = opened
    return groups


def _with_largest_opened(groups: list[_Group], limit: int) -> list[_Group]:
    """Where a whole level does not fit, only a scope that is most of the graph is opened."""
    size = sum(len(group.members) for group in groups)
    largest = max(groups, key=lambda group: len(group.members))
    if 2 * len(largest.members) <= size or (largest.depth and len(largest.members) <= LIMIT):
        return groups
    others = [group for group in groups if group is not largest]
    room = limit - _cost(others)
    if len(groups) > 1:
        return others + _groups(largest, room)
    return _runs(largest.parts(), min(room // _cost(groups), 10))


def _cost(groups: list[_Group]) -> int:
    return sum(len(group.sides()) for group in groups)


def _runs(parts: list[_Group], most: int) -> list[_Group]:
    size = math.ceil(len(parts) / max(most, 1))
    runs = [parts[start : start + size] for start in range(0, len(parts), size)]
    return [_joined(run) if len(run) > 1 else run[0] for run in runs]


def _joined(run: list[_Group]) -> _Group:
    title = f"{run[0].title} … {run[-1].title.rpartition('/')[2]}"
    return _Group(title, [member for part in run for member in part.members], run[0].depth)


def _merged(title: str, role: Role, boxes: list[Box]) -> Box:
    ops = [op for box in boxes for op in box.ops]
    common = ", ".join(name for name, _ in Counter(op.type for op in ops).most_common(3))
    lines = [counted(len(ops), "op"), common] if ops else [counted(len(boxes), role)]
    prefix = {"gradient": "gradient of ", "stack": "stacks of "}.get(role, "")
    return Box(
        prefix + title,
        role,
        _common_frame(boxes),
        lines,
        ops,
        beside=next((box.beside for box in boxes if box.beside), None),
        lane=boxes[0].lane,
        flows_up=2 * sum(box.flows_up for box in boxes) > len(boxes),
        is_result=any(box.is_result for box in boxes),
        is_folded=True,
    )


def _common_frame(boxes: list[Box]) -> Frame | None:
    chains = [box.frames[::-1] for box in {box.frame: box for box in boxes}.values()]
    return next((frame for frame in chains[0] if all(frame in chain for chain in chains)), None)


def _bundled(arrows: list[Arrow], home: dict[Box, Box]) -> list[Arrow]:
    """One arrow for each pair of boxes."""
    bundles: dict[Hashable, list[Arrow]] = defaultdict(list)
    for arrow in arrows:
        source, target = home[arrow.source], home[arrow.target]
        if source is not target:
            is_plain = source is arrow.source and target is arrow.target
            bundles[arrow if is_plain else (source, target, arrow.bond)].append(
                replace(arrow, source=source, target=target)
            )
    merged = []
    for first, *others in bundles.values():
        tensors = {arrow.tensor for arrow in (first, *others)} - {None}
        if len(tensors) > 1:
            first.tensor, first.lines = None, [counted(len(tensors), "tensor")]
        merged.append(first)
    return merged


def _without_shortcuts(arrows: list[Arrow]) -> list[Arrow]:
    """Leaves out the arrows that a longer path implies."""
    import networkx as nx

    links = nx.DiGraph((a.source, a.target) for a in arrows if a.bond != "origin")
    condensed = nx.condensation(links)
    place, needed = condensed.graph["mapping"], nx.transitive_reduction(condensed)
    return [
        arrow
        for arrow in arrows
        if arrow.bond == "origin"
        or place[arrow.source] == place[arrow.target]
        or needed.has_edge(place[arrow.source], place[arrow.target])
    ]
