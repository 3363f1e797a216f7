"""`cond` traces a user's two branches into a `Cond`.

`case` and `switch_case` choose among many branches, by a balanced tree of those.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autodiff.base import dtypes, nest
from autodiff.base.origins import user_line
from autodiff.controlflow import structures
from autodiff.controlflow.structures import Leaf
from autodiff.graph.building import building_in, call_traced
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.functions import FunctionOp, give
from autodiff.graph.op_types import Runs
from autodiff.graph.scopes import control_dependencies, name_scope
from autodiff.graph.tensor import Function, Operation, Tensor, tensor_of
from autodiff.ops.arrays.indexing import IndexedSlices
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import add_n, cast
from autodiff.ops.base.identities import IDENTITY, with_shape
from autodiff.ops.base.logic import where_v2

__all__ = ["case", "cond", "switch_case"]

COND = FunctionOp("Cond", Runs.EITHER)

Branch = Callable[[], Any]


@public
def cond(
    pred: Any,
    true_fn: Branch | None = None,
    false_fn: Branch | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Branch | None = None,
    fn2: Branch | None = None,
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
        demand = "The branches of cond must return the same structure"
        structures.check_same_structure(results[0], results[1], demand)
        leaves = _paired_leaves(branches, results, controls)
        for branch, branch_leaves in zip(branches, leaves, strict=True):
            give(branch, structures.tensors_of(branch_leaves))
        op = COND.complete(branches, [predicate], scope + "Cond/")
        outputs = [IDENTITY(output, name="Merge") for output in op.outputs]
        return structures.rebuilt(results[0], outputs, *leaves)


def _function(what: str, function: Any, legacy: Any) -> Branch:
    if function is not None and legacy is not None:
        raise TypeError(f"cond got {what} twice, once under its older name.")
    chosen: Branch = legacy if function is None else function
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

    return nest.map_structure(value, result if strict else _unpacked(result))


def _unpacked(result: Any) -> Any:
    return result[0] if type(result) in (list, tuple) and len(result) == 1 else result


def _paired_leaves(
    branches: list[Function], results: list[Any], controls: list[tuple[Operation, ...]]
) -> list[list[Leaf]]:
    """Each branch's leaves. A Python number takes the dtype of the other branch's tensor."""
    sides = [nest.flatten(result) for result in results]
    leaves = []
    for branch, own, other, before in zip(branches, sides, sides[::-1], controls, strict=True):
        with building_in(branch), branch.graph.control_dependencies(before):
            leaves.append(list(map(_leaf, own, other)))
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


def _choose(index: Tensor, branches: Sequence[Branch], strict: bool) -> Any:
    """What the branch at `index` builds, or the last one if the index is beyond it."""

    def among(first: int, stop: int) -> Any:
        if stop - first == 1:
            result, controls = call_traced(get_default_graph(), branches[first])
            with control_dependencies(controls):
                return result if strict else _unpacked(result)
        half = (first + stop) // 2
        return cond(index < half, lambda: among(first, half), lambda: among(half, stop), True)

    if len(branches) > 1:
        return among(0, len(branches))
    # A lone branch passes through a cond too, which makes tensors of its results.
    result, controls = call_traced(get_default_graph(), among, 0, 1)
    with control_dependencies(controls):
        return cond(index < 1, lambda: result, lambda: result, True)


def _checked_pairs(pairs: Any, default: Any, what: str) -> list[tuple[Any, Branch]]:
    if not isinstance(pairs, list | tuple | Mapping):
        raise TypeError(f"{what} must be a list, a tuple or a dict, not {pairs!r}.")
    items = list(pairs.items() if isinstance(pairs, Mapping) else pairs)
    for item in items:
        if not (isinstance(item, tuple | list) and len(item) == 2 and callable(item[1])):
            raise TypeError(
                f"Each entry of {what} must be a pair that ends in a function, not {item!r}."
            )
    if default is not None and not callable(default):
        raise TypeError(f"default must be a function, not {default!r}.")
    if not items and default is None:
        raise ValueError(f"{what} is empty, and there is no default.")
    return items


def case(
    pred_fn_pairs: Any,
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """Return what the function of the first true predicate builds, or else what `default` does.

    A run raises if none is true and there is no default, or if `exclusive` and several are.

    >>> x = tf.constant(5)
    >>> print(tf.case([(x < 0, lambda: -1), (x > 0, lambda: 1)], default=lambda: 0).eval())
    1
    """
    pairs = _checked_pairs(pred_fn_pairs, default, "pred_fn_pairs")
    with name_scope(name, "case", pairs):
        predicates = [structures.as_predicate(test, "A predicate of case") for test, _ in pairs]
        branches = [function for _, function in pairs] + ([] if default is None else [default])
        index = as_tensor(len(pairs))
        for position in reversed(range(len(pairs))):
            index = where_v2(predicates[position], position, index)
        if exclusive and predicates:
            count = add_n([cast(predicate, dtypes.int32) for predicate in predicates])
            message = "more than one predicate of an exclusive case is true"
            index = require(count <= 1, index, message)
        if default is None:
            message = "no predicate of case is true, and it has no default"
            index = require(index < len(pairs), index, message)
        # The checks must run even if the compiler finds that all branches give the same.
        with control_dependencies([index]):
            return _choose(index, branches, strict)


def switch_case(
    branch_index: Any,
    branch_fns: Any,
    default: Branch | None = None,
    name: str | None = "switch_case",
) -> Any:
    """Return what branch number `branch_index` builds.

    For any other index, that is `default`, or the last branch if there is none.

    >>> print(tf.switch_case(tf.constant(1), [lambda: 10, lambda: 20]).eval())
    20
    """
    is_plain = isinstance(branch_fns, list | tuple) and all(map(callable, branch_fns))
    pairs = _checked_pairs(
        list(enumerate(branch_fns)) if is_plain else branch_fns, default, "branch_fns"
    )
    keys = [key for key, _ in pairs]
    if not all(isinstance(key, int) for key in keys):
        raise TypeError(f"The keys of branch_fns must be Python integers, not {keys}.")
    if sorted(keys) != list(range(len(keys))):
        raise ValueError(
            f"The keys of branch_fns must be 0, 1, 2 ... with none missing, not {keys}."
        )
    numbered = [function for _, function in sorted(pairs, key=lambda pair: pair[0])]
    branches = numbered if default is None else [*numbered, default]
    with name_scope(name, "switch_case", [branch_index]):
        index = as_tensor(branch_index)
        if not index.dtype.is_integer or index.spec.rank not in (None, 0):
            raise TypeError(f"branch_index must be an integer scalar, not {index!r}.")
        index = cast(with_shape(index, ()), dtypes.int64)
        return _choose(where_v2(index < 0, len(branches), index), branches, strict=True)
