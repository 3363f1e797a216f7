"""Builds a function's ops again for many elements at once, along a new first axis.

Before: a function from one element, and what all elements share, to its results.
After: ops from a block of elements to a block of each result.

Each op says in its declaration what becomes of it (`graph/batches.py`). One that does not is
applied to the elements one by one, in a `Map`. A loop or a branch stays one if all elements take
the same way through it. `vmap`, Jacobians and the vector lanes of a `Map` are all this transform.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from autodiff.base import dtypes
from autodiff.base.internals import internals
from autodiff.base.specs import Shape, Spec
from autodiff.controlflow.mapping import mapped
from autodiff.gradients.registry import RULES, passes_gradient, rule_name
from autodiff.graph import analysis
from autodiff.graph.batches import Blocks, Unbatchable, on_broadcast_axes
from autodiff.graph.building import CAPTURE, add_op, build_like, building_in, open_function
from autodiff.graph.composites import Composite, traced
from autodiff.graph.copying import Copier, twin_parameters
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.functions import (
    arguments_of,
    choice_of,
    complete_like,
    functions_of,
    give,
    kept_by,
    loop_of,
    open_like,
)
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import align_leading, broadcast_to
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import stop_gradient, with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import EXPAND_DIMS, reshape, shape, transpose
from autodiff.ops.math.reductions import reduce_any


def batched(
    function: Function,
    twins: Mapping[Tensor, Tensor],
    varying: Collection[Tensor],
    count: Tensor,
    *,
    as_lanes: bool = False,
    alike: Collection[Tensor] = (),
) -> list[Tensor]:
    """A block of each of the function's results, built in the open function.

    `twins` stand for its parameters, and are blocks for the `varying` ones. `count` is int32.
    The results in `alike` do not vary, and are given as they are.

    `as_lanes` is for results that are never differentiated, from ops that cannot fail. Elements may
    then take different ways, since each can be taken through all of them. No op gets a `Map`.
    """
    plan = _Plan(count, _varying(varying), set(varying), as_lanes)
    batching = _Batching(function, open_function(count.graph), dict(twins), plan)
    for y in function.results:
        batching(y)
    return [batching.twin(y) if y in alike else batching.block(y) for y in function.results]


def passes_values(node: Node) -> bool:
    """The elements have one shape, so what reads only that is the same for all of them."""
    return not analysis.op_of(node).definition.reads_only_shape


def op_without_rule(function: Function, varying: Collection[Tensor]) -> Operation | None:
    """The first op between these tensors and the results that can only take one element."""
    between = analysis.between(varying, function.results, passes_values)
    for op in analysis.ops_as_built(between):
        definition = op.definition
        if definition.batching or definition.elementwise or definition.passes_through:
            continue
        if isinstance(definition, Primitive) and definition.effect in (Effect.NONE, Effect.OUTSIDE):
            return op
        if isinstance(definition, Composite):
            inner = definition.expansion([x.spec for x in op.inputs], op.attributes)
            pairs = zip(inner.parameters, op.inputs, strict=True)
            if op_without_rule(inner, [own for own, x in pairs if node_of(x) in between]):
                return op
    return None


@dataclass
class _Plan:
    count: Tensor
    varying: set[Node]
    """All that may differ among the elements. A loop must know that before its body is built."""
    blocks: set[Tensor]
    """The tensors whose twins are blocks. That of a list is a list of blocks."""
    as_lanes: bool


def _varying(starts: Collection[Tensor]) -> set[Node]:
    def is_list(node: Node) -> bool:
        return any(x.spec.depth for x in analysis.tensors_of(node)[:1])

    known = set(starts)
    while True:
        found = analysis.downstream(known, passes_values, by_order_too=True)
        lists = [analysis.tensors_of(node)[0] for node in found if is_list(node)]
        earlier = filter(is_list, analysis.upstream(lists, is_list))
        more = {analysis.tensors_of(node)[0] for node in earlier if node not in found}
        loops = (loop_of(node) for node in found if isinstance(node, Operation))
        more.update(x for loop in loops if loop for x in loop.parameters)
        if more <= known:
            return found
        known |= more


class _Batching(Copier):
    def __init__(
        self,
        original: Function,
        target: Function,
        twins: dict[Tensor, Tensor],
        plan: _Plan,
        outer: Copier | None = None,
    ) -> None:
        super().__init__(original, target, twins, outer)
        self.plan = plan

    def varies(self, x: Tensor) -> bool:
        kept = kept_by(x)
        return x in self.plan.blocks or (kept is not None and self.varies(kept))

    def block_shape(self, sizes: Shape) -> Shape:
        (known,) = self.plan.count.spec.integers or (None,)
        return None if sizes is None else (known, *sizes)

    def block(self, x: Tensor) -> Tensor:
        twin = self.twin(x)
        if self.varies(x):
            return twin
        if x.spec.depth or x.spec.rank is None:
            raise Unbatchable
        repeated = broadcast_to(twin, concat([[self.plan.count], shape(twin)], 0))
        return with_shape(repeated, self.block_shape(x.spec.shape))

    def _as_planned(self, x: Tensor, place: Tensor) -> Tensor:
        """The twin of `x`, in the form that the twin of `place` has."""
        return self.block(x) if node_of(place) in self.plan.varying else self.twin(x)

    @contextmanager
    def building(self, op: Operation) -> Iterator[None]:
        around = internals(self.target.graph).building
        controls = around.controls if around.body is self.target else ()
        forward_op = internals(op).forward_op if op.graph is self.target.graph else None
        with building_in(
            self.target,
            controls=controls,
            overrides={},
            forward_op=forward_op or around.forward_op,
            original=op if self._names_ops(op) else around.original,
        ):
            yield

    def _names_ops(self, op: Operation) -> bool:
        """An op of an expansion has no line of its own, so its twin takes the composite's."""
        return op.graph is self.target.graph or internals(op).origin is not None

    def outputs(self, op: Operation) -> Sequence[Tensor]:
        if op.definition is CAPTURE and self.varies(op.inputs[0]):
            self.plan.blocks.update(op.outputs)
        if not op.definition.owns_functions:
            return super().outputs(op)
        if op in self.plan.varying and not self.plan.as_lanes:
            raise Unbatchable
        if (loop := loop_of(op)) is not None:
            outputs = self._loop(op, loop)
        else:
            outputs = self._every_branch(op) if op in self.plan.varying else self._branches(op)
        self.plan.blocks.update(
            y for y in op.outputs if y in self.plan.varying and kept_by(y) is None
        )
        return outputs

    def inside(self, original: Function, copy: Function) -> _Batching:
        inner = _Batching(original, copy, twin_parameters(original, copy), self.plan, self)
        self.inner[original] = inner
        return inner

    def results_for(self, places: Sequence[Tensor]) -> list[Tensor]:
        """The twins of the function's results, which go to these places."""
        with building_in(self.target):
            for x in self.original.results:
                self(x)
            return list(map(self._as_planned, self.original.results, places))

    def _branches(self, op: Operation) -> Sequence[Tensor]:
        copies = [open_like(original, self.target.graph, []) for original in functions_of(op)]
        for original, copy in zip(functions_of(op), copies, strict=True):
            give(copy, self.inside(original, copy).results_for(op.outputs))
        return complete_like(op, copies, map(self.twin, arguments_of(op))).outputs

    def _every_branch(self, op: Operation) -> Sequence[Tensor]:
        choice = choice_of(op)
        assert choice is not None
        sides = (self.inside(one, self.target).results_for(op.outputs) for one in functions_of(op))
        return [_chosen(self.block(choice), a, b) for a, b in zip(*sides, strict=True)]

    def _loop(self, op: Operation, body: Function) -> Sequence[Tensor]:
        moving = [x for x in body.parameters if x.op in self.plan.varying]
        self.plan.blocks.update(moving)
        specs = [self._block_spec(x.spec) if x in moving else x.spec for x in body.parameters]
        initial = list(map(self._as_planned, arguments_of(op), body.parameters))
        copy = open_like(body, self.target.graph, specs)
        inner = self.inside(body, copy)
        results, goes_on = inner.results_for(body.parameters), inner(body.predicate)
        with building_in(copy):
            results = [with_shape(y, spec.shape) for y, spec in zip(results, specs, strict=True)]
            if op in self.plan.varying:
                # An element that has finished keeps its state while the others go on.
                goes_on, copy.iteration = inner.block(body.predicate), copy.counter
                results = [_chosen(goes_on, *x) for x in zip(results, copy.parameters, strict=True)]
                goes_on = reduce_any(goes_on)
            give(copy, results, goes_on)
        return complete_like(op, [copy], initial).outputs

    def _block_spec(self, spec: Spec) -> Spec:
        return spec.without_entries()._replace(shape=self.block_shape(spec.shape))

    def rule(self, op: Operation) -> Sequence[Tensor]:
        is_new_list = any(y.spec.depth and node_of(y) in self.plan.varying for y in op.outputs)
        if not any(map(self.varies, op.inputs)):
            if is_new_list and all(y.spec.blank for y in op.outputs):
                self.plan.blocks.update(op.outputs)
            return super().rule(op)
        if any(x.spec.rank is None and not x.spec.depth for x in (*op.inputs, *op.outputs)):
            raise Unbatchable
        if op.definition.reads_only_shape:
            return self._measured(op)
        try:
            found = self._by_rule(op)
        except Unbatchable:
            found = self._one_by_one(op)
        self.plan.blocks.update(op.outputs)
        pairs = zip([found] if isinstance(found, Tensor) else found, op.outputs, strict=True)
        return [with_shape(block, self.block_shape(y.spec.shape)) for block, y in pairs]

    def _measured(self, op: Operation) -> Sequence[Tensor]:
        (x,) = op.inputs
        if x.spec.depth:
            return list(self._by_rule(op))
        # A broadcast scalar has the shape, and takes no memory.
        like = with_shape(broadcast_to(False, shape(self.twin(x))[1:]), x.spec.shape)
        return build_like(op, [like]).outputs

    def _by_rule(self, op: Operation) -> Blocks:
        definition, batch = op.definition, _OneOp(self, op)
        if definition.batching is not None:
            with suppress(Unbatchable):
                blocks: Blocks = definition.batching(batch, *op.inputs, **op.attributes)
                return blocks
        elif definition.elementwise and op.inputs[0].spec.depth:
            return batch.again(*map(self.twin, op.inputs))
        elif definition.elementwise:
            return on_broadcast_axes(batch, *op.inputs)
        if not isinstance(definition, Composite) or RULES.get(rule_name(op)) is not None:
            raise Unbatchable
        return batch.expanded() if passes_gradient(op) else [*map(stop_gradient, batch.expanded())]

    def through(self, function: Function, inputs: Sequence[Tensor]) -> list[Tensor]:
        given = dict(zip(function.parameters, inputs, strict=True))
        twins = {own: self.twin(x) for own, x in given.items()}
        varying = [own for own, x in given.items() if self.varies(x)]
        return batched(function, twins, varying, self.plan.count, as_lanes=self.plan.as_lanes)

    def _one_by_one(self, op: Operation) -> list[Tensor]:
        """Only where the results are sure to have one shape, and the op runs for its results."""
        is_plain = op.definition.effect is Effect.NONE and not self.plan.as_lanes
        has_list = any(x.spec.depth for x in (*op.inputs, *op.outputs))
        if has_list or not is_plain or not all(y.spec.is_static for y in op.outputs):
            raise Unbatchable

        def element(k: Tensor) -> list[Tensor]:
            inputs = [self.twin(x)[k] if self.varies(x) else self.twin(x) for x in op.inputs]
            pairs = zip(build_like(op, inputs).outputs, op.outputs, strict=True)
            return [with_shape(new, y.spec.shape) for new, y in pairs]

        return mapped(self.plan.count, element)


def _chosen(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    if a.spec.depth or not (a.spec.is_static and a.spec.shape == b.spec.shape):
        raise Unbatchable
    return where_v2(align_leading(condition, a), a, b)


class _OneOp:
    """The `Batch` that an op's rule gets."""

    def __init__(self, batching: _Batching, op: Operation) -> None:
        self._batching, self._op = batching, op
        self.count = batching.plan.count
        self.results: Sequence[Spec] = [y.spec for y in op.outputs]
        self.varies, self.block = batching.varies, batching.block

    def aligned(self, x: Tensor, rank: int) -> Tensor:
        twin, missing = self._batching.twin(x), rank - (x.spec.rank or 0)
        if not self.varies(x) or missing <= 0:
            return twin
        return EXPAND_DIMS(twin, as_indices(list(range(1, missing + 1))))

    def shared(self, x: Tensor) -> Tensor:
        if self.varies(x):
            raise Unbatchable
        return self._batching.twin(x)

    def axes(self, x: Tensor) -> Tensor:
        axes = self.shared(x)
        return axes + cast(axes >= 0, axes.dtype)

    def prefixed(self, first: Tensor | int, x: Tensor) -> Tensor:
        rest = self.shared(x)
        rest = rest if rest.spec.rank == 1 else reshape(rest, [-1])
        return concat([reshape(cast(as_tensor(first), rest.dtype), [1]), rest], 0)

    def moved(self, block: Tensor, source: int, target: int) -> Tensor:
        if block.spec.rank is None:
            raise Unbatchable
        order = list(range(block.spec.rank))
        order.insert(target % len(order), order.pop(source))
        return block if order == sorted(order) else transpose(block, order)

    def folded(self, block: Tensor) -> Tensor:
        sizes = shape(block)
        return reshape(block, concat([[self.count * sizes[1]], sizes[2:]], 0))

    def unfolded(self, rows: Tensor, like: Tensor) -> Tensor:
        return reshape(rows, concat([shape(like)[:2], shape(rows)[1:]], 0))

    def numbers(self, rank: int) -> Tensor:
        return reshape(sources.range(self.count, dtype=dtypes.int64), [self.count, *[1] * rank])

    def again(self, *inputs: Tensor, **changes: Any) -> list[Tensor]:
        op = self._op
        return add_op(
            self.count.graph, op.definition, inputs, op.attributes | changes, None
        ).outputs

    def through(self, function: Callable[..., Blocks], *inputs: Tensor) -> list[Tensor]:
        return self._batching.through(traced(function, [x.spec for x in inputs]), inputs)

    def expanded(self) -> list[Tensor]:
        op = self._op
        assert isinstance(op.definition, Composite)
        expansion = op.definition.expansion([x.spec for x in op.inputs], op.attributes)
        return self._batching.through(expansion, op.inputs)
