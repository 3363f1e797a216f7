"""Takes the tiny tensors of loops apart into their elements, before those loops go into lanes.

A block of 128 vectors of 2 has its lanes a stride apart, and is taken apart and joined again in
every step. Two blocks of 128 scalars fill whole vectors, and the slices and joins vanish.

Each tensor is also still made, from its elements, for whatever needs it whole. If nothing does,
that is dead code.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.origins import Origin
from autodiff.base.specs import Array, Spec
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Value,
    Values,
    constant,
    instruction,
    is_harmless,
    with_blocks,
)
from autodiff.graph import kernels
from autodiff.graph.primitives import Primitive
from autodiff.ops.arrays.subscripts import STRIDED_SLICE
from autodiff.ops.base.elementwise import ADD, MUL
from autodiff.ops.base.joining import CONCAT
from autodiff.ops.base.shaping import RESHAPE

_MOST_ELEMENTS = 6
"""A longer row fills most of a vector by itself, and its code would grow as many times."""


def with_scalar_loops(block: Block) -> Block:
    def visited(node: Node) -> Sequence[Node]:
        if not isinstance(node, Loop):
            return [with_blocks(node, tuple(map(with_scalar_loops, node.blocks)))]
        splitting = _Splitting(node.origin, {})
        splitting.take(node)
        return splitting.nodes

    return block._replace(nodes=tuple(new for node in block.nodes for new in visited(node)))


def _is_tiny(value: Value) -> bool:
    spec = value.spec
    is_data = (spec.dtype.is_inexact or spec.dtype.is_bool) and not (spec.depth or spec.blank)
    return is_data and spec.is_static and 0 < spec.least_size <= _MOST_ELEMENTS


def _integers(numbers: Any) -> Value:
    return constant(np.array(numbers, np.int32))


def _shaped(elements: Iterable[Any], like: Value) -> Array:
    return np.array(list(elements), object).reshape(like.spec.static_shape)


class _Splitting:
    """Writes one block."""

    def __init__(self, origin: Origin, known: dict[Value, Array]) -> None:
        self.nodes: list[Node] = []
        self._origin, self._elements = origin, dict(known)

    def emit(self, primitive: Primitive, *inputs: Value, **attributes: Any) -> Value:
        self.nodes.append(instruction(primitive, inputs, self._origin, **attributes))
        return self.nodes[-1].outputs[0]

    def _apart(self, x: Value) -> Array:
        if x not in self._elements:
            places = np.ndindex(*x.spec.static_shape)
            found = (self.emit(STRIDED_SLICE, x, key=place) if place else x for place in places)
            self._elements[x] = _shaped(found, x)
        return self._elements[x]

    def _join(self, x: Value, elements: Sequence[Value]) -> None:
        """Make `x` of its elements."""
        self._elements[x] = _shaped(elements, x)
        whole = elements[0]
        if len(elements) > 1:
            rows = [self.emit(RESHAPE, one, _integers([1])) for one in elements]
            whole = self.emit(CONCAT, *rows, _integers(0))
        self.emit(RESHAPE, whole, _integers(x.spec.static_shape))
        self.nodes[-1].outputs = (x,)

    def take(self, node: Node) -> None:
        self._origin = node.origin
        if isinstance(node, Loop):
            self._loop(node)
        elif isinstance(node, Instruction) and (elements := self._results(node)):
            self._join(node.outputs[0], elements)
        else:
            self.nodes.append(with_blocks(node, tuple(map(self._branch, node.blocks))))

    def inner(self) -> _Splitting:
        return _Splitting(self._origin, self._elements)

    def block(self, block: Block, like: Values = ()) -> Block:
        """The results are taken apart where those in `like` are."""
        for node in block.nodes:
            self.take(node)
        results = self._flat(block.results, like) if like else block.results
        return Block(tuple(self.nodes), results)

    def _branch(self, block: Block) -> Block:
        return self.inner().block(block)

    def _flat(self, values: Values, like: Values) -> Values:
        pairs = zip(values, like, strict=True)
        return tuple(y for x, own in pairs for y in (self._apart(x).flat if _splits(own) else [x]))

    def joined(self, values: Values, like: Values) -> Values:
        """New values, of which these are then made."""
        flat: list[Value] = []
        for x, own in zip(values, like, strict=True):
            if _splits(own):
                elements = [Value(Spec(x.spec.dtype, ())) for _ in range(own.spec.least_size)]
                self._join(x, elements)
            flat += elements if _splits(own) else [x]
        return tuple(flat)

    def _loop(self, loop: Loop) -> None:
        ends = zip(loop.state, loop.inputs, loop.body.results, loop.outputs, strict=True)
        like = tuple(own[0] if all(map(_is_tiny, own)) else loop.iteration for own in ends)
        inputs, inner = self._flat(loop.inputs, like), self.inner()
        state = inner.joined(loop.state, like)
        test = inner.block(loop.test)
        blocks = test, inner.inner().block(loop.body, like)
        self.nodes.append(new := replace(loop, inputs=inputs, state=state, blocks=blocks))
        new.outputs = self.joined(loop.outputs, like)

    def _results(self, node: Instruction) -> list[Value]:
        """The elements of its result, or none if the op is to stay whole."""
        if not (len(node.outputs) == 1 and _is_tiny(y := node.outputs[0]) and node.is_pure):
            return []
        primitive = node.primitive
        if not any(x.spec.rank for x in (*node.inputs, y)):
            return []
        is_plain = primitive.elementwise and primitive.fresh and not primitive.size_inputs
        if not (is_plain and is_harmless(node)):
            return self._by_numpy(node)
        operands = (np.broadcast_to(self._apart(x), y.spec.static_shape).flat for x in node.inputs)
        places = zip(*operands, strict=True)
        return [self.emit(primitive, *own, **node.attributes) for own in places]

    def _by_numpy(self, node: Instruction) -> list[Value]:
        """An op that only moves, adds and multiplies can run its NumPy form on `_Number`s."""
        primitive, (y,) = node.primitive, node.outputs
        computes = primitive.sympy is None and y.spec.dtype.is_inexact
        chosen = (primitive.symbolic_inputs if computes else ()) or primitive.moves
        data = kernels.positions(chosen, len(node.inputs))
        pairs = [(x, k in data) for k, x in enumerate(node.inputs)]
        is_known = (_is_tiny(x) if is_data else x.constant is not None for x, is_data in pairs)
        if not (data and all(is_known)):
            return []
        arrays = [self._numbers(x) if is_data else x.constant for x, is_data in pairs]
        # The dtype of text is `object`, which is what the kernel is to allocate.
        specs, boxed = [x.spec for x in node.inputs], y.spec._replace(dtype=dtypes.string)
        try:
            (found,) = kernels.evaluate(primitive, arrays, specs, [boxed], node.attributes)
        except (TypeError, AttributeError, LookupError, ValueError):  # It needs more, or fails.
            return []
        return [_value(one, y) for one in np.asarray(found, object).flat]

    def _numbers(self, x: Value) -> Array:
        return _shaped((_Number(one, self) for one in self._apart(x).flat), x)


def _splits(value: Value) -> bool:
    return _is_tiny(value) and bool(value.spec.rank)


def _value(x: Any, like: Value) -> Value:
    x = x.item() if isinstance(x, np.ndarray) else x
    return x.value if isinstance(x, _Number) else constant(np.array(x, like.spec.dtype.numpy))


@dataclass(eq=False)
class _Number:
    """A scalar whose sums and products are instructions. Any other use raises TypeError."""

    value: Value
    block: _Splitting

    def _with(self, primitive: Primitive, other: Any) -> _Number:
        result = self.block.emit(primitive, self.value, _value(other, self.value))
        return _Number(result, self.block)

    def __add__(self, other: Any) -> _Number:
        return self._with(ADD, other)

    def __mul__(self, other: Any) -> _Number:
        return self._with(MUL, other)

    def __bool__(self) -> bool:
        raise TypeError

    __radd__, __rmul__ = __add__, __mul__
