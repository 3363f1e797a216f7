"""What a picture holds, before it has a layout: boxes, arrows between them, and frames around."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from autodiff.graph.tensor import Function, Operation, Tensor

Role = Literal["input", "forward", "gradient", "stack", "pruned"]
Bond = Literal["value", "next", "origin", "stack", "control"]
"""`next` returns to a loop variable, and `origin` points from a gradient to its forward op."""


@dataclass(eq=False)
class Frame:
    title: str
    role: Role
    parent: Frame | None = None
    body: Function | None = None
    lane: int = 0


@dataclass(eq=False)
class Box:
    title: str
    role: Role
    frame: Frame | None = None
    lines: list[str] = field(default_factory=list)
    ops: list[Operation] = field(default_factory=list)
    beside: Box | None = None
    """The forward box whose row it shares."""
    lane: int = 0
    """From left to right: the forward pass, the stacks, and each gradient in turn."""
    flows_up: bool = False
    is_result: bool = False
    is_folded: bool = False
    is_test: bool = False
    """It decides whether its loop goes on."""
    tensor: Tensor | None = None
    """The tensor whose value it shows: a result's, or that of which it is the stack."""

    @property
    def frames(self) -> list[Frame]:
        """Those around it, from the outside in."""
        frames, frame = list[Frame](), self.frame
        while frame is not None:
            frames, frame = [frame, *frames], frame.parent
        return frames


@dataclass(eq=False)
class Arrow:
    source: Box
    target: Box
    bond: Bond = "value"
    tensor: Tensor | None = None
    lines: list[str] = field(default_factory=list)

    @property
    def role(self) -> Role:
        if "pruned" in (self.source.role, self.target.role) and self.bond != "origin":
            return "pruned"
        if self.bond == "stack":
            return "stack"
        return "gradient" if self.source.role == "gradient" else "forward"


@dataclass
class Scene:
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    note: str = ""

    def frames(self) -> list[Frame]:
        """Each after those around it."""
        return list(dict.fromkeys(frame for box in self.boxes for frame in box.frames))
