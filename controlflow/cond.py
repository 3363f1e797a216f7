"""`cond`: traces a user's two branches into a `Cond`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes, nest
from autodiff.base.origins import user_line
from autodiff.controlflow import structures
from autodiff.controlflow.structures import Leaf
from autodiff.controlflow.subgraphs import COND
from autodiff.graph.building import building_in, call_traced
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.functions import give
from autodiff.graph.tensor import Function, Operation, Tensor, tensor_of
from autodiff.ops.arrays.indexing import IndexedSlices
from autodiff.ops.base.calling import public
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import IDENTITY

__all__ = ["cond"]


@public
def cond(
    pred: Any,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Callable[[], Any] | None = None,
    fn2: Callable[[], Any] | None = None,
) -> Any:
    """Return what `true_fn` builds if `pred` holds, else what `false_fn` does. Only that runs.

    Unless `strict`, a list or tuple of one element stands for that element.

    >>> x = tf.constant(-4.0)
    >>> print(tf.cond(x > 0, lambda: tf.sqrt(x), lambda: -x).eval())
    4.0
    """
    functions = [_function("true_fn", true_fn, fn1), _function("false_fn", false_fn, fn2)]
    graph = get_default_graph()
    with graph.name_scope(name or "cond") as scope:
        predicate = structures.as_predicate(pred, "The predicate of cond")
        branches = [COND.open(graph), COND.open(graph)]
        results, controls = [], []
        for branch, function in zip(branches, functions, strict=True):
            with building_in(branch):
                returned = call_traced(graph, function)
                controls.append(returned.controls)
                results.append(_result(returned.value, predicate, strict))
        _check_same_structure(*results)
        leaves = _paired_leaves(branches, results, controls)
        for branch, branch_leaves in zip(branches, leaves, strict=True):
            give(branch, structures.tensors_of(branch_leaves))
        op = COND.complete(branches, [predicate], scope + "Cond/")
        outputs = [IDENTITY(output, name="Merge") for output in op.outputs]
        return structures.rebuilt(results[0], outputs, *leaves)


def _function(what: str, function: Any, legacy: Any) -> Callable[[], Any]:
    if function is not None and legacy is not None:
        raise TypeError(f"cond got {what} twice, once under its older name.")
    chosen: Callable[[], Any] = legacy if function is None else function
    if not callable(chosen):
        raise TypeError(f"The {what} of cond must be a function, not {chosen!r}.")
    return chosen


def _result(result: Any, predicate: Tensor, strict: bool) -> Any:
    if result is None:
        raise ValueError(f"Each branch of cond must return a value.\n  at {user_line()}")

    def value(leaf: Any) -> Any:
        if not isinstance(leaf, Operation):
            return leaf
        with predicate.graph.control_dependencies([leaf]):
            return IDENTITY(predicate)

    return nest.map_structure(value, result if strict else unpacked(result))


def unpacked(result: Any) -> Any:
    return result[0] if type(result) in (list, tuple) and len(result) == 1 else result


def _check_same_structure(if_true: Any, if_false: Any) -> None:
    try:
        nest.assert_same_structure(if_true, if_false, check_types=False)
    except ValueError as error:
        raise ValueError(
            f"The branches of cond must return the same structure. {error}\n  at {user_line()}"
        ) from None


def _paired_leaves(
    branches: list[Function], results: list[Any], controls: list[tuple[Operation, ...]]
) -> list[list[Leaf]]:
    """Each branch's leaves. A Python number takes the dtype of the other branch's tensor."""
    sides = [nest.flatten(result) for result in results]
    leaves = []
    for branch, own, other, before in zip(branches, sides, sides[::-1], controls, strict=True):
        with building_in(branch), branch.graph.control_dependencies(before):
            leaves.append(
                [_leaf(value, counterpart) for value, counterpart in zip(own, other, strict=True)]
            )
    for path, if_true, if_false in zip(nest.paths(results[0]), *leaves, strict=True):
        if structures.describe(if_true) != structures.describe(if_false):
            raise ValueError(
                f"For result{path} of cond, true_fn returns a {structures.describe(if_true)} and "
                f"false_fn a {structures.describe(if_false)}.\n  at {user_line()}"
            )
    return leaves


def _leaf(value: Any, counterpart: Any) -> Leaf:
    if isinstance(value, IndexedSlices):
        if not isinstance(counterpart, IndexedSlices):
            return tensor_of(value)
        sizes = _widened(value.dense_shape, counterpart.dense_shape)
        return IndexedSlices(value.values, _widened(value.indices, counterpart.indices), sizes)
    like = getattr(counterpart, "handle", counterpart)
    return structures.as_leaf(value, like if isinstance(like, Tensor) else None)


def _widened(indices: Tensor | None, other: Tensor | None) -> Tensor | None:
    if indices is None or other is None or indices.dtype is other.dtype:
        return indices
    return cast(indices, dtypes.int64)
