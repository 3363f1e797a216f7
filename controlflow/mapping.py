"""`Map`: a loop whose iterations are independent, so that they may run in any order or at once.

It is a `While` in all but that promise. Its results are histories. It has no loop variables, except
that a derivative's `Map` carries sums, which each iteration only adds to.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from autodiff.base import dtypes
from autodiff.controlflow.while_loop import WHILE, carried_spec
from autodiff.graph.building import building_in
from autodiff.graph.functions import PARAMETER, FunctionOp, every_op, give, keep
from autodiff.graph.op_types import Effect, Runs
from autodiff.graph.tensor import Function, Tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import IDENTITY, with_shape
from autodiff.ops.lists.lists import LIST_NEW, LIST_STACK, LIST_WRITE
from autodiff.ops.state.state import READ

MAP = FunctionOp("Map", Runs.REPEATEDLY, is_independent=True)

Element = Callable[[Tensor], Sequence[Tensor]]
"""From the number of an element, as int64, to its results."""


def mapped(count: Tensor, element: Element) -> list[Tensor]:
    """Each result of `element`, stacked for the numbers below `count`."""
    return completed(traced_element(count, element), count)


def traced_element(count: Tensor, element: Element) -> Function:
    """A function that has the element's results as its own, and no op yet."""
    body = MAP.open(count.graph)
    with building_in(body):
        give(body, [IDENTITY(y) for y in element(body.counter)])
    return body


def is_pure(body: Function) -> bool:
    """Whether its iterations cannot see one another, and may be computed a second time."""
    return all(
        op.definition.effect in (Effect.NONE, Effect.CHECK) or op.definition is READ
        for op in every_op(body)
    )


def completed(body: Function, count: Tensor) -> list[Tensor]:
    """The stacked results of a `traced_element`. With effects, it runs in order, as a `While`."""
    results, limit = body.results, cast(count, dtypes.int64)
    with building_in(body):
        goes_on = body.counter < limit
    if is_pure(body):
        give(body, [], goes_on)
        MAP.complete([body])
        lists = list(map(keep, results))
    else:
        lists = _written_in_order(body, count, goes_on)
    (known,) = count.spec.integers or (None,)
    shapes = [y.spec.shape for y in results]
    return [
        with_shape(
            LIST_STACK(items, element_shape=sizes), None if sizes is None else (known, *sizes)
        )
        for items, sizes in zip(lists, shapes, strict=True)
    ]


def _written_in_order(body: Function, count: Tensor, goes_on: Tensor) -> list[Tensor]:
    """The lists are loop variables, so that a gradient keeps the writes that they follow."""
    empty = [LIST_NEW(count, dtype=y.dtype, depth=1) for y in body.results]
    with building_in(body):
        body.parameters = [PARAMETER(spec=carried_spec(x), name="state") for x in empty]
        pairs = zip(body.parameters, body.results, strict=True)
        give(body, [LIST_WRITE(x, y, body.counter, grows=False) for x, y in pairs], goes_on)
    return WHILE.complete([body], empty).outputs[1:]
