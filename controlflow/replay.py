"""Builds a body's ops a second time, to compute its values again from a given state.

Nothing with an effect is repeated. Where such an op gave a value, as `py_func` or a variable
does, the replay reads what the forward loop stacked of it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from autodiff.base.internals import internals
from autodiff.controlflow.subgraphs import (
    COND,
    WHILE,
    BranchBody,
    LoopBody,
    bodies_of,
    complete_cond,
)
from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.building import CAPTURE, add_op, building_in, capture
from autodiff.graph.composites import PARAMETER
from autodiff.graph.definitions import Definition, Link, node_of
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Function, Operation, Tensor, refine_shape
from autodiff.ops.lists.lists import HISTORY_READ

Lookup = Callable[[Tensor], Tensor]


class _Replayed(Definition):
    def links(self, op: Operation) -> Iterator[Link]:
        replayed, stacked = op.inputs
        yield Link(node_of(replayed), op, carries_value=False)
        yield Link(node_of(stacked), op, is_needed=False)


REPLAYED = _Replayed("Replayed", lambda replayed, stacked: stacked)
"""A value from a replay, which is differentiated as if it had been read from its history.

So higher orders work as for any loop, and no run fills that history.
"""


@gradient_of(REPLAYED, linear=True)
def ReplayedGrad(op: Operation, grad: Tensor) -> Grads:
    return None, grad


def build_again(op: Operation, inputs: list[Tensor]) -> list[Tensor]:
    again = add_op(op.graph, op.definition, inputs, op.attributes, None)
    internals(again).gradient_name = internals(op).gradient_name
    for old, new in zip(op.outputs, again.outputs, strict=True):
        if not old.spec.depth:
            refine_shape(new, old.spec.shape)
    return again.outputs


class Replay:
    """Called with a tensor of the `original` body, it gives that tensor's twin in `body`."""

    def __init__(
        self,
        original: Function,
        body: Function,
        state: Mapping[Tensor, Tensor],
        recorded: Lookup,
        outer: Lookup = lambda tensor: tensor,
    ) -> None:
        """`recorded` gives the value that a tensor had, and `outer` the twin of a captured one."""
        self.body = body
        self._original = original
        self._twins = dict(state)
        self._recorded = recorded
        self._outer = outer
        self._inner: dict[Function, Replay] = {}
        self._done = 0

    def __call__(self, tensor: Tensor) -> Tensor:
        # Building a gradient adds ops and outputs to the original, so there may be more each time.
        while self._done < len(self._original.ops):
            self._done += 1
            op = self._original.ops[self._done - 1]
            with building_in(self.body, forward_op=op, overrides={}):
                for y, twin in zip(op.outputs, self._outputs(op), strict=False):
                    # A function's rule uses tensors of the original body, so derivatives of its
                    # results must go through that one.
                    is_ruled = internals(op).gradient_function or y in internals(op.graph).stand_ins
                    self._twins[y] = REPLAYED(twin, self._recorded(y)) if is_ruled else twin
        return self._twin(tensor)

    def _twin(self, tensor: Tensor) -> Tensor:
        if tensor not in self._twins:
            self._twins[tensor] = self._later_output(tensor)
        return self._twins[tensor]

    def _outputs(self, op: Operation) -> list[Tensor]:
        if op.definition is PARAMETER:
            return []
        if op.definition is CAPTURE:
            return [capture(self.body, self._outer(op.inputs[0]))]
        if op.definition is WHILE:
            return self._loop(op, op.attributes["body"])
        if op.definition is COND:
            return self._branches(op)
        if op.definition.passes_through:
            return [self._twin(op.inputs[0])]
        if internals(op).gradient_function is not None:
            return list(map(self._twin, op.inputs[: len(op.outputs)]))
        if op.definition.effect in (Effect.NONE, Effect.CHECK):
            return build_again(op, list(map(self._twin, op.inputs)))
        return [capture(self.body, self._recorded(output)) for output in op.outputs]

    def _loop(self, op: Operation, original: LoopBody) -> list[Tensor]:
        body = LoopBody(op.graph, [x.spec for x in original.state])
        state = dict(
            zip([original.counter, *original.state], [body.counter, *body.state], strict=True)
        )

        def recorded(tensor: Tensor) -> Tensor:
            with building_in(self.body):
                stack = self._recorded(original.history(tensor))
            return HISTORY_READ(stack, body.counter)

        inner = self._inner[original] = Replay(original, body, state, recorded, self._twin)
        following = [inner(variable.following) for variable in original.variables[1:]]
        # The last test of a loop leaves nothing on a stack, so count where effects may decide it.
        trip_count = self._recorded(original.trip_count) if has_recorded_values(original) else None
        with building_in(body):
            predicate = (
                inner(original.predicate) if trip_count is None else body.counter < trip_count
            )
        initial = [self._twin(variable.initial) for variable in original.variables[1:]]
        return body.complete(initial, predicate, following, "While").outputs

    def _branches(self, op: Operation) -> list[Tensor]:
        originals: tuple[BranchBody, ...] = op.attributes["branches"]
        shared = [k for k in originals[0].results if k in originals[1].results]
        bodies = [BranchBody(op.graph) for _ in originals]
        for original, body in zip(originals, bodies, strict=True):

            def recorded(tensor: Tensor, original: BranchBody = original) -> Tensor:
                with building_in(self.body):
                    return self._recorded(original.export(tensor))

            inner = self._inner[original] = Replay(original, body, {}, recorded, self._twin)
            body.give([inner(original.results[k]) for k in shared])
        return complete_cond(self._twin(op.inputs[0]), bodies, "Cond").outputs

    def _later_output(self, output: Tensor) -> Tensor:
        """The twin of a history or an export."""
        original = next(body for body in bodies_of(output.op) if output in body.kept)
        inner = self._inner[original]
        twin = inner(original.kept[output])
        assert isinstance(inner.body, LoopBody | BranchBody)
        return (
            inner.body.history(twin)
            if isinstance(inner.body, LoopBody)
            else inner.body.export(twin)
        )


class _Beside(Replay):
    """Builds ops again in their own body, on other inputs."""

    def __init__(self, body: Function, twins: Mapping[Tensor, Tensor]) -> None:
        super().__init__(body, body, twins, lambda tensor: tensor)

    def _twin(self, tensor: Tensor) -> Tensor:
        return self._twins.get(tensor, tensor)


def built_again(op: Operation, twins: dict[Tensor, Tensor]) -> list[Tensor]:
    return _Beside(op.body, twins)._outputs(op)


def has_recorded_values(body: Function) -> bool:
    return any(
        op.definition.effect not in (Effect.NONE, Effect.CHECK)
        or (op.definition.owns_bodies and any(map(has_recorded_values, bodies_of(op))))
        for op in body.ops
    )
