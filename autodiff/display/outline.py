"""From fetches to a scene: a search back through the graph that steps over the bookkeeping.

A forward op is a box. The ops that one rule built share a box, in the row of the op that they
differentiate, and their arrows run upward. So the gradient is the forward pass in a mirror.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Hashable, Sequence

from autodiff.base.internals import internals
from autodiff.display.captions import Captions
from autodiff.display.pruning import live_nodes, nesting
from autodiff.display.reading import Reading, is_map
from autodiff.display.scene import Arrow, Bond, Box, Frame, Role, Scene
from autodiff.gradients.replay import REPLAYED
from autodiff.graph import analysis
from autodiff.graph.functions import (
    choice_of,
    exits,
    functions_of,
    innermost,
    kept_by,
    loop_of,
    loop_variable,
)
from autodiff.graph.tensor import Function, Graph, Operation, Tensor
from autodiff.ops.lists.lists import HISTORY_READ


class Outline:
    def __init__(
        self,
        graph: Graph,
        fetches: Sequence[Tensor | Operation],
        fed: Collection[Tensor] = (),
        *,
        shown: Collection[Tensor] = (),
        pruned: bool = False,
        detail: bool = False,
    ) -> None:
        """`shown` tensors get boxes, even if they are constants or identities."""
        self.live = live_nodes(graph, fetches, fed)
        self._live_ops = set(map(analysis.op_of, self.live))
        self._fed, self._pruned, self._detail = set(fed), pruned, detail
        differentiated = {source for op in self._live_ops if (source := internals(op).forward_op)}
        named = {*self._live_ops, *map(analysis.op_of, analysis.prune(differentiated))}
        constants = [x for x in fetches if isinstance(x, Tensor) and not x.op.inputs]
        self.reading = Reading(
            graph, graph.get_operations() if pruned else named, {*fed, *shown, *constants}
        )
        scopes = dict.fromkeys(map(self.reading.gradient_scope, graph.get_operations()))
        self._derivatives = [scope for scope in scopes if scope is not None]
        self._captions = Captions(self.reading, detail)
        self._boxes: dict[Hashable, Box] = {}
        self.box_of: dict[Operation, Box] = {}
        self.frames: dict[Function | Operation, Frame] = {}
        """For an op, the frame around all of its functions. A branch has its own in that."""
        self._arrows: dict[Hashable, Arrow] = {}
        self._waiting: deque[Operation] = deque()
        for fetch in fetches:
            self._add_result(fetch)
        if pruned:
            self._add_the_rest(graph)

    def scene(self) -> Scene:
        while self._waiting:
            self._link_inputs(self._waiting.popleft())
        for box in self._boxes.values():
            self._captions.write(box, self._fed)
        return Scene(list(self._boxes.values()), list(self._arrows.values()))

    def stack_box(self, base: Tensor) -> Box:
        """The box for the stack of a tensor's values, with the arrow that fills it."""
        if ("stack", base) not in self._boxes:
            box = Box(f"stack of {self.reading.name(base)}", "stack", tensor=base, lane=1)
            box.lines = ["one element at a time"] if any(map(is_map, nesting(base.op.body))) else []
            self._boxes["stack", base] = box
            composite = self.reading.differentiated(base.op)
            if composite is not None and composite.body is base.op.body:
                makers = [self._box(composite)]
            else:
                makers = [source for source, _ in self._sources(base)]
            for maker in makers:
                self._arrow(maker, box, "stack")
                box.beside = maker.beside or maker
        return self._boxes["stack", base]

    def _add_result(self, fetch: Tensor | Operation) -> None:
        if isinstance(fetch, Operation):
            for box in self._standing_for(fetch):
                box.is_result = True
            return
        op = self.reading.source(fetch).op
        if _is_seen_through(op) or len(op.outputs) > 1 or self.reading.is_gradient(op):
            sources = [source for source, _ in self._sources(fetch)]
            role: Role = "gradient" if self.reading.is_gradient(op) else "forward"
            box = Box(self._captions.result_title(fetch), role)
            box.lane, box.flows_up = self._lane(op), self._flows_up(op)
            is_sum = role == "gradient" and op in self.box_of and not self._captions.rule_of(op)
            box = self._box(op) if is_sum else self._boxes.setdefault(("result", fetch), box)
            for source in sources:
                self._arrow(source, box, "value")
        else:
            box = self._box(op)
        box.is_result, box.tensor = True, fetch

    def _add_the_rest(self, graph: Graph) -> None:
        """Start from each op that nothing uses. Rules leave some that are nobody's cotangent."""
        used = {x.op for op in graph.get_operations() for x in op.inputs}
        for op in internals(graph).top.ops:
            matters = not self.reading.is_gradient(op) or any(map(self.reading.targets, op.outputs))
            if op not in used and op not in self._live_ops and matters:
                self._standing_for(op)

    def _standing_for(self, op: Operation) -> list[Box]:
        """The boxes for an op that a fetch or a control input names."""
        results = [y for y in op.outputs if kept_by(y) is None]
        if op.definition.owns_functions:
            without_count = results[1:] if loop_of(op) else results
            results = [y for y in without_count if y in self.live] or results[-1:]
        return [box for y in results for box, _ in self._sources(y)] or [self._box(op)]

    def _link_inputs(self, op: Operation) -> None:
        box = self.box_of[op]
        if op.outputs and self._fed.issuperset(op.outputs) and not self._pruned:
            return
        if variable := loop_variable(op):
            self._link(variable.initial, box)
            self._link(variable.following, box, "next")
        elif (choice := choice_of(op)) is not None:
            self._link(choice, box, "control")
            for branch in functions_of(op):
                for output, result in exits(branch).items():
                    is_drawn = output in self.live or box.role == "pruned" or self._pruned
                    if is_drawn and output not in branch.kept:
                        self._link(result, box)
        else:
            for x in op.inputs:
                self._link(x, box, only_stacks=self._captions.is_at_hand(x, op))
        for control in op.control_inputs:
            for source in self._standing_for(control):
                self._arrow(source, box, "control")

    def _link(
        self, tensor: Tensor, box: Box, bond: Bond = "value", *, only_stacks: bool = False
    ) -> None:
        for source, carried in self._sources(tensor):
            if source.role == "stack":
                self._arrow(source, box, "stack")
            elif not only_stacks:
                self._arrow(source, box, bond, carried)

    def _sources(self, tensor: Tensor) -> list[tuple[Box, Tensor]]:
        """The boxes that a value comes from, each with the tensor that its arrow carries."""
        found, waiting, seen = [], [(tensor, tensor)], set()
        while waiting:
            x, carried = waiting.pop()
            x = self.reading.source(x)
            if x in seen or self.reading.is_bookkeeping(x):
                continue
            seen.add(x)
            if (stack := self._stack_behind(x)) is not None:
                found.append((stack, carried))
            elif (behind := self._passed_on(x)) is not None:
                is_final = loop_of(self.reading.source(carried).op) is not None
                waiting += [(y, carried if is_final else y) for y in behind]
            else:
                found.append((self._box(x.op), carried))
        return found

    def _stack_behind(self, tensor: Tensor) -> Box | None:
        op = tensor.op
        if op.definition is REPLAYED and op.body.mirror and op.body.mirror.checkpoints:
            return self._checkpoints(op.body.mirror)
        if op.definition is not HISTORY_READ or tensor not in op.body.originals:
            return None
        base = innermost(op.body.originals[tensor])
        return self.stack_box(base) if self.reading.is_telling(base) else None

    def _checkpoints(self, loop: Function) -> Box:
        if ("checkpoints", loop) not in self._boxes:
            lines = [f"at most {loop.checkpoints} states,", "the rest is replayed"]
            box = Box("checkpoints", "stack", lines=lines, lane=1)
            self._boxes["checkpoints", loop] = box
            for variable in loop.variables[1:]:
                box.beside = self._box(variable.current.op)
                self._arrow(box.beside, box, "stack")
        return self._boxes["checkpoints", loop]

    def _passed_on(self, tensor: Tensor) -> Sequence[Tensor] | None:
        """For a tensor that needs no box, those that it comes from."""
        op, reading = tensor.op, self.reading
        if tensor in self._fed:
            return None
        if op.definition is REPLAYED:
            return [op.body.originals.get(tensor, op.inputs[0])]
        if tensor in op.body.originals:
            return () if op.definition is HISTORY_READ else op.inputs
        if (kept := kept_by(tensor)) is not None:
            return [kept]
        if reading.is_indexing(op) and not self._detail:
            return op.inputs
        if loop := loop_of(op):
            variable = loop.variables[tensor.value_index]
            self._box(variable.current.op)
            last = reading.source(variable.following)
            is_made_inside = last.op.body is variable.current.op.body and last.op.inputs
            return [last if is_made_inside else variable.current]
        if _is_seen_through(op) or (op.definition.owns_functions and reading.is_gradient(op)):
            return [branch.results[tensor.value_index] for branch in functions_of(op)]
        return None

    def _box(self, op: Operation) -> Box:
        if op not in self.box_of:
            box = self._boxes.setdefault(self._captions.group(op), Box("", "pruned"))
            self.box_of[op] = box
            self._waiting.append(op)
            box.ops.append(op)
            if box.role == "pruned":
                box.role = self._role(op)
            if len(box.ops) == 1:
                self._place(op, box)
        return self.box_of[op]

    def _role(self, op: Operation) -> Role:
        if op not in self._live_ops:
            return "pruned"
        if self.reading.is_gradient(op):
            return "gradient"
        is_source = not op.inputs and op.outputs and loop_variable(op) is None
        return "input" if is_source or not self._fed.isdisjoint(op.outputs) else "forward"

    def _lane(self, op: Operation) -> int:
        scope = self.reading.gradient_scope(op)
        if scope is not None and scope not in self._derivatives:
            self._derivatives.append(scope)  # A gradient built since may have its own stacks.
        return 0 if scope is None else 2 + self._derivatives.index(scope)

    def _flows_up(self, op: Operation) -> bool:
        return not self._detail and self.reading.flows_up(op)

    def _place(self, op: Operation, box: Box) -> None:
        body = self._captions.home(op)
        box.frame = self._frame(body) if choice_of(op) is None else self._op_frame(op)
        box.lane, box.flows_up = self._lane(op), self._flows_up(op)
        if (forward := self._captions.rule_of(op)) is not None:
            partner = self._box(forward)
            self._arrow(box, partner, "origin")
            if not (self._detail or self.reading.is_gradient(forward)):
                box.beside = partner

    def _frame(self, body: Function) -> Frame | None:
        around = None if body.owner is None else self._op_frame(body.owner)
        if around is None or body.guard is None:
            return around
        title = "if true" if body.guard.holds else "if false"
        return self.frames.setdefault(body, Frame(title, around.role, around, body))

    def _op_frame(self, op: Operation) -> Frame:
        if op not in self.frames:
            loop, is_choice = loop_of(op), choice_of(op) is not None
            kind = "branch" if is_choice else "function"
            kind = kind if loop is None else "for each element" if is_map(loop) else "loop"
            frame = self.frames.setdefault(op, self._owner_frame(op, kind))
            if loop and not self.reading.is_gradient(op) and not is_map(loop):
                self._add_test(loop, frame)
            elif is_choice and not self.reading.is_gradient(op):
                self._box(op)
        return self.frames[op]

    def _add_test(self, loop: Function, frame: Frame) -> None:
        """A test of the loop's own variables goes in the frame's title. Any other has a box."""
        if (condition := self._captions.condition(loop)) is None:
            for test, _ in self._sources(loop.predicate):
                test.is_test = test.frame is frame
            return
        name = frame.title.removesuffix(" (loop)")
        frame.title = f"{name}: while {condition}".removeprefix("while: ")
        for x in loop.predicate.op.inputs:
            self._sources(x)

    def _owner_frame(self, op: Operation, kind: str) -> Frame:
        forward = self.reading.differentiated(op)
        name = self.reading.op_name(forward or op)
        if forward and self.reading.is_gradient(forward):
            first = internals(forward).forward_op or forward
            name = f"the gradient of {self.reading.op_name(first)}"
        noun = "gradient" if self.reading.gradient_scope(op) else "derivative"
        title = f"{noun} of {name}" if forward else f"{name} ({kind})"
        (body, *_) = functions_of(op)
        if body.mirror and is_map(body.mirror):
            title += ", recomputing"
        role = self._role(op)
        role = "forward" if role == "input" else role
        return Frame(title, role, self._frame(op.body), lane=self._lane(op))

    def _arrow(self, source: Box, target: Box, bond: Bond, tensor: Tensor | None = None) -> None:
        if source is not target:
            key = source, target, bond, None if tensor is None else self.reading.source(tensor)
            self._arrows.setdefault(key, Arrow(source, target, bond, tensor))


def _is_seen_through(op: Operation) -> bool:
    """Whether it has a frame and no box, since its functions leave no choice to show."""
    return op.definition.owns_functions and choice_of(op) is None
