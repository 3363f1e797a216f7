"""Sub-graphs: the body of a loop, a branch of a `cond`, or the top level of a graph."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

from autodiff.base.origins import user_line
from autodiff.graph.definitions import Definition
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor

if TYPE_CHECKING:
    from autodiff.graph.graph import Graph

CAPTURE = Definition("Capture", lambda outer: outer)
"""Stands inside a body for its input, a tensor of the enclosing body."""

DEEPEST_NESTING = 64
"""Builders and passes recurse once for each level, and must stay within Python's own limit."""


class Body:
    """The ops that run together, once for each iteration or whenever a branch is taken."""

    is_loop = False
    counter: Tensor
    """In a loop, the number of the iteration."""

    def __init__(self, graph: Graph, parent: Body | None) -> None:
        self.graph = graph
        self.parent = parent
        self.depth: int = 0 if parent is None else parent.depth + 1
        if self.depth > DEEPEST_NESTING:
            raise ValueError(
                f"Loops and branches are nested more than {DEEPEST_NESTING} deep, which is the "
                f"limit. For a long chain of conditions, use tf.case.\n  at {user_line()}"
            )
        self.owner: Operation | None = None
        """The `While` or `Cond`, once the body is complete."""
        self.captures: dict[Tensor, Tensor] = {}
        """From each outer tensor that the body uses to its stand-in."""
        self.kept: dict[Tensor, Tensor] = {}
        """From each output that a gradient added to the owner, to the tensor that it keeps."""
        self.ops: list[Operation] = []
        self.holds_write = False
        self.final_checks: list[Callable[[], None]] = []
        """To call once the owner is built."""
        self.mirror: Body | None = None
        """For the body of a gradient, the forward body."""
        self.originals: dict[Tensor, Tensor] = {}
        """From each value that `recall` has given to the tensor of `mirror` that it stands for."""
        self.recall: Callable[[Tensor], Tensor] = lambda tensor: tensor
        """Gives the value that a tensor of `mirror` had, as a tensor of this body."""

    def outward(self) -> Iterator[Body]:
        """This body and those around it."""
        body: Body | None = self
        while body is not None:
            yield body
            body = body.parent

    @property
    def is_in_loop(self) -> bool:
        return any(body.is_loop for body in self.outward())

    def visible(self) -> set[Body]:
        """The bodies whose tensors can be used here: those around it, and what they mirror."""
        return {body for around in self.outward() for body in (around, around.mirror) if body}

    @property
    def own_counters(self) -> Collection[Tensor]:
        """What numbers a loop's iterations for its histories. The user's function sees none."""
        return ()

    def first_value(self, tensor: Tensor) -> Tensor:
        """What a loop variable starts as. Any other tensor is returned."""
        return tensor

    def is_counting(self, tensor: Tensor) -> bool:
        """Whether the tensor is an integer that is known to differ in every iteration."""
        return False

    def is_within(self, other: Body) -> bool:
        return any(body is other for body in self.outward())

    def capture(self, tensor: Tensor) -> Tensor:
        """The tensor of this body that has the value of `tensor`."""
        if tensor.op.body is self:
            return tensor
        if tensor.op.body is self.mirror:
            return self.recall(tensor)
        if self.parent is None:
            raise ValueError(out_of_reach(tensor.op, self.graph))
        outer = self.parent.capture(tensor)
        if outer not in self.captures:
            with self.graph._building_in(self, forward_op=outer.op._forward_op):
                stand_in = self.graph._add_op(CAPTURE, (outer,), {}, "capture", local=False)
            self.captures[outer] = stand_in.outputs[0]
        return self.captures[outer]


def out_of_reach(op: Operation, graph: Graph) -> str:
    """Why an op cannot be used where it was."""
    if op.graph is not graph:
        return f"The {op._origin}\nbelongs to another graph. All inputs must come from one graph."
    place, maker = ("loop's body", "body") if op.body.is_loop else ("branch of a cond", "branch")
    return (
        f"The {op._origin}\nis inside a {place} and has no value outside it. "
        f"Return it from the {maker}, and use that result."
    )
