"""The records that refer to each other: `Tensor`, `Operation`, `Function` and `Graph`.

They hold state, and little behaviour: `building` adds to them, and `analysis` searches them.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from autodiff.base import nest
from autodiff.base.dtypes import DType
from autodiff.base.internals import internals
from autodiff.base.locks import lock_for
from autodiff.base.origins import Line, Origin, user_line
from autodiff.base.shapes import TensorShape, as_shape
from autodiff.base.specs import Spec, describe_shape, merge_shapes
from autodiff.graph.graph_basics import GraphBasics, Names, Naming, Scoping
from autodiff.graph.hooks import INSTALLED, Hooks
from autodiff.graph.op_types import OpType, Runs
from autodiff.graph.operators import Operators
from autodiff.graph.returning import Call

HOOKS: Hooks[Tensor] = INSTALLED

DEEPEST_NESTING = 64
"""Builders and passes recurse once for each level, and must stay within Python's own limit."""


class TensorLike(Operators["Tensor"]):
    """Whatever ops accept as one tensor."""

    __slots__ = ()
    _is_deferred = False
    """Whether it is a tensor in all but that its op is built only on first use."""

    if TYPE_CHECKING:

        @property
        def graph(self) -> Graph: ...
        @property
        def dtype(self) -> DType: ...
        def _as_tensor(self) -> Tensor: ...


def tensor_of(like: TensorLike) -> Tensor:
    return like._as_tensor()


class TensorInternals:
    asserted_shape = False
    """Whether `set_shape` added to the shape, which a run must then check."""
    is_promised = False
    """Whether that was the user's word, and did not follow from an op's own rule."""
    value_was_used = False
    """Whether the graph was built on the known value, so that a feed must not replace it."""
    cotangent_of: list[Tensor] | None = None
    """In a gradient, the tensors whose cotangents it adds to. Pictures are labelled with them."""


class Tensor(TensorLike):
    """One output of an operation.

    >>> tf.placeholder(tf.float32, [None, 3], name="x")
    <tf.Tensor 'x:0' shape=(?, 3) dtype=float32>
    """

    __slots__ = ("__dict__", "__weakref__", "_internals", "op", "spec", "value_index")

    def __init__(self, op: Operation, value_index: int, spec: Spec) -> None:
        self.op = op
        self.value_index = value_index
        self.spec = spec
        self._internals = TensorInternals()

    @property
    def graph(self) -> Graph:
        return self.op.graph

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.spec.shape)

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def device(self) -> str:
        return self.op.device

    def _as_tensor(self) -> Tensor:
        return self

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the shape. A run checks it."""
        internals(self).is_promised |= refine_shape(self, shape)

    def consumers(self) -> list[Operation]:
        return [op for op in self.graph.get_operations() if any(self is x for x in op.inputs)]

    def __copy__(self) -> Tensor:
        """A second object would be in no op's outputs, and so would have no gradient."""
        return self

    def __repr__(self) -> str:
        shape = describe_shape(self.spec.shape)
        return f"<tf.Tensor '{self.name}' shape={shape} dtype={self.dtype.name}>"

    def __str__(self) -> str:
        shape = "" if self.spec.shape is None else f"shape={describe_shape(self.spec.shape)}, "
        return f'Tensor("{self.name}", {shape}dtype={self.dtype.name})'


def refine_shape(tensor: Tensor, shape: Any) -> bool:
    """Add what an op's builder knows of its result's shape, and tell whether that was news."""
    try:
        merged = merge_shapes(tensor.spec.shape, as_shape(shape))
    except ValueError as error:
        raise ValueError(f"Cannot set the shape of '{tensor.name}': {error}.") from None
    if is_news := merged != tensor.spec.shape:
        tensor.spec = tensor.spec._replace(shape=merged)
        internals(tensor).asserted_shape = True
        internals(tensor.graph).reshaped.append(number_of(tensor.op))
    return is_news


class OpInternals:
    number: int
    """Its place in the order of building, which is also an order in which the ops can run."""
    has_left = False
    """Whether it was built as scratch, and has not been used since."""
    forward_op: Operation | None = None
    """For an op that a gradient rule built, the op that was being differentiated."""
    origin: Origin | None = None
    """For an op that was made from an instruction of a program, what errors say of that."""
    measured: Tensor | None = None
    """For a constant that stands for a static shape, size or rank, the tensor that has it."""
    gradient_name: str | None = None
    """The rule that `gradient_override_map` chose in place of the type's own."""

    gradient_function: Callable[..., Any] | None = None
    """A rule for this one op, which may use other tensors of its body."""
    function_ops = range(0)
    """The numbers of the ops that `gradient_function` answers for."""


class Operation:
    """One use of an op definition, with its inputs, attributes and outputs.

    >>> op = tf.add(1, 2, name="three").op
    >>> op.name, op.type, len(op.inputs)
    ('three', 'AddV2', 2)
    """

    device = ""
    control_inputs: list[Operation]
    line: Line

    def __init__(
        self,
        body: Function,
        definition: OpType,
        name: str,
        inputs: tuple[Tensor, ...],
        attributes: dict[str, Any],
    ) -> None:
        self.graph: Graph = body.graph
        self.body = body
        self.definition = definition
        self.name = name
        self.inputs = inputs
        self.attributes = attributes
        self.outputs: list[Tensor] = []
        self._internals = OpInternals()

    @property
    def type(self) -> str:
        return self.definition.name

    def values(self) -> tuple[Tensor, ...]:
        return tuple(self.outputs)

    def get_attr(self, name: str) -> Any:
        """Return an attribute as TensorFlow does: text as bytes, and a tuple as a list."""
        if name not in self.attributes and (dtype := self._dtype_attribute(name)):
            return dtype
        if name not in self.attributes:
            raise ValueError(
                f"Op '{self.name}' has no attribute '{name}'. It has {sorted(self.attributes)}."
            )
        value = self.attributes[name]
        if isinstance(value, str):
            return value.encode()
        return list(value) if isinstance(value, tuple) else value

    def _dtype_attribute(self, name: str) -> DType | None:
        """TensorFlow lists an op's dtypes among its attributes. T is that of the data."""
        given, made = ([x.dtype for x in group] for group in (self.inputs, self.outputs))
        if name == "dtype" or (name == "T" and (not given or (made and made[0] in given))):
            return made[0] if made else None
        return given[0] if name in ("T", "SrcT") and given else None

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        """Run this op in `session`, or else in the default session."""
        HOOKS.evaluate(self, feed_dict, session)

    def __copy__(self) -> Operation:
        return self

    def _repr_html_(self) -> str:
        return HOOKS.html(self)

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"


number_of: Callable[[Operation], int] = operator.attrgetter("_internals.number")


def origin_of(op: Operation) -> Origin:
    if (origin := internals(op).origin) is not None:
        return origin
    forward = internals(op).forward_op
    while forward is not None and (earlier := internals(forward).forward_op) is not None:
        forward = earlier
    return Origin(op.name, op.type, op.line, forward.name if forward else None)


class Guard(NamedTuple):
    """A function runs only if this tensor from outside it has this value."""

    predicate: Tensor
    holds: bool


class LoopVariable(NamedTuple):
    initial: Tensor
    current: Tensor
    """The parameter that carries it."""
    following: Tensor
    """The result that it is in the next iteration."""
    final: Tensor


class Function:
    """Ops that run together: a loop's body, a branch, an expansion, or the top level of a graph."""

    owner: Operation | None = None
    """The op that runs it, once that is complete."""
    guard: Guard | None = None
    holds_write = False
    mirror: Function | None = None
    """For a function of a derivative, the forward one, whose tensors it may use."""

    # For a function that repeats:
    predicate: Tensor
    """It runs while this holds. The ops of both the test and the step are its own."""
    counter: Tensor
    """The number of the iteration, which is carried before the parameters."""
    countdown: Tensor | None = None
    """In the loop of a gradient, the parameter that counts the other way, down to 0."""
    iteration: Tensor
    """Whichever of the two is the iteration of the user's own loop."""
    variables: Sequence[LoopVariable] = ()
    checkpoints = 0
    """The most copies of the state that its gradient may hold, or 0 to stack every iteration."""
    names: Sequence[str] = ()
    """What the user's function calls each parameter, where that is known."""

    def __init__(self, graph: Graph, parent: Function | None, runs: Runs = Runs.ONCE) -> None:
        self.graph, self.parent, self.runs = graph, parent, runs
        self.is_loop = runs is Runs.REPEATEDLY
        self.depth: int = 0 if parent is None else parent.depth + 1
        if self.depth > DEEPEST_NESTING:
            raise ValueError(
                f"Loops and branches are nested more than {DEEPEST_NESTING} deep, which is the "
                f"limit. For a long chain of conditions, use tf.case.\n  at {user_line()}"
            )
        self.parameters: list[Tensor] = []
        self.captures: dict[Tensor, Tensor] = {}
        """From each outer tensor that it uses to its stand-in."""
        self.ops: list[Operation] = []
        self.results: list[Tensor] = []
        self.kept: dict[Tensor, Tensor] = {}
        """From each output that `keep` added to the owner, to the tensor that it keeps."""
        self.keepers: dict[Tensor, Tensor] = {}
        """The same, the other way."""
        self.final_checks: list[Callable[[], None]] = []
        """To call once the owner is built."""
        self.originals: dict[Tensor, Tensor] = {}
        """From each value that `recall` has given to the tensor of `mirror` that it stands for."""
        self.recall: Callable[[Tensor], Tensor] = lambda tensor: tensor
        """Gives the value that a tensor of `mirror` had, as a tensor of this body."""

    def outward(self) -> Iterator[Function]:
        """This body and those around it."""
        body: Function | None = self
        while body is not None:
            yield body
            body = body.parent

    @property
    def is_in_loop(self) -> bool:
        return any(body.is_loop for body in self.outward())

    def visible(self) -> set[Function]:
        """The bodies whose tensors can be used here: those around it, and what they mirror."""
        return {body for around in self.outward() for body in (around, around.mirror) if body}

    @property
    def trip_count(self) -> Tensor:
        return self.variables[0].final

    def is_within(self, other: Function) -> bool:
        return other in self.outward()

    def __str__(self) -> str:
        return HOOKS.function_text(self)


def out_of_reach(op: Operation, graph: Graph) -> str:
    """Why an op cannot be used where it was."""
    origin = origin_of(op)
    if op.graph is not graph:
        return f"The {origin}\nbelongs to another graph. All inputs must come from one graph."
    places = {Runs.REPEATEDLY: ("loop's body", "body"), Runs.EITHER: ("branch of a cond", "branch")}
    place, maker = places.get(op.body.runs, ("function", "function"))
    return (
        f"The {origin}\nis inside a {place} and has no value outside it. "
        f"Return it from the {maker}, and use that result."
    )


class StandIn(NamedTuple):
    """What a tensor in the rule of a `custom_gradient` function is differentiated as."""

    original: Tensor
    function: Operation


class Building(Scoping):
    """Where and how this thread's next op is built."""

    def __init__(self, top: Function) -> None:
        super().__init__()
        self.body = top
        self.controls: tuple[Operation, ...] = ()
        self.call: Call[Operation] | None = None
        self.forward_op: Operation | None = None
        self.original: Operation | None = None
        """The op whose work new ops do, and whose line they take."""
        self.spare_variables: list[Any] = []
        self.variables_made: tuple[list[Any], ...] = ()
        self.is_scratch = False
        self.substitute: Callable[[Tensor], Tensor] | None = None
        """Gives the tensor that a new op gets in place of one that it was given."""


class GraphInternals(Naming):
    building: Building

    def __init__(self, graph: Graph) -> None:
        self.top = Function(graph, None)
        self.building = Building(self.top)
        self.lock = lock_for(self, "lock", GraphInternals.forget_dependencies)
        self.ops: dict[str, Operation] = {}
        self.names = Names()
        self.last_number = 0
        """That of the newest op. Unlike `version`, it also counts those that have left."""
        self.unlinked: list[Operation] = []
        """Ops that are new, or have a new output, since `analysis` last looked."""
        self.dependencies: Any = None
        self.variable_store: Any = None
        """What `get_variable` has made, once it has been called."""
        self.gradient_scopes: set[str] = set()
        """The name scopes that hold gradients."""
        self.stand_ins: dict[Tensor, StandIn] = {}
        self.has_had_scratch = False
        self.reshaped: list[int] = []
        """The number of the op behind each `set_shape`, which outdates programs that hold it."""
        self.shows_lines = False
        """It was traced from a function to be looked at, so a picture gives each op's line."""

    def rename(self, names: dict[Operation, str]) -> None:
        """Give ops any names, with a number after one that is taken. No program may hold them."""
        taken, counts = set(self.ops), dict[str, int]()
        for op, wanted in names.items():
            # A slash would begin a scope, and a colon the number of an output.
            op.name = name = wanted.replace("/", "_").replace(":", "_")
            while op.name in taken:
                counts[name] = counts.get(name, 0) + 1
                op.name = f"{name}_{counts[name]}"
            taken.add(op.name)
            self.names.reserve(op.name)
        self.ops = {op.name: op for op in self.ops.values()}

    def forget_dependencies(self) -> None:
        self.dependencies, self.unlinked = None, list(self.ops.values())


class Graph(GraphBasics):
    """A set of operations. New ops join the graph of their inputs, or else the default graph.

    >>> graph = tf.Graph()
    >>> with graph.as_default():
    ...     x = tf.constant(1.0, name="x")
    >>> graph.get_tensor_by_name("x:0") is x
    True
    """

    _internals: GraphInternals

    def __init__(self) -> None:
        super().__init__()
        self._internals = GraphInternals(self)

    def control_dependencies(
        self, control_inputs: Iterable[Any] | None
    ) -> AbstractContextManager[None]:
        """Make new ops run after these. None lifts the dependencies that hold."""
        if control_inputs is None:
            return self._controlled_by(())
        if not isinstance(control_inputs, Iterable):
            raise TypeError(f"The control inputs must come in a list: write [{control_inputs!r}].")
        ops = [op for item in control_inputs for op in self._controlling_ops(item)]
        return self._controlled_by(tuple(dict.fromkeys([*self._internals.building.controls, *ops])))

    @contextmanager
    def _controlled_by(self, controls: tuple[Operation, ...]) -> Iterator[None]:
        call = self._internals.building.call
        is_watched = call is not None and not call.is_in_exit(sys._getframe())
        with self._internals.building.changed(controls=controls):
            yield
        if call and is_watched:
            call.end_block(controls, sys._getframe())

    def _controlling_ops(self, item: Any) -> list[Operation]:
        is_bundle = isinstance(item, nest.Composite)
        parts = nest.components(item) if is_bundle else [self.as_graph_element(item)]
        ops = [part.op if isinstance(part, Tensor) else part for part in parts]
        visible = self._internals.building.body.visible()
        for op in ops:
            if op.body not in visible:
                raise ValueError(out_of_reach(op, self))
        return ops

    def as_graph_element(
        self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True
    ) -> Tensor | Operation:
        """Return the tensor or op of this graph that `obj` is, names or holds."""
        obj = obj._as_tensor() if isinstance(obj, TensorLike) and obj._is_deferred else obj
        element = self._named(obj) if isinstance(obj, str | bytes) else getattr(obj, "handle", obj)
        if not isinstance(element, Tensor | Operation):
            raise TypeError(f"{obj!r} is not a tensor, a variable, an op or the name of one.")
        if element.graph is not self:
            raise ValueError(f"{element!r} is not an element of this graph.")
        if not (allow_tensor if isinstance(element, Tensor) else allow_operation):
            wanted = "a tensor, named like 'op:0'" if allow_tensor else "an op"
            raise ValueError(f"{element!r} is not {wanted}.")
        return element

    def _named(self, name: str | bytes) -> Tensor | Operation:
        text = name.decode() if isinstance(name, bytes) else name
        op_name, colon, position = text.partition(":")
        if colon and not position.isdecimal():
            raise ValueError(f"'{text}' is not a tensor's name, which looks like 'op:0'.")
        if op_name not in self._internals.ops:
            raise KeyError(f"The graph has no op named '{op_name}'.")
        op = self._internals.ops[op_name]
        if colon and int(position) >= len(op.outputs):
            raise KeyError(f"There is no tensor '{text}': the op has {len(op.outputs)} outputs.")
        return op.outputs[int(position)] if colon else op

    def get_operations(self) -> list[Operation]:
        with self._internals.lock:
            return list(self._internals.ops.values())

    def get_operation_by_name(self, name: str) -> Operation:
        op = self.as_graph_element(name, allow_tensor=False)
        assert isinstance(op, Operation)
        return op

    def get_tensor_by_name(self, name: str) -> Tensor:
        tensor = self.as_graph_element(name, allow_operation=False)
        assert isinstance(tensor, Tensor)
        return tensor

    def prevent_feeding(self, tensor: Tensor) -> None:
        internals(tensor).value_was_used = True

    def __repr__(self) -> str:
        count = len(self._internals.ops)
        return f"<tf.Graph of {count:,} {'op' if count == 1 else 'ops'}>"
