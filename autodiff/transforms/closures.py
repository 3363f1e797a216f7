"""A user's function as a value that holds no tensor of the user's graph.

Before: ops in the user's graph, which use stand-ins for the arguments and any tensors around them.
After: a function in a graph of its own, whose parameters are the arguments and then those tensors.

So Python runs once, and the function can be built again and differentiated as often as a solver
needs. What it reads or draws is read or drawn once, outside. A user's gradient rule is a closure
too, so it is closed along with the op that has it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.base.specs import Spec
from autodiff.gradients.builder import gradients
from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.registry import has_users_rule
from autodiff.gradients.sweep import Observer, Paths, Sweep
from autodiff.graph import analysis
from autodiff.graph.building import CAPTURE, add_op, building_in, capture, open_function
from autodiff.graph.composites import traced
from autodiff.graph.copying import Copier, twin_parameters
from autodiff.graph.functions import PARAMETER, kept_by
from autodiff.graph.graph_basics import in_plain_letters
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Function, Graph, Operation, Tensor, number_of, origin_of
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import STOP_GRADIENT, with_shape
from autodiff.ops.base.problems import WITH_RULE
from autodiff.ops.base.sources import PLACEHOLDER, PLACEHOLDER_WITH_DEFAULT, zeros_like
from autodiff.ops.state.state import VARIABLE, handle_of
from autodiff.transforms.forward import forward_paths, pushed_forward

_DEEPEST_RULES = 4
"""A rule may call the function that it is the rule of, so closing rules must stop somewhere."""
_GIVEN = (CAPTURE, PARAMETER, PLACEHOLDER, PLACEHOLDER_WITH_DEFAULT, VARIABLE)


class Closed:
    """Calling it builds its ops in the open function, on one tensor for each parameter."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.inputs = [x.spec for x in function.parameters]
        self.outputs = [y.spec for y in function.results]
        self._pullbacks: dict[tuple[int, ...], Closed] = {}

    @staticmethod
    def of(build: Callable[..., Tensor | Sequence[Tensor]], inputs: Sequence[Spec]) -> Closed:
        # To the checker and to pictures, a gradient in here is a part of its solver's one step.
        return Closed(Observer().watch(lambda: traced(build, inputs)))

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        return self.built(self.function.results, inputs)

    def built(self, tensors: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
        """Any tensors of its top level, on these inputs."""
        pairs = zip(self.function.parameters, inputs, strict=True)
        twins = {own: with_shape(x, own.spec.shape) for own, x in pairs}
        instance = _Instance(self.function, open_function(inputs[0].graph), twins)
        return list(map(instance, tensors))

    def pullback(self, positions: Sequence[int]) -> Closed:
        """From the inputs and a cotangent for each result, to those of some inputs."""

        def build(*given: Tensor) -> list[Tensor]:
            inputs, seeds = given[: len(self.inputs)], given[len(self.inputs) :]
            xs, weights = [inputs[k] for k in positions], list(map(Cotangent, seeds))
            found = gradients(self(*inputs), xs, weights, unconnected_gradients="zero")
            return [with_shape(as_tensor(g), x.spec.shape) for g, x in zip(found, xs, strict=True)]

        if (key := tuple(positions)) not in self._pullbacks:
            self._pullbacks[key] = Closed.of(build, [*self.inputs, *map(_unknown, self.outputs)])
        return self._pullbacks[key]

    def pushforward(self, positions: Sequence[int]) -> Closed:
        """From the inputs and the tangents of some, to the results and then their tangents."""

        def build(*given: Tensor) -> list[Tensor]:
            inputs, directions = given[: len(self.inputs)], given[len(self.inputs) :]
            xs, ys = [inputs[k] for k in positions], self(*inputs)
            seeds = list(zip(xs, map(Cotangent, directions), strict=True))
            tangents = pushed_forward(forward_paths(xs, ys), seeds, "jvp/")
            return [*ys, *map(tangents.or_zeros, ys)]

        return Closed.of(build, [*self.inputs, *(self.inputs[k] for k in positions)])


def _unknown(spec: Spec) -> Spec:
    """A float's value must not be built into a function that is differentiated by it."""
    return spec.without_entries() if is_differentiable(spec.dtype) else spec


def stand_in(like: Tensor) -> Tensor:
    """An argument to trace a function on, of which nothing is known but its dtype and shape."""
    return PLACEHOLDER_WITH_DEFAULT(STOP_GRADIENT(like), shape=like.spec.shape)


class Closure(NamedTuple):
    function: Closed
    captures: list[Tensor]
    """What it takes after its arguments."""


def closure(arguments: Sequence[Tensor], results: Sequence[Tensor], depth: int = 0) -> Closure:
    """The function of all that has been built since the first of the arguments."""
    with Graph().as_default() as graph:
        top = internals(graph).top
        top.parameters = [PARAMETER(spec=_unknown(x.spec)) for x in arguments]
        closing = _Closing(arguments, top, depth)
        top.results = list(map(closing, results))
    return Closure(Closed(top), closing.captures)


class _Instance(Copier):
    """Copies only what is asked for, with its control dependencies, as the caller's own ops."""

    def __init__(
        self,
        original: Function,
        target: Function,
        twins: dict[Tensor, Tensor],
        outer: _Instance | None = None,
    ) -> None:
        super().__init__(original, target, twins, outer)
        self.around = outer
        self._copies: dict[Operation, Operation] = {}

    def __call__(self, tensor: Tensor) -> Tensor:
        return self.twin(tensor)

    def catch_up(self) -> None:
        """What is kept may be asked for later, and its inputs must come before the owner."""
        for tensor in list(self.original.kept.values()):
            self.twin(tensor)

    def twin(self, tensor: Tensor) -> Tensor:
        if tensor not in self.twins:
            self.copy_of(tensor.op)
        return super().twin(tensor)

    def copy_of(self, last: Operation) -> Operation:
        if last.body is not self.original and self.around is not None:
            return self.around.copy_of(last)
        stack = [last]
        while stack:
            op = stack[-1]
            waiting = [] if op in self._copies else self._waiting(op)
            stack += waiting
            if not waiting and stack.pop() not in self._copies:
                self.copy(op)
        return self._copies[last]

    def _waiting(self, op: Operation) -> list[Operation]:
        needed = [x.op for x in self.needs(op) if x not in self.twins and kept_by(x) is None]
        return [x for x in needed if x.body is self.original and x not in self._copies]

    def needs(self, op: Operation) -> Sequence[Tensor]:
        """The inputs to copy first, so that a long chain of ops takes no recursion."""
        return () if op.definition.owns_functions else op.inputs

    def copy(self, op: Operation) -> None:
        if not (op.outputs and all(y in self.twins for y in op.outputs)):
            with self.building(op):
                self.twins.update(zip(op.outputs, self.outputs(op), strict=False))
        newest = self.target.ops[-1] if not op.outputs else self.twins[op.outputs[0]].op
        self._copies[op] = newest

    def building(self, op: Operation) -> AbstractContextManager[None]:
        controls = tuple(map(self.copy_of, op.control_inputs))
        return building_in(self.target, overrides={}, controls=controls)

    def inside(self, original: Function, copy: Function) -> Copier:
        return _Instance(original, copy, twin_parameters(original, copy), self)


class _Inside(_Instance):
    """Copies a user's ops out of their graph."""

    depth: int

    def root(self) -> _Closing:
        assert isinstance(self.around, _Inside)
        return self.around.root()

    def inside(self, original: Function, copy: Function) -> Copier:
        return _Inside(original, copy, twin_parameters(original, copy), self)

    def needs(self, op: Operation) -> Sequence[Tensor]:
        is_replaced = op.definition.effect is Effect.READ or _stands_for(op) is not None
        return () if is_replaced else super().needs(op)

    def rule(self, op: Operation) -> Sequence[Tensor]:
        if op.definition.effect is Effect.WRITE:
            raise ValueError(
                "A solver calls its function as often as it needs to, so that may not write to a "
                f"variable, as the {origin_of(op)}\ndoes."
            )
        if op.definition.effect is Effect.READ:
            return [capture(self.target, self.root().read_outside(op))]
        if (original := _stands_for(op)) is not None:
            return [self.twin(original)]
        if has_users_rule(op) and op.definition is not WITH_RULE:
            return self._with_rule(op)
        return super().rule(op)

    def _with_rule(self, op: Operation) -> Sequence[Tensor]:
        results = [STOP_GRADIENT(y) for y in super().rule(op)]
        for y in results:
            internals(y.op.inputs[0].op).gradient_name = None
        xs = differentiated_inputs(op)
        try:
            rule, captures = closed_rule(op, self.root().depth + 1)
        except Exception as error:  # It matters only if the rule is needed.
            return WITH_RULE.build(
                *results, *map(self.twin, xs), problem=Ruled(len(results), error)
            ).outputs
        inputs = map(self.twin, [*xs, *captures])
        return WITH_RULE.build(*results, *inputs, problem=Ruled(len(results), rule)).outputs


def _stands_for(op: Operation) -> Tensor | None:
    found = internals(op.graph).stand_ins.get(op.outputs[0]) if op.outputs else None
    return None if found is None else found.original


class _Closing(_Inside):
    """The top level, where a tensor from before the function becomes one more parameter."""

    def __init__(self, arguments: Sequence[Tensor], target: Function, depth: int) -> None:
        twins = dict(zip(arguments, target.parameters, strict=True))
        super().__init__(arguments[0].op.body, target, twins)
        self.depth, self.captures = depth, list[Tensor]()
        self._first = number_of(arguments[0].op)
        self._moving = analysis.downstream(arguments, lambda node: True, by_order_too=True)

    def root(self) -> _Closing:
        return self

    def _is_outside(self, op: Operation) -> bool:
        effect = op.definition.effect
        if op.body is not self.original or number_of(op) < self._first:
            return True
        acts_once = effect in (Effect.OUTSIDE, Effect.WRITE) and op not in self._moving
        return op.definition in _GIVEN or effect is Effect.READ or (acts_once and bool(op.outputs))

    def twin(self, tensor: Tensor) -> Tensor:
        if tensor not in self.twins and self._is_outside(tensor.op):
            with building_in(self.target):
                self.twins[tensor] = PARAMETER(spec=_unknown(tensor.spec))
            self.target.parameters.append(self.twins[tensor])
            self.captures.append(tensor)
        return super().twin(tensor)

    def _waiting(self, op: Operation) -> list[Operation]:
        return [x for x in super()._waiting(op) if not self._is_outside(x)]

    def building(self, op: Operation) -> AbstractContextManager[None]:
        own = (x for x in op.control_inputs if not self._is_outside(x) or x.outputs)
        return building_in(self.target, overrides={}, controls=tuple(map(self.copy_of, own)))

    def copy_of(self, last: Operation) -> Operation:
        if not self._is_outside(last):
            return super().copy_of(last)
        return self.twin(last.outputs[0]).op if last.outputs else self.target.ops[0]

    def read_outside(self, op: Operation) -> Tensor:
        """The parameter for a read, or a random key, that an inner function has."""
        home, handles = self.original, list(map(handle_of, op.inputs))
        with internals(home.graph).building.changed(body=home):
            return self.twin(
                add_op(home.graph, op.definition, handles, op.attributes, None).outputs[0]
            )


def differentiated_inputs(op: Operation) -> list[Tensor]:
    """Those to which the op's rule may give a cotangent."""
    given = op.inputs[len(op.outputs) :] if internals(op).gradient_function else op.inputs
    return [x for x in dict.fromkeys(given) if is_differentiable(x.dtype)]


def closed_rule(op: Operation, depth: int = 0) -> Closure:
    """The op's gradient rule, from a cotangent for each output and then the outputs themselves, to
    a cotangent for each of the `differentiated_inputs`."""
    if depth > _DEEPEST_RULES:
        raise LookupError(
            f"In a solver's function, the rule of the {origin_of(op)}\ncalls functions with rules "
            f"of their own more than {_DEEPEST_RULES} deep, which is the limit."
        )
    xs = differentiated_inputs(op)

    def shares(seeds: Sequence[Tensor]) -> list[Tensor]:
        sweep = Sweep(Paths(xs, op.outputs, ()), f"{in_plain_letters(op.name)}_rule/")
        for y, seed in zip(op.outputs, seeds, strict=True):
            sweep.add(y, Cotangent(seed))
        sweep.run([op])
        return [zeros_like(x) if (g := sweep.result(x)) is None else as_tensor(g) for x in xs]

    with building_in(op.body, overrides={}):
        seeds = list(map(stand_in, op.outputs))
        return closure([*seeds, *op.outputs], Observer().watch(lambda: shares(seeds)), depth)


@dataclass(eq=False)
class Ruled:
    """The problem of a `WithRule`. Its inputs are the results, what the rule answers for, and
    what else the rule uses."""

    count: int
    rule: Closed | Exception

    def specs(self, *inputs: Spec) -> Sequence[Spec]:
        return inputs[: self.count]

    def solve(self, *inputs: Tensor) -> Sequence[Tensor]:
        return inputs[: self.count]

    def pull_back(
        self, op: Operation, grads: Sequence[Tensor | None], wanted: Sequence[bool]
    ) -> Sequence[Tensor | None]:
        if isinstance(self.rule, Exception):
            raise self.rule
        seeds = [zeros_like(y) if g is None else g for g, y in zip(grads, op.outputs, strict=True)]
        used = op.inputs[self.count + len(self.rule.outputs) :]
        return [*[None] * self.count, *self.rule(*seeds, *op.outputs, *used), *[None] * len(used)]
