"""One call of a function as a graph with feeds, for the checker, the pictures and SymPy.

The graph is made for one use, so its ops can take the names of the user's parameters and variables.
There is no epilogue, so nothing changes outside, and each generator is put back.
"""

from __future__ import annotations

import contextlib
import inspect
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from autodiff.base.internals import internals
from autodiff.base.origins import user_line
from autodiff.graph import analysis
from autodiff.graph.building import CAPTURE, is_in_graph
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.functions import loop_of
from autodiff.graph.tensor import Graph, Operation, Tensor, number_of
from autodiff.ops.base.conversion import CONST
from autodiff.ops.base.effects import REQUIRE
from autodiff.ops.base.identities import ENSURE_SHAPE, IDENTITY
from autodiff.ops.base.sources import PLACEHOLDER
from autodiff.tracing import nests
from autodiff.tracing.calling import Call, Raised, completed, outcome_of, tracing, users_frames
from autodiff.tracing.evaluation import Failed, Unknown
from autodiff.tracing.functions import TransformedFunction
from autodiff.tracing.hooks import named
from autodiff.tracing.outside import MeetsTensor, Outside, Role
from autodiff.tracing.python.calls import call
from autodiff.tracing.staging.sealed import to_tensors
from autodiff.tracing.trace import CURRENT, GUARD_FAILS, Caution, Plan, Trace
from autodiff.tracing.values import Scalar, Traced
from autodiff.tracing.versions import rewind

Result = TypeVar("Result")
Path = tuple[Any, ...]
"""The position of an argument, and then the keys that lead to one of its leaves."""


class Leaf(NamedTuple):
    path: Path
    name: str
    """As the user would write it: `params['w']`."""
    value: Any


@dataclass
class TracedCall:
    graph: Graph
    result: Any
    """What the function returned, with a tensor for each array and number."""
    outputs: dict[str, Tensor]
    """Those tensors, by name."""
    arguments: dict[Path, Tensor]
    """The inputs for the floats among the arguments."""
    feeds: dict[Tensor, Any]
    """The values of those, of the draws, and of the arrays that the function read."""
    draws: list[Tensor]
    _trace: Trace

    @property
    def checks(self) -> list[Tensor]:
        """The graph holds only where these can be computed."""
        return self._trace.top.kept

    def _moved(self) -> set[Node]:
        return analysis.downstream(self.arguments.values(), lambda node: True)

    def unseen(self) -> str | None:
        """What may have taken a value that follows from the arguments, and left no guard."""
        is_apart = self._moved().isdisjoint(map(node_of, self._trace.peeked))
        return None if is_apart else self._trace.single_use

    def guards(self) -> list[Operation]:
        """Where Python took a value that follows from the arguments, and the graph kept it."""
        moved = self._moved()
        return [
            op
            for op in self.graph.get_operations()
            if op.definition is REQUIRE and op.attributes["message"] == GUARD_FAILS and op in moved
        ]

    def why_only_here(self) -> str | None:
        """Why the graph may not be the function for other floats in the arguments."""
        for guard in self.guards():
            return f"Python needs a value that depends on them, at {guard.line}"
        return self.unseen()

    def name_result(self, tensor: Tensor, name: str) -> None:
        """An op that has the name gives it up, unless it is an input."""
        state = internals(self.graph)
        if (holder := state.ops.get(name)) and holder.inputs:
            state.rename({holder: name})
        state.rename({tensor.op: name})

    def without_checks(self) -> TracedCall:
        """Change the graph so that no result waits for a check, and none shows as left over."""
        state, used = internals(self.graph), set(self.outputs.values())
        for op in self.graph.get_operations():
            op.control_inputs = []
            used.update(op.inputs)
        idle = {check.op for check in self.checks if check not in used}
        state.top.ops[:] = [op for op in state.top.ops if op not in idle]
        state.forget_dependencies()
        return self


def inspected(
    f: Any,
    args: Sequence[Any],
    use: Callable[[TracedCall], Result],
    *,
    by: Collection[Path] = (),
) -> Result:
    """What `use` makes of the graph of `f(*args)`. It may differentiate `by` these arguments.

    The rule of a `custom_gradient` is traced when a gradient is built, so `use` runs while the
    trace is still the current one, and is called again if that must begin again.
    """
    leaves, plan, caution = leaves_of(f, args), Plan(), Caution()

    def attempt() -> Result:
        with tracing(None, plan, caution) as world:
            traced = _traced(_Entry(f, args, leaves, by, world), world)
        rewind(list(world.rewinds.values()))
        world.joins_graph = True  # What only a rule reads from outside becomes a constant.
        with _resumed(world.trace):
            return use(traced)

    try:
        return completed(attempt)  # type: ignore[no-any-return]
    except MeetsTensor:
        raise TypeError(
            "The function uses a tensor. Give it arrays, or call it yourself and pass the tensor "
            f"that it returns.\n  at {user_line()}"
        ) from None


@contextlib.contextmanager
def _resumed(trace: Trace) -> Iterator[None]:
    token = CURRENT.set(trace)
    try:
        with trace.graph.as_default():
            yield
    finally:
        CURRENT.reset(token)


def leaves_of(f: Any, args: Sequence[Any]) -> list[Leaf]:
    """Those of all the arguments, named for the function's parameters."""
    if type(args) not in (tuple, list):
        raise TypeError(
            f"After a function comes the tuple of its arguments, such as (x,), not a "
            f"{type(args).__name__}.\n  at {user_line()}"
        )
    pairs = enumerate(zip(_parameter_names(f), args, strict=False))
    return [leaf for k, (name, x) in pairs for leaf in _leaves(Leaf((k,), name, x))]


def _parameter_names(f: Any) -> Iterator[str]:
    try:
        parameters = list(inspect.signature(f).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    fixed = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    rest = next((x.name for x in parameters if x.kind is x.VAR_POSITIONAL), None)
    others = (f"{rest or 'args'}[{k}]" for k in itertools.count(0 if rest else len(fixed)))
    return itertools.chain(fixed, others)


def _leaves(whole: Leaf) -> Iterator[Leaf]:
    if not nests.is_record(whole.value):
        yield whole
        return
    fields = getattr(whole.value, "_fields", None)
    for key, member in nests.members(whole.value).items():
        has_attributes = fields or not nests.is_container(whole.value)
        step = f".{fields[key] if fields else key}" if has_attributes else f"[{key!r}]"
        yield from _leaves(Leaf((*whole.path, key), whole.name + step, member))


def with_leaves(value: Any, leaves: Sequence[Any]) -> Any:
    """A new nest of this structure, which shares no container with it."""
    pending = iter(leaves)

    def rebuilt(part: Any) -> Any:
        if not nests.is_record(part):
            return next(pending)
        return nests.rebuilt(part, {key: rebuilt(x) for key, x in nests.members(part).items()})

    return rebuilt(value)


def is_float(value: Any) -> bool:
    is_numeric = type(value) in (float, complex, np.ndarray) or isinstance(value, np.generic)
    return is_numeric and np.asarray(value).dtype.kind in "fc"


def float_leaves(f: Any, args: Sequence[Any], argnums: Any = None) -> list[Leaf]:
    """Those to differentiate by: in the arguments at `argnums`, or with None in all."""
    leaves = leaves_of(f, args)
    positions = range(len(args)) if argnums is None else positions_of(argnums, args)
    found = [leaf for leaf in leaves if leaf.path[0] in positions and is_float(leaf.value)]
    if not found:
        raise TypeError(
            "There is no float or NumPy array of floats among the arguments to differentiate by. "
            f"An integer is held fixed, so write 2.0 for 2.\n  at {user_line()}"
        )
    return found


def positions_of(argnums: Any, args: Sequence[Any]) -> list[int]:
    given = list(argnums) if isinstance(argnums, tuple | list) else [argnums]
    if not all(isinstance(k, int | np.integer) and -len(args) <= k < len(args) for k in given):
        raise TypeError(
            f"argnums must be positions among the {len(args)} arguments, not {argnums!r}.\n  at "
            f"{user_line()}"
        )
    return [int(k) % len(args) for k in given]


def result_name(f: Any) -> str:
    """The function's name, and for `grad(loss)` `grad_loss`."""
    if isinstance(f, TransformedFunction):
        kind, inner = f._transform.name, result_name(f._function)  # noqa: SLF001
        return inner if kind == "jit" else f"{kind}_{inner}"
    name = str(getattr(f, "__name__", ""))
    return name if name.isidentifier() else "f"


class _Entry:
    """Calls the function with an input for each float among the arguments, however it is nested."""

    def __init__(
        self, f: Any, args: Sequence[Any], leaves: list[Leaf], by: Collection[Path], world: Outside
    ) -> None:
        self.name = result_name(f)
        self.arguments: dict[Path, Tensor] = {}
        self.names: dict[Tensor, str] = {}
        self._f, self._args, self._leaves, self._by, self._world = f, args, leaves, by, world

    def __call__(self) -> Any:
        world = self._world
        given = with_leaves(tuple(self._args), list(map(self._taken, self._leaves)))
        with world.trace.differentiating([self.arguments[path] for path in self._by]):
            result = call(world.take(self._f, world.prologue.root(self._f)), *given)
            return to_tensors(result, with_numbers=True)

    def _taken(self, leaf: Leaf) -> Any:
        role = Role.DIFFERENTIATED if is_float(leaf.value) else self._role(leaf.path[0])
        local = self._world.take(leaf.value, self._world.prologue.root(leaf.value), role)
        if isinstance(local, Traced) and local.tensor in self._world.feeds:
            named(local, leaf.name)
            if local.dtype.kind in "fc":
                self.arguments[leaf.path] = local.tensor
        return local

    def _role(self, position: int) -> Role:
        """An integer that `grad` differentiates by becomes a float."""
        if not isinstance(self._f, TransformedFunction):
            return Role.COPY
        role = self._f._call(self._args, {}).role(position)  # noqa: SLF001
        return role if role is Role.DIFFERENTIATED else Role.COPY


def _traced(entry: _Entry, world: Outside) -> TracedCall:
    trace = world.trace
    trace.names, trace.is_dry = entry.names, True
    result = outcome_of(Call(entry, lambda position: Role.COPY, (), {}), world)
    if type(result) is Raised:
        raise result.error.with_traceback(users_frames(result.error.__traceback__))
    trace.names = None
    leaves = _leaves(Leaf((), entry.name, result))
    outputs = {leaf.name: leaf.value for leaf in leaves if isinstance(leaf.value, Tensor)}
    if not outputs:
        raise TypeError(
            "The function must return arrays or numbers, but its result holds none. A sparse "
            f"matrix is not one.\n  at {user_line()}"
        )
    _make_checks(trace)
    of_outputs = {y: name for name, y in outputs.items() if y not in entry.names}
    _rename(trace.graph, entry.names | dict(_outside_names(world)) | of_outputs)
    feeds = {x: trace.evaluator.known[x] for x in world.feeds}
    draws = [x for draw in world.draws for x in draw.inputs]
    return TracedCall(trace.graph, result, outputs, entry.arguments, feeds, draws, trace)


def _make_checks(trace: Trace) -> None:
    """If one fails, a careful trace gives NumPy's own exception, or the path that handles it."""
    for check in trace.top.kept:
        try:
            trace.evaluator.value(check)
        except Failed:
            trace.take_care()
        except Unknown:
            pass


def _outside_names(world: Outside) -> Iterator[tuple[Tensor, str]]:
    """The inputs for globals, closures and attributes."""
    before = {id(entry.local): entry.before for entry in world.imports.values()}
    for place in world.fields.values():
        for leaf in _leaves(Leaf((), place.name, place.found[0])) if place.found else ():
            found = before.get(id(leaf.value))
            tensor = leaf.value.tensor if type(leaf.value) is Scalar else found
            if isinstance(tensor, Tensor) and tensor in world.feeds:
                yield tensor, leaf.name


def is_token(op: Operation) -> bool:
    """Whether it only hands on its input, as the tracer's ops do that mark or check a value."""
    return op.definition in (IDENTITY, ENSURE_SHAPE) and internals(op).gradient_name is None


def _rename(graph: Graph, names: dict[Tensor, str]) -> None:
    """The inputs have first choice of a name, and the rest follow in the order of building."""
    chosen: dict[Operation, str] = {}
    for tensor, name in [*_loop_variables(graph, names), *names.items()]:
        while is_token(tensor.op) or tensor.op.definition is CAPTURE:
            tensor = tensor.op.inputs[0]
        chosen.setdefault(tensor.op, name)
    ops = sorted(chosen, key=lambda op: (op.definition is not PLACEHOLDER, number_of(op)))
    internals(graph).rename({op: chosen[op] for op in ops if _may_be_named(op)})
    internals(graph).shows_lines = True


def _may_be_named(op: Operation) -> bool:
    """Pictures have their own names for gradients and loops, and write out a plain number."""
    is_number = op.definition is CONST and op.outputs[0].spec.rank == 0
    is_derived = internals(op).forward_op is not None or op.name.startswith("gradients")
    return is_in_graph(op) and not (is_number or is_derived or op.definition.owns_functions)


def _loop_variables(graph: Graph, names: dict[Tensor, str]) -> Iterator[tuple[Tensor, str]]:
    """Their names move from the loop to their ops. A constant array that starts one gets it too."""
    for body in filter(None, map(loop_of, graph.get_operations())):
        for variable, name in zip(body.variables[1:], body.names, strict=False):
            is_test = variable.current is body.predicate and name == "array"
            yield variable.current, "goes_on" if is_test else name.removeprefix("_ad_")
            if variable.initial.op.definition is CONST and variable.initial not in names:
                yield variable.initial, f"first_{name}"
        body.names = ()
