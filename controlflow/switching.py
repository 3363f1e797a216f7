"""`case` and `switch_case`: a choice among many branches, as a balanced tree of `cond`s."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autodiff.base import dtypes
from autodiff.controlflow.cond import cond, unpacked
from autodiff.controlflow.structures import as_predicate
from autodiff.graph.building import call_traced
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import control_dependencies, name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import add_n, cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import where_v2

__all__ = ["case", "switch_case"]

Branch = Callable[[], Any]


def _choose(index: Tensor, branches: Sequence[Branch], strict: bool) -> Any:
    """What the branch at `index` builds, or the last one if the index is beyond it."""

    def among(first: int, stop: int) -> Any:
        if stop - first == 1:
            result, controls = call_traced(get_default_graph(), branches[first])
            with control_dependencies(controls):
                return result if strict else unpacked(result)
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
        predicates = [as_predicate(predicate, "A predicate of case") for predicate, _ in pairs]
        branches = [function for _, function in pairs] + ([] if default is None else [default])
        index = as_tensor(len(pairs))
        for position in reversed(range(len(pairs))):
            index = where_v2(predicates[position], position, index)
        if exclusive and predicates:
            count = add_n([cast(predicate, dtypes.int32) for predicate in predicates])
            index = require(
                count <= 1, index, "more than one predicate of an exclusive case is true"
            )
        if default is None:
            index = require(
                index < len(pairs), index, "no predicate of case is true, and it has no default"
            )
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
    branches = [dict(pairs)[key] for key in range(len(keys))] + (
        [] if default is None else [default]
    )
    with name_scope(name, "switch_case", [branch_index]):
        index = as_tensor(branch_index)
        if not index.dtype.is_integer or index.spec.rank not in (None, 0):
            raise TypeError(f"branch_index must be an integer scalar, not {index!r}.")
        index = cast(with_shape(index, ()), dtypes.int64)
        return _choose(where_v2(index < 0, len(branches), index), branches, strict=True)
