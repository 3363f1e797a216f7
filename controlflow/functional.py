"""`map_fn`, `scan` and the folds: loops over the first axis of some tensors.

The body captures those tensors and takes one row of each. So `gradients` inside it can follow a row
back to whatever it was computed from.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from autodiff.base import dtypes, nest
from autodiff.base.origins import user_line
from autodiff.controlflow.mapping import mapped
from autodiff.controlflow.structures import as_leaf, check_same_structure
from autodiff.controlflow.tensor_array import TensorArray
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.building import call_traced
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import control_dependencies, name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, convert_to_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.identities import identity, stop_gradient, with_shape
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import shape

__all__ = ["foldl", "foldr", "map_fn", "scan"]


def _static_length(tensors: Sequence[Tensor]) -> int | None:
    return next((n for x in tensors if (n := x.shape[0].value) is not None), None)


def common_length(tensors: Sequence[Tensor], what: str) -> Tensor:
    """The size of the first axis, in which the tensors must agree."""
    if len({x.shape[0].value for x in tensors} - {None}) > 1:
        raise ValueError(f"The first axes of {what} differ: {tensors}.\n  at {user_line()}")
    count = shape(tensors[0])[0]
    for other in tensors[1:]:
        count = require(equal(shape(other)[0], count), count, f"the first axes of {what} differ")
    return count


class _Rows:
    """Nested tensors with one first axis, walked from its start or from its end."""

    def __init__(self, elems: Any, reverse: bool = False) -> None:
        self._tensors = [as_tensor(leaf) for leaf in nest.flatten(elems)]
        self.structure = nest.pack_sequence_as(elems, self._tensors)
        self._reverse = reverse
        if not self._tensors or any(x.spec.rank == 0 for x in self._tensors):
            raise ValueError(
                f"elems must be tensors with at least one axis, not {elems!r}. A Python list "
                f"counts as several tensors; convert it with tf.constant.\n  at {user_line()}"
            )
        self.count = common_length(self._tensors, "elems")
        self.static_count = _static_length(self._tensors)

    def place(self, step: Any) -> Any:
        return self.count - 1 - step if self._reverse else step

    def at(self, step: Any) -> Any:
        place = as_tensor(self.place(step))
        return nest.map_structure(lambda x: x[place], self.structure)

    def arrays(self, kinds: Any, infer_shape: bool) -> list[TensorArray]:
        return [
            TensorArray(dtype, self.count, infer_shape=infer_shape) for dtype in nest.flatten(kinds)
        ]

    def written(self, arrays: list[TensorArray], step: Any, values: Any) -> list[TensorArray]:
        place, pairs = self.place(step), zip(arrays, nest.flatten(values), strict=True)
        return [array.write(place, value) for array, value in pairs]

    def stacked(self, arrays: list[TensorArray], structure: Any) -> Any:
        return self.packed([array.stack() for array in arrays], structure)

    def packed(self, results: list[Tensor], structure: Any) -> Any:
        def sized(result: Tensor) -> Tensor:
            known = result.spec.shape
            return with_shape(result, known and (self.static_count, *known[1:]))

        return nest.pack_sequence_as(structure, list(map(sized, results)))


def _check_callable(fn: Any) -> None:
    if not callable(fn):
        raise TypeError(f"fn must be a function, not {fn!r}.")


def _finished(result: Any, back_prop: bool) -> Any:
    return result if back_prop else nest.map_structure(stop_gradient, result)


@public
def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Return `fn` of each row of `elems`, stacked. Give `dtype` if the results' differs.

    >>> tf.map_fn(lambda row: row * row, tf.constant([1, 2, 3])).eval().tolist()
    [1, 4, 9]
    """
    _check_callable(fn)
    if dtype is not None and fn_output_signature is not None:
        raise ValueError("map_fn got both dtype and its other name fn_output_signature.")
    declared = fn_output_signature if dtype is None else dtype
    with name_scope(name, "map"):
        rows = _Rows(elems)
        own = nest.map_structure(lambda x: x.dtype, rows.structure)
        kinds = own if declared is None else nest.map_structure(dtypes.as_dtype, declared)

        def element(i: Tensor) -> list[Tensor]:
            returned, controls = call_traced(i.graph, fn, rows.at(i))
            demand = "fn must return the structure of elems, or of the argument dtype"
            check_same_structure(kinds, returned, demand)
            for value, kind in zip(nest.flatten(returned), nest.flatten(kinds), strict=True):
                if isinstance(value, Tensor) and value.dtype is not kind:
                    raise ValueError(
                        f"fn returns {value!r} where map_fn expects {kind.name}. "
                        f"Pass dtype= if it differs from that of elems.\n  at {user_line()}"
                    )
            with control_dependencies(controls):
                pairs = zip(nest.flatten(returned), nest.flatten(kinds), strict=True)
                return [identity(convert_to_tensor(value, kind)) for value, kind in pairs]

        return _finished(rows.packed(mapped(rows.count, element), kinds), back_prop)


def _start(rows: _Rows, initializer: Any) -> tuple[int, Any]:
    """The first step that calls `fn`, and the accumulator before it."""
    if initializer is not None:
        return 0, nest.map_structure(
            lambda x: x if isinstance(x, TensorArray) else as_tensor(x), initializer
        )
    if rows.static_count == 0:
        raise ValueError(f"With no initializer, elems needs at least one row.\n  at {user_line()}")
    return 1, rows.at(0)


@public
def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
    *,
    checkpoints: int | None = None,
) -> Any:
    """Return each value of `accumulator = fn(accumulator, row)` over the rows of `elems`, stacked.

    With no initializer, the first row is the first value. `checkpoints` is as in `while_loop`.

    >>> tf.scan(lambda total, x: total + x, tf.constant([1, 2, 3])).eval().tolist()
    [1, 3, 6]
    """
    _check_callable(fn)
    with name_scope(name, "scan"):
        rows = _Rows(elems, reverse)
        first, start = _start(rows, initializer)
        arrays = rows.arrays(nest.map_structure(lambda x: x.dtype, start), infer_shape)

        def step(i: Tensor, accumulator: Any, arrays: list[TensorArray]) -> Any:
            accumulator = _step(fn, accumulator, rows.at(i))
            return i + 1, accumulator, rows.written(arrays, i, accumulator)

        state = first, start, rows.written(arrays, 0, start) if first else arrays
        _, _, arrays = while_loop(
            lambda i, *_: i < rows.count, step, state, checkpoints=checkpoints
        )
        return _finished(rows.stacked(arrays, start), back_prop)


def _step(fn: Callable[[Any, Any], Any], accumulator: Any, row: Any) -> Any:
    returned, controls = call_traced(get_default_graph(), fn, accumulator, row)
    check_same_structure(
        accumulator, returned, "fn must return the structure of its first argument"
    )
    pairs = zip(nest.flatten(returned), nest.flatten(accumulator), strict=True)
    with control_dependencies(controls):
        return nest.pack_sequence_as(accumulator, [as_leaf(value, like) for value, like in pairs])


def _fold(fn: Callable[[Any, Any], Any], rows: _Rows, initializer: Any, **options: Any) -> Any:
    _check_callable(fn)
    return while_loop(
        lambda i, _: i < rows.count,
        lambda i, accumulator: (i + 1, _step(fn, accumulator, rows.at(i))),
        _start(rows, initializer),
        **options,
    )[1]


@public
def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    *,
    checkpoints: int | None = None,
) -> Any:
    """Return the last value of `accumulator = fn(accumulator, row)`, from the first row on.

    >>> print(tf.foldl(lambda number, digit: 10 * number + digit, tf.constant([1, 2, 3])).eval())
    123
    """
    with name_scope(name, "foldl"):
        return _fold(fn, _Rows(elems), initializer, back_prop=back_prop, checkpoints=checkpoints)


@public
def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    *,
    checkpoints: int | None = None,
) -> Any:
    """Return the last value of `accumulator = fn(accumulator, row)`, from the last row back.

    >>> print(tf.foldr(lambda number, digit: 10 * number + digit, tf.constant([1, 2, 3])).eval())
    321
    """
    with name_scope(name, "foldr"):
        return _fold(
            fn,
            _Rows(elems, reverse=True),
            initializer,
            back_prop=back_prop,
            checkpoints=checkpoints,
        )
