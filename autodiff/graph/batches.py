"""What an op's batching rule is given, and the rules that many ops share.

A *block* of a tensor is its values for many elements at once, along a new first axis. A rule is
`(batch, *inputs, **attributes)`. It gets the op's inputs as one element sees them, asks `batch` for
their blocks, and gives the block of each output.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from autodiff.base.specs import Spec
from autodiff.graph.tensor import Tensor

Blocks = Tensor | Sequence[Tensor]
BatchingRule = Callable[..., Blocks]


class Unbatchable(Exception):
    """The elements must go through an op, or through a whole function, one by one."""


class Batch(Protocol):
    count: Tensor
    """The number of elements, as int32."""
    results: Sequence[Spec]
    """Those of the op's outputs for one element. Their ranks are known, as the inputs' are."""

    def varies(self, x: Tensor) -> bool:
        """Whether `x` may differ among the elements."""

    def block(self, x: Tensor) -> Tensor:
        """Its block, repeated if it does not vary."""

    def aligned(self, x: Tensor, rank: int) -> Tensor:
        """It, in a form that broadcasts against the blocks of tensors of this rank."""

    def shared(self, x: Tensor) -> Tensor:
        """Its one value for all elements. If it varies, this raises `Unbatchable`."""

    def axes(self, x: Tensor) -> Tensor:
        """The axes of a block, for the shared axes of one element."""

    def prefixed(self, first: Tensor | int, x: Tensor) -> Tensor:
        """A shared vector, such as a shape, with a number in front."""

    def moved(self, block: Tensor, source: int, target: int) -> Tensor:
        """A tensor with one of its axes in another place."""

    def folded(self, block: Tensor) -> Tensor:
        """The rows of all elements, end to end."""

    def unfolded(self, rows: Tensor, like: Tensor) -> Tensor:
        """A block of the rows, in which each element has as many as in the block `like`."""

    def numbers(self, rank: int) -> Tensor:
        """The elements' numbers, as int64, to broadcast against the blocks of this rank."""

    def again(self, *inputs: Tensor, **changes: Any) -> list[Tensor]:
        """The op's outputs for other inputs, with some attributes changed."""

    def through(self, function: Callable[..., Blocks], *inputs: Tensor) -> list[Tensor]:
        """The blocks of what a function of other ops gives for one element's inputs."""

    def expanded(self) -> list[Tensor]:
        """The blocks of what a composite's expansion gives."""


def along_axes(batch: Batch, *inputs: Tensor, **_: Any) -> Blocks:
    """The rule of an op whose last input holds axes of the others."""
    return batch.again(*map(batch.block, inputs[:-1]), batch.axes(inputs[-1]))


def along_attribute(batch: Batch, *inputs: Tensor, axis: int, **_: Any) -> Blocks:
    """The rule of an op that works along the attribute `axis`."""
    return batch.again(*map(batch.block, inputs), axis=axis + 1 if axis >= 0 else axis)


def on_last_axes(batch: Batch, *inputs: Tensor, **_: Any) -> Blocks:
    """The rule of an op whose inputs have the same leading axes, if any, which it keeps apart."""
    return batch.again(*map(batch.block, inputs))


def on_broadcast_axes(batch: Batch, *inputs: Tensor, **_: Any) -> Blocks:
    """The rule of an op whose inputs' leading axes broadcast, and whose own are equal in number."""
    rank = max(x.spec.rank or 0 for x in inputs)
    return batch.again(*(batch.aligned(x, rank) for x in inputs))


def on_first_input(batch: Batch, x: Tensor, *settings: Tensor, **_: Any) -> Blocks:
    """The rule of an op that keeps its first input's leading axes apart, and treats all alike."""
    return batch.again(batch.block(x), *map(batch.shared, settings))


def behind_indices(batch: Batch, data: Tensor, indices: Tensor) -> Tensor:
    """The block of data that has a row for each index, with the elements first in each row."""
    return batch.moved(batch.block(data), 0, indices.spec.rank or 0)


def by_expansion(batch: Batch, *_: Tensor, **__: Any) -> Blocks:
    """The rule of a composite whose gradient rule only takes a shorter way than its expansion."""
    return batch.expanded()


def on_rows(batch: Batch, x: Tensor, *settings: Tensor, **_: Any) -> Blocks:
    """The rule of an op with one axis for a batch, first in its first input and in its result."""
    block = batch.block(x)
    (rows,) = batch.again(batch.folded(block), *map(batch.shared, settings))
    return batch.unfolded(rows, block)
