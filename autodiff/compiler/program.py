"""A program: the live part of a graph, in order, as plain data that pickles.

Every value is set once. A block may use any value that is set before it, so there are no captures.
Variables have become values that flow in and out, and a history is one more value that a loop
carries. So a program is pure, but for its instructions that have an effect.
"""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from autodiff.base import dtypes
from autodiff.base.locks import cached_property
from autodiff.base.origins import Origin
from autodiff.base.specs import Array, Spec, spec_of
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.loops.memory import TOO_MANY_ELEMENTS, usual
from autodiff.loops.sizing import Check


@dataclass(eq=False, slots=True)
class Value:
    spec: Spec
    constant: Array | None = None
    is_stand_in: bool = False
    """A constant that only fills a place: nothing looks at its elements."""
    named: Spec | None = None
    """The spec with a name for each size that only the run knows, if `naming` has given those."""

    @property
    def sized(self) -> Spec:
        return self.named or self.spec

    @property
    def usual_size(self) -> int:
        """About how many elements it has, for weighing costs, or 0 if there is no telling."""
        return usual(self.sized.least_size)


def constant(array: Array) -> Value:
    array.flags.writeable = False
    return Value(spec_of(array), array)


Values = tuple[Value, ...]


class Block(NamedTuple):
    nodes: tuple[Node, ...]
    results: Values


@dataclass(eq=False, slots=True)
class Node:
    inputs: Values
    outputs: Values
    origin: Origin
    blocks: tuple[Block, ...]


@dataclass(eq=False, slots=True)
class Instruction(Node):
    primitive: Primitive
    attributes: dict[str, Any]
    checks: Sequence[Check] | None = None
    """With named sizes, where the shape rule fails."""
    is_infallible: bool = False
    """The names show that it cannot fail."""

    @property
    def is_pure(self) -> bool:
        return self.primitive.effect is Effect.NONE


class Order(enum.Enum):
    """How the iterations of a loop may run."""

    IN_TURN = enum.auto()
    INDEPENDENT = enum.auto()
    """It is a `Map`: its state is a counter, histories, and sums that iterations only add to."""
    AT_ONCE = enum.auto()
    """It counts up from 0, and the rest of its state is arrays of which each iteration sets a part
    of its own. It has no effect but checks. Errors do not name its iteration."""


@dataclass(eq=False, slots=True)
class Loop(Node):
    """`state` starts as `inputs`. While the first block's result holds, the second block's results
    replace it; that block may use the first one's values. `outputs` is the state at the end."""

    state: Values
    iteration: Value
    """The element of `state` that an error reports."""
    order: Order = Order.IN_TURN

    @property
    def test(self) -> Block:
        return self.blocks[0]

    @property
    def body(self) -> Block:
        return self.blocks[1]


@dataclass(eq=False, slots=True)
class Branch(Node):
    """`outputs` is the results of the first block if the one input holds, else of the second."""


@dataclass(eq=False, slots=True)
class Region(Node):
    """One block that runs as C. `inputs` is all that it uses, and `outputs` is its results."""


@dataclass(eq=False, slots=True)
class Callout(Node):
    """The reverse: one block inside a region, for which C calls Python."""


def instruction(
    primitive: Primitive, inputs: Iterable[Value], origin: Origin, **attributes: Any
) -> Instruction:
    """An instruction with new values for its outputs."""
    inputs = tuple(inputs)
    outputs = primitive.outputs([value.spec for value in inputs], attributes)
    return Instruction(inputs, tuple(map(Value, outputs)), origin, (), primitive, attributes)


class Slot(NamedTuple):
    """A variable as the run finds it."""

    name: str
    value: Value
    is_initialized: Value


class Key(NamedTuple):
    """The key of a random op for this run."""

    name: str
    seeds: tuple[int, ...] | None
    value: Value


class Journaled(NamedTuple):
    """A variable that the run changes in place, and the parameters that hold its journal."""

    name: str
    value: Value
    journal: Values


@dataclass(frozen=True)
class Program:
    feeds: Values
    variables: tuple[Slot, ...]
    keys: tuple[Key, ...]
    block: Block
    """Its results are the fetches, then the value of each variable in `written`, then whether each
    one in `maybe_initialized` has a value."""
    written: tuple[str, ...] = ()
    maybe_initialized: tuple[str, ...] = ()
    mutable: frozenset[Value] = field(default_factory=frozenset)
    """The values that are, or may be, changed in place. No other value shares their memory."""
    journaled: tuple[Journaled, ...] = ()
    is_specialized: bool = False
    """Whether every spec was inferred from the parameters', so that each op can take its inputs."""

    @property
    def parameters(self) -> Values:
        slots = (slot.value for slot in self.variables)
        journals = (value for variable in self.journaled for value in variable.journal)
        return (*self.feeds, *slots, *(key.value for key in self.keys), *journals)

    @property
    def fetch_count(self) -> int:
        return len(self.block.results) - len(self.written) - len(self.maybe_initialized)

    @property
    def final_values(self) -> dict[str, Value]:
        return dict(zip(self.written, self.block.results[self.fetch_count :], strict=False))

    @cached_property
    def primitives(self) -> set[Primitive]:
        """Those that it uses. A pass with nothing to do can so return at once."""
        return {node.primitive for node in walk(self.block.nodes) if isinstance(node, Instruction)}

    def with_block(self, block: Block) -> Program:
        return replace(self, block=block)


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """Every node at every depth, each before those inside it."""
    stack = [iter(nodes)]
    while stack:
        for node in stack[-1]:
            yield node
            if node.blocks:
                stack.extend(iter(block.nodes) for block in reversed(node.blocks))
                break
        else:
            stack.pop()


def used_by(node: Node) -> Values:
    """The values that a node itself uses: its inputs, and the results of its blocks."""
    if not node.blocks:
        return node.inputs
    return (*node.inputs, *(value for block in node.blocks for value in block.results))


def use_counts(top: Block) -> Counter[Value]:
    """How often each value is used, at any depth. Being a result counts too."""
    return Counter([*top.results, *(value for node in walk(top.nodes) for value in used_by(node))])


def is_harmless(node: Node) -> bool:
    """Whether it surely ends, with no effect and no error. A shape not yet known may not fit."""
    if not (isinstance(node, Instruction) and node.is_pure):
        return False
    return node.is_infallible or (
        not node.checks
        and all(value.spec.is_static for value in (*node.inputs, *node.outputs))
        and not node.primitive.may_fail([value.spec for value in node.inputs])
    )


def is_open(node: Node) -> bool:
    """Whether it has a size that only the run knows: of a value, or one that it must check."""
    if any(None in (value.spec.shape or ()) for value in (*node.inputs, *node.outputs)):
        return True
    if not (isinstance(node, Instruction) and node.primitive.size_inputs):
        return False
    needed = node.primitive.constant_positions(node.attributes)
    return not all(node.inputs[position].spec.is_known for position in needed)


def opacity(value: Value) -> str | None:
    """Why C cannot hold the value."""
    spec = value.spec
    if spec.dtype in (dtypes.string, dtypes.float16):
        return f"C has no {spec.dtype.name} here"
    if spec.shape is None and not (spec.blank and spec.depth):
        return "a rank is known only when it runs"
    is_large = isinstance(spec.least_size, int) and spec.least_size >= TOO_MANY_ELEMENTS
    return "a tensor is too large for any memory" if is_large else None


def reads_elements(node: Node) -> bool:
    """False for an op that asks only for the shapes of tensors, which no update changes."""
    is_query = isinstance(node, Instruction) and node.primitive.reads_only_shape
    return not is_query or any(value.spec.depth for value in node.inputs)


def set_by(node: Node) -> Values:
    return (*node.state, *node.outputs) if isinstance(node, Loop) else node.outputs


def set_directly_in(node: Node) -> set[Value]:
    own = node.state if isinstance(node, Loop) else ()
    return {*own, *(v for block in node.blocks for inner in block.nodes for v in set_by(inner))}


def free_values(nodes: Iterable[Node]) -> list[Value]:
    """The values from outside, constants too, that these nodes use at any depth."""
    inner = list(walk(nodes))
    own = {value for node in inner for value in set_by(node)}
    return list(dict.fromkeys(v for node in inner for v in used_by(node) if v not in own))


AnyNode = TypeVar("AnyNode", bound=Node)


def with_inputs(node: AnyNode, renames: Mapping[Value, Value]) -> AnyNode:
    if not renames or renames.keys().isdisjoint(node.inputs):
        return node
    return replace(node, inputs=tuple(renames.get(value, value) for value in node.inputs))


def with_blocks(node: AnyNode, blocks: tuple[Block, ...]) -> AnyNode:
    """The node itself if nothing has changed, so that an idle pass gives an equal program."""
    return node if blocks == node.blocks else replace(node, blocks=blocks)


def rewrite(
    block: Block, visit: Callable[[Node], Iterable[Node]], renames: Mapping[Value, Value]
) -> Block:
    """Replace each node, from the inside out, by what `visit` gives for it.

    `visit` may add to `renames`, and every later use of such a value is then renamed.
    """
    nodes: list[Node] = []
    for node in block.nodes:
        node = with_inputs(node, renames)
        if node.blocks:
            node = with_blocks(node, tuple(rewrite(b, visit, renames) for b in node.blocks))
        nodes.extend(visit(node))
    return Block(tuple(nodes), tuple(renames.get(value, value) for value in block.results))


def keep_positions(node: AnyNode, positions: list[int]) -> AnyNode:
    """A loop with only some of its state, or a branch with only some of its outputs."""

    def kept(values: Values) -> Values:
        return tuple(values[position] for position in positions)

    if isinstance(node, Loop):
        blocks = node.test, node.body._replace(results=kept(node.body.results))
        return replace(
            node,
            inputs=kept(node.inputs),
            state=kept(node.state),
            outputs=kept(node.outputs),
            blocks=blocks,
        )
    sides = tuple(block._replace(results=kept(block.results)) for block in node.blocks)
    return replace(node, outputs=kept(node.outputs), blocks=sides)
