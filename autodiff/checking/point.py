"""What is checked, and where: y, the xs, and all that stays fixed while the xs move."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from autodiff.base.dtypes import is_differentiable
from autodiff.base.errors import FailedPreconditionError
from autodiff.base.internals import internals
from autodiff.base.origins import Origin
from autodiff.base.specs import Array
from autodiff.checking.foreign import ForeignCalls
from autodiff.checking.solvers import Solvers
from autodiff.gradients.builder import listed
from autodiff.gradients.registry import (
    RULES,
    Rule,
    answered_for,
    has_users_rule,
    passes_gradient,
    rule_name,
)
from autodiff.graph import analysis
from autodiff.graph.building import CAPTURE
from autodiff.graph.definitions import Node
from autodiff.graph.functions import functions_of, loop_of
from autodiff.graph.tensor import (
    Graph,
    Operation,
    Tensor,
    TensorLike,
    number_of,
    origin_of,
    out_of_reach,
    tensor_of,
)
from autodiff.ops.base.identities import STOP_GRADIENT
from autodiff.runtime.compiling import initial_state
from autodiff.runtime.feeds import Feed
from autodiff.runtime.fetches import flatten_feeds
from autodiff.runtime.session import Session, check_open, get_default_session, state_of
from autodiff.runtime.state import State


class Point:
    """The arguments of a check, and the variables, draws and data that its evaluations share."""

    def __init__(self, y: TensorLike, xs: Any, feed_dict: Any, session: Session | None) -> None:
        self.graph = graph = y.graph
        self.last_op = internals(graph).last_number
        """The number of the user's last op. Later ones are the checker's."""
        self.y = _checked(tensor_of(y), "y", graph)
        self.xs = _checked_xs(xs, graph)
        if feed_dict is not None and not hasattr(feed_dict, "items"):
            raise TypeError(f"feed_dict must be a dict from tensors to values, not {feed_dict!r}.")
        fed = flatten_feeds(graph, () if feed_dict is None else feed_dict.items())
        self.feeds = {tensor: Feed.of(tensor).array(value) for tensor, value in fed.items()}
        self._session = _session_for(graph, session)
        self.state = state_of(self._session).copy(()) if self._session else State()
        self.foreign = ForeignCalls()
        self.solvers = Solvers()
        self.overlooked: set[Operation] = set()
        """The ops in which a kink or a jump is too small to count."""
        self.offsets: dict[Tensor, Array] = {}
        """What is added to each x, once the check has moved on to a point close by."""
        self.lists_elements = False
        """Whether a report looks for all the elements that are wrong, and not only the worst."""
        self.evaluations = 0
        self._loans, self._borrowed = ExitStack(), set[str]()

    def variables(self, handles: Sequence[Tensor]) -> list[Array]:
        """The variables' values: those in the session, or without one their initial values."""
        values = self.state.values
        if missing := [handle.op.name for handle in handles if handle.op.name not in values]:
            session = self._session
            source = (
                state_of(session) if session else initial_state(self.graph, missing, self.feeds)
            )
            for op in (handle.op for handle in handles if "make" in handle.op.attributes):
                source.provide(op.name, op.attributes["make"])
            values.update(source.copy(missing).values | values)
            self._borrow(source)
        for op in (handle.op for handle in handles if handle.op.name not in values):
            message = f"The variable '{op.name}' is uninitialized; run its initializer first."
            raise FailedPreconditionError(None, op, f"{message}\n  in {origin_of(op)}")
        return [values[handle.op.name] for handle in handles]

    def _borrow(self, source: State) -> None:
        """Have each iterator take back what the check draws from it."""
        for name, value in list(source.values.items()):
            resource: Any = value.item() if value.dtype == object and not value.shape else None
            if hasattr(resource, "borrowed") and name not in self._borrowed:
                self._borrowed.add(name)
                self._loans.enter_context(resource.borrowed())

    def close(self) -> None:
        self._loans.close()

    def stops(self) -> list[Tensor]:
        """The fed tensors, whose values no longer come from their ops."""
        return [tensor for tensor in self.feeds if tensor.op.inputs]

    def overlooks(self, origin: Origin) -> bool:
        if not self.overlooked:
            return False
        sources = lineage(self.graph.get_operation_by_name(origin.name))
        return any(op in self.overlooked for s in sources for op in analysis.with_owners(s))

    def users_op(self, op: Operation) -> Operation:
        """The op itself if the user's graph has it, else the one that it was built for."""
        own = (source for source in lineage(op) if number_of(source) <= self.last_op)
        return next(own, self.y.op)


def lineage(op: Operation) -> Iterator[Operation]:
    """The op, the op in whose gradient it is, and so on."""
    source: Operation | None = op
    while source is not None:
        yield source
        source = internals(source).forward_op


def is_ours(rule: Rule | None) -> bool:
    return rule is None or str(getattr(rule.function, "__module__", "")).startswith("autodiff.")


def possible_solvers(graph: Graph, ops: Collection[Operation]) -> set[Operation]:
    """The loops in users' functions and rules that fill no list and undo no other loop."""
    in_functions = answered_for(graph.get_operations())

    def is_possible(loop: Operation) -> bool:
        (body,), source = functions_of(loop), internals(loop).forward_op
        return (
            (number_of(loop) in in_functions or (source is not None and has_users_rule(source)))
            and body.countdown is None
            and not (body.holds_write or any(x.spec.depth for x in body.parameters))
        )

    return {op for op in ops if loop_of(op) and is_possible(op)}


def held_stops(graph: Graph, ops: Collection[Operation]) -> set[Operation]:
    """The `stop_gradient` ops whose values are held fixed.

    One in a user's rule, or in the forward function of a `custom_gradient`, is not: the rule must
    give the true derivative all the same.
    """
    in_functions = answered_for(graph.get_operations())

    def is_held(stop: Operation) -> bool:
        # A gradient may build a forward op again, and then names the original as its forward op.
        for op in lineage(stop):
            if op.definition is not STOP_GRADIENT:
                return internals(op).gradient_function is None and is_ours(RULES.get(rule_name(op)))
            if number_of(op) in in_functions:
                return False
        return True

    stops = (op for op in ops if op.definition is STOP_GRADIENT and not passes_gradient(op))
    return set(filter(is_held, stops))


def ops_of(nodes: Iterable[Node]) -> set[Operation]:
    return set(map(analysis.op_of, nodes))


def uncaptured(tensor: Tensor) -> Tensor:
    while tensor.op.definition is CAPTURE:
        tensor = tensor.op.inputs[0]
    return tensor


def label(tensor: Tensor) -> str:
    return tensor.op.name if len(tensor.op.outputs) == 1 else tensor.name


def _checked(tensor: Tensor, what: str, graph: Graph) -> Tensor:
    if tensor.op.body is not internals(graph).top:
        raise ValueError(out_of_reach(tensor.op, graph))
    if not is_differentiable(tensor.dtype) or tensor.spec.depth:
        raise TypeError(
            f"{what} must be a float tensor or a complex one to have a gradient, but "
            f"'{tensor.name}' is {tensor.spec}.\n  in {origin_of(tensor.op)}"
        )
    return tensor


def _checked_xs(xs: Any, graph: Graph) -> list[Tensor]:
    tensors = [getattr(x, "handle", x) for x in listed(xs)]
    if not tensors:
        raise ValueError("xs is empty, so there is no gradient to check.")
    for x in tensors:
        if not isinstance(x, Tensor):
            raise TypeError(f"xs must be a list of tensors or variables, but it holds {x!r}.")
    return [_checked(x, "Each x", graph) for x in dict.fromkeys(tensors)]


def _session_for(graph: Graph, session: Session | None) -> Session | None:
    if session is None:
        default = get_default_session()
        session = default if default is not None and default.graph is graph else None
    elif not isinstance(session, Session):
        raise TypeError(f"session must be a tf.Session, not {session!r}.")
    elif session.graph is not graph:
        raise ValueError("The session runs another graph than the one that y is in.")
    if session is not None:
        check_open(session)
    return session
