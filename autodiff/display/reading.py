"""Reads a graph as a student would: what each op is called, and which ops are only bookkeeping."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import accumulate

from autodiff.base import dtypes
from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.controlflow.recomputing import RECOMPUTE
from autodiff.gradients.counting import is_own_counter
from autodiff.gradients.registry import RULES, rule_name
from autodiff.graph.building import CAPTURE
from autodiff.graph.functions import PARAMETER, kept_by, loop_of, type_of
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Function, Graph, Operation, Tensor
from autodiff.ops.base.conversion import CONST
from autodiff.ops.base.identities import ENSURE_SHAPE, IDENTITY
from autodiff.ops.base.logic import AND, OR
from autodiff.ops.lists.lists import LIST_NEW
from autodiff.ops.state.state import READ, handle_of

_UNNAMED = re.compile(r"(.*/)?(Const|Exit|Merge|Identity|EnsureShape|Shape|Size|Rank)(_\d+)?")


def rule_title(op: Operation) -> str:
    """The name of the function that differentiates the op."""
    rule = RULES.get(rule_name(op))
    function = internals(op).gradient_function or (rule.function if rule else None)
    name = str(getattr(function, "__name__", "<lambda>"))
    if name != "<lambda>":
        return name
    if internals(op).gradient_function:
        return "custom_gradient"
    return internals(op).gradient_name or f"{op.type}Grad"


def is_map(body: Function) -> bool:
    """Whether its iterations are independent elements."""
    return body.owner is not None and type_of(body.owner).is_independent


def is_replayed(body: Function) -> bool:
    """Whether its gradient computes its values again."""
    is_recomputed = body.owner is not None and body.owner.definition is RECOMPUTE
    return is_recomputed or is_map(body) or bool(body.checkpoints)


def is_invariant(tensor: Tensor) -> bool:
    """Whether it is the same in each iteration of its loop, so that a run keeps it once."""
    loop = next((body for body in tensor.op.body.outward() if body.is_loop), None)
    waiting, seen = [tensor.op], set()
    while waiting and loop is not None:
        op = waiting.pop()
        if op in seen or not op.body.is_within(loop):
            continue
        seen.add(op)
        is_pure = op.definition.effect is Effect.NONE and not op.definition.owns_functions
        is_steady = op.definition is READ and not _is_written(handle_of(op.inputs[0]), loop)
        if op.definition is PARAMETER or not (is_pure or is_steady):
            return False
        waiting += [x.op for x in op.inputs]
    return loop is not None


def _is_written(handle: Tensor, loop: Function) -> bool:
    ops = handle.graph.get_operations() if loop.holds_write else ()
    writes = (op for op in ops if op.definition.effect is Effect.WRITE and op.body.is_within(loop))
    return any(handle_of(op.inputs[0]) is handle for op in writes)


def scope_of(op: Operation) -> str:
    """The name that the user gave a loop or a branch, which its op lies under."""
    return op.name.rpartition("/")[0] or op.name


class Reading:
    """`ops` are those that need names. `shown` tensors are never passed over or put inline."""

    def __init__(self, graph: Graph, ops: Iterable[Operation], shown: Collection[Tensor]) -> None:
        self.graph = graph
        self._fixed = set(shown)
        self._scopes: dict[Operation, str | None] = {}
        self._flags: dict[Tensor, bool] = {}
        self._targets: dict[Tensor, list[Tensor]] = {}
        for y in (y for op in graph.get_operations() for y in op.outputs):
            owners = internals(y).cotangent_of
            if owners and (scope := self.gradient_scope(self.source(y).op)):
                outside = (x for x in owners if self.gradient_scope(x.op) != scope)
                self._targets.setdefault(self.source(y), []).extend(outside)
        self._pairs = {(y, x) for y, group in self._targets.items() for x in group}
        self._shown = {*shown, *(x for _, x in self._pairs)}
        named = [op for op in ops if not self.is_gradient(op) and not self._is_alias(op)]
        self._endings = Counter(end for op in named for end in _endings(_path(op)))

    def gradient_scope(self, op: Operation) -> str | None:
        """The scope of the call of `gradients` that built the op, or None for a forward op.

        It is empty for the ops of other derivatives, such as forward mode's.
        """
        if op not in self._scopes:
            prefixes = accumulate(part + "/" for part in op.name.split("/")[:-1])
            found = (x for x in prefixes if x in internals(self.graph).gradient_scopes)
            self._scopes[op] = next(found, None if internals(op).forward_op is None else "")
        return self._scopes[op]

    def is_gradient(self, op: Operation) -> bool:
        return self.gradient_scope(op) is not None

    def differentiated(self, op: Operation) -> Operation | None:
        """The op whose rule built this one. A composite answers for the ops of its expansion."""
        forward, scope = internals(op).forward_op, self.gradient_scope(op)
        while forward and internals(forward).forward_op and self.gradient_scope(forward) == scope:
            forward = internals(forward).forward_op
        return forward

    def targets(self, tensor: Tensor) -> list[Tensor]:
        """The tensors whose cotangents this one adds to, in the order that it reached them."""
        return self._targets.get(self.source(tensor), [])

    def adds_to(self, cotangent: Tensor, tensor: Tensor) -> bool:
        return (self.source(cotangent), tensor) in self._pairs

    def flows_up(self, op: Operation) -> bool:
        """Whether the op runs against the forward pass. Each differentiation turns it around."""
        turns, current = 0, op
        while self.is_gradient(current):
            turns += 1 if self.gradient_scope(current) else 0
            if (forward := self.differentiated(current)) is None:
                break
            current = forward
        return turns % 2 == 1

    def is_bookkeeping(self, tensor: Tensor) -> bool:
        """Whether it is a literal, a map's index, or a gradient's flag, zero, counter or shape."""
        op = tensor.op
        if self.is_literal(tensor) or self.is_flag(tensor) or _is_element(tensor):
            return True
        is_zero = op.definition is LIST_NEW or op.name.rpartition("/")[2].startswith("zeros")
        is_count = is_own_counter(tensor)
        return self.is_gradient(op) and (is_zero or is_count or op.definition.reads_only_shape)

    def is_indexing(self, op: Operation) -> bool:
        """Whether the op is a gradient's arithmetic on shapes and indices."""
        is_plain = op.definition is not PARAMETER and not op.definition.owns_functions
        return self.is_gradient(op) and is_plain and all(y.dtype.is_integer for y in op.outputs)

    def is_telling(self, stacked: Tensor) -> bool:
        """Whether its stack holds the user's values: not shapes, trip counts or invariants."""
        is_own = not self.is_gradient(stacked.op) and loop_of(stacked.op) is None
        return (is_differentiable(stacked.dtype) or is_own) and not is_invariant(stacked)

    def _is_alias(self, op: Operation) -> bool:
        if op.definition is CAPTURE:
            return True
        if op.definition not in (READ, IDENTITY, ENSURE_SHAPE) or op.outputs[0] in self._fixed:
            return False
        is_plain = op.definition is READ or self.is_gradient(op) or _UNNAMED.fullmatch(op.name)
        return bool(is_plain) and not op.control_inputs and internals(op).gradient_name is None

    def source(self, tensor: Tensor) -> Tensor:
        """The tensor behind captures, reads of variables and unnamed identities."""
        while self._is_alias(tensor.op):
            tensor = tensor.op.inputs[0]
        return tensor

    def original(self, tensor: Tensor) -> Tensor:
        """As `source`, and from a value that a gradient recalls to the forward tensor itself."""
        while True:
            earlier = tensor.op.body.originals.get(tensor)
            if earlier is None:
                earlier = tensor.op.inputs[0] if self._is_alias(tensor.op) else kept_by(tensor)
            if earlier is None:
                return tensor
            tensor = earlier

    def is_literal(self, tensor: Tensor) -> bool:
        """Whether it is a small constant with no name, which a formula can hold."""
        op, spec = tensor.op, tensor.spec
        if op.definition is not CONST or tensor in self._shown:
            return False
        is_small = spec.rank == 0 or (spec.dtype.is_integer and spec.least_size <= 4)
        return is_small and (self.is_gradient(op) or bool(_UNNAMED.fullmatch(op.name)))

    def is_flag(self, tensor: Tensor) -> bool:
        """Whether it only says that a cotangent has been used, as it crosses a loop or a branch."""
        if tensor not in self._flags:
            waiting, verdict = [tensor], tensor.dtype is dtypes.bool
            while waiting and verdict:
                x = self.original(waiting.pop())
                definition = x.op.definition
                is_plumbing = definition in (PARAMETER, CONST, AND, OR) or definition.owns_functions
                verdict = self._flags.get(x, is_plumbing and self.is_gradient(x.op))
                if definition in (AND, OR) and x not in self._flags:
                    waiting += x.op.inputs
            self._flags[tensor] = verdict
        return self._flags[tensor]

    def op_name(self, op: Operation) -> str:
        """The shortest ending of the op's name that no other op shares."""
        if self.is_gradient(op):
            return "/".join(op.name.split("/")[-2:])
        return next((end for end in _endings(_path(op)) if self._endings[end] <= 1), op.name)

    def name(self, tensor: Tensor) -> str:
        tensor = self.original(tensor)
        op = tensor.op
        if tensor is op.body.countdown:
            return "iteration"
        if _is_element(tensor):
            return "element"
        if self.gradient_scope(op) and tensor.dtype is dtypes.bool:
            return "mask"
        if self.is_gradient(op) and (targets := self.targets(tensor)):
            return f"{self.name(targets[0])}.grad"
        if loop := loop_of(op):
            if tensor is loop.trip_count:
                return f"{self.op_name(op)}.trips"
            return f"last_{self.name(loop.variables[tensor.value_index].current)}"
        if self.gradient_scope(op) == "" and (forward := self.differentiated(op)):
            return f"{self.op_name(forward)}.derivative"
        results = [y for y in op.outputs if kept_by(y) is None]
        return self.op_name(op) + (f":{tensor.value_index}" if len(results) > 1 else "")


def _is_element(tensor: Tensor) -> bool:
    body = tensor.op.body  # That of a gradient has no op yet, while its steps are being watched.
    return is_map(body.mirror or body) and tensor is body.counter


def _path(op: Operation) -> str:
    """The op's name, which for a loop variable ends as the user's function calls it."""
    for tensor, name in zip(op.body.parameters, op.body.names, strict=False):
        if tensor.op is op and name != "_":
            return f"{scope_of(op)}/{name}"
    return scope_of(op) if op.definition.owns_functions else op.name


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in reversed(range(len(parts)))]
