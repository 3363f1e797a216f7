"""`while_loop`: traces a user's condition and body into a `While`."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

from autodiff.base import dtypes, nest, specs
from autodiff.base.dtypes import is_differentiable
from autodiff.base.origins import user_line
from autodiff.base.shapes import TensorShape
from autodiff.base.specs import Spec, describe_shape
from autodiff.controlflow import structures
from autodiff.controlflow.structures import Leaf
from autodiff.graph.building import building_in, call_traced, calling_body, discard, open_function
from autodiff.graph.bundles import Bundle, component_shapes
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.functions import FunctionOp, give
from autodiff.graph.op_types import Runs
from autodiff.graph.tensor import Function, Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import IDENTITY, STOP_GRADIENT, with_shape

__all__ = ["inside_loop", "while_loop"]

WHILE = FunctionOp("While", Runs.REPEATEDLY)


class _Trace(NamedTuple):
    body: Function
    predicate: Tensor
    structure: Any
    """The body's result as the user nested it."""
    leaves: list[Leaf]
    gave_bare_nest: bool
    """Whether the one loop variable is a nest, which the body returned with no list around it."""


@public
def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
    *,
    checkpoints: int | None = None,
) -> Any:
    """Return the loop variables after applying `body` to them for as long as `cond` holds.

    They are nested as the body returns them. A list that holds just one tensor or `TensorArray`
    is unwrapped, unless `return_same_structure`.

    If the body changes a variable's shape and there are no `shape_invariants`, the static shape
    is relaxed, and `cond` and `body` are called again to build the loop for that shape.

    With `checkpoints=n`, the gradient holds at most n copies of the loop variables and replays
    iterations from them, rather than stacking values for every iteration.

    >>> i, power = tf.while_loop(lambda i, p: i < 3, lambda i, p: (i + 1, p * 2.0), [0, 1.0])
    >>> print(power.eval())
    8.0
    """
    _check_arguments(cond, body, loop_vars, parallel_iterations, checkpoints)
    graph = get_default_graph()
    is_bare = not isinstance(loop_vars, list | tuple)
    arguments = [loop_vars] if is_bare else loop_vars
    with graph.name_scope(name or "while") as scope:
        leaves = [structures.as_leaf(value) for value in nest.flatten(arguments)]
        initial = structures.tensors_of(leaves)
        limit = _as_limit(maximum_iterations)
        if shape_invariants is None:
            state = [carried_spec(tensor) for tensor in initial]
        else:
            invariants = [shape_invariants] if is_bare else shape_invariants
            state = _declared_state(arguments, leaves, invariants)
        call = functools.partial(_trace, cond, body, arguments, leaves, limit=limit)
        trace, state = _settled(call, state, relax=shape_invariants is None)
        following = structures.tensors_of(trace.leaves)
        paths = _for_each_tensor(nest.paths(arguments), leaves)
        with building_in(trace.body):
            following = list(map(_within_invariant, following, state, paths))
        give(trace.body, following, trace.predicate)
        trace.body.checkpoints = min(int(checkpoints or 0), 2**31)
        trace.body.names = _names(body, arguments, leaves)
        op = WHILE.complete([trace.body], initial, scope + "While/")
        leave = IDENTITY if back_prop else STOP_GRADIENT
        final = [leave(output, name="Exit") for output in op.outputs[1:]]
        result = structures.rebuilt(
            arguments if return_same_structure else trace.structure, final, leaves, trace.leaves
        )
    is_single = len(leaves) == len(initial) == len(arguments) == 1 or trace.gave_bare_nest
    return result[0] if is_bare or (is_single and not return_same_structure) else result


def carried_spec(tensor: Tensor, like: Tensor | None = None) -> Spec:
    """What stays true of a loop variable that starts as this tensor, if it keeps its shape.

    A float may instead follow the shape of `like`.
    """
    spec = tensor.spec if like is None or not is_differentiable(tensor.dtype) else like.spec
    return Spec(tensor.dtype, None if spec.depth else spec.shape, depth=spec.depth)


def _check_arguments(
    cond: Any, body: Any, loop_vars: Any, parallel_iterations: Any, checkpoints: Any
) -> None:
    for function, what in [(cond, "cond"), (body, "body")]:
        if not callable(function):
            raise TypeError(f"The {what} of while_loop must be a function, not {function!r}.")
    if not isinstance(parallel_iterations, Real) or parallel_iterations < 1:
        raise TypeError(
            f"parallel_iterations must be a positive integer, not {parallel_iterations!r}."
        )
    if isinstance(checkpoints, bool) or not isinstance(checkpoints, Integral | None):
        raise TypeError(f"checkpoints must be a Python integer or None, not {checkpoints!r}.")
    if checkpoints is not None and checkpoints < 1:
        raise ValueError(f"checkpoints must be at least 1, for the first state, not {checkpoints}.")
    if not nest.flatten(loop_vars):
        raise ValueError("while_loop needs at least one loop variable.")


def _as_limit(maximum_iterations: Any) -> Tensor | None:
    if maximum_iterations is None:
        return None
    limit = as_tensor(maximum_iterations)
    if limit.spec.rank not in (None, 0):
        raise ValueError(f"maximum_iterations must be a scalar, not {limit!r}.")
    if not limit.dtype.is_integer:
        raise TypeError(f"maximum_iterations must be an integer, not {limit!r}.")
    return cast(with_shape(limit, ()), dtypes.int64)


def _settled(
    call: Callable[[list[Spec]], _Trace], state: list[Spec], *, relax: bool
) -> tuple[_Trace, list[Spec]]:
    """Trace the body, again and again if need be, until its results fit the state that it got."""
    graph, made = get_default_graph(), list[Any]()
    while True:
        with calling_body(graph, made) as made:
            trace = call(state)
        relaxed = list(map(_relaxed, state, structures.tensors_of(trace.leaves)))
        if not relax or relaxed == state:
            return trace, state
        discard(trace.body)
        state = relaxed


def _trace(
    cond: Callable[..., Any],
    step: Callable[..., Any],
    arguments: Sequence[Any],
    leaves: list[Leaf],
    state: list[Spec],
    limit: Tensor | None,
) -> _Trace:
    graph = get_default_graph()
    body = WHILE.open(graph, state)
    with building_in(body):
        goes_on, controls = call_traced(
            graph, cond, *structures.rebuilt(arguments, body.parameters, leaves)
        )
        with graph.control_dependencies(controls):
            predicate = structures.as_predicate(goes_on, "The condition of while_loop")
        if limit is not None:
            predicate = predicate & (body.counter < limit)
        returned, controls = call_traced(
            graph, step, *structures.rebuilt(arguments, body.parameters, leaves)
        )
        result = _like_arguments(returned, arguments)
        with graph.control_dependencies(controls):
            results = list(map(structures.as_leaf, nest.flatten(result), leaves))
    for path, before, after in zip(nest.paths(arguments), leaves, results, strict=True):
        if structures.describe(before) != structures.describe(after):
            raise TypeError(
                f"loop_vars{path} enters the loop as a {structures.describe(before)}, but the body "
                f"returns a {structures.describe(after)} for it.\n  at {user_line()}"
            )
    gave_bare_nest = result is not returned and nest.is_nested(returned)
    return _Trace(body, predicate, result, results, gave_bare_nest)


def _like_arguments(result: Any, arguments: Sequence[Any]) -> Any:
    """The body's result, nested as the loop variables are. A single one may come back bare."""
    demand = "The body of while_loop must return the structure of loop_vars"
    try:
        structures.check_same_structure(arguments, result, demand)
    except ValueError:
        with contextlib.suppress(ValueError):
            nest.assert_same_structure(arguments, [result], check_types=False)
            return [result]
        raise
    return result


def _relaxed(spec: Spec, following: Tensor) -> Spec:
    return spec._replace(shape=specs.join_shapes(spec.shape, following.spec.shape))


def _for_each_tensor(paths: Iterable[str], leaves: list[Leaf]) -> list[str]:
    pairs = zip(paths, leaves, strict=False)
    return [path for path, leaf in pairs for _ in structures.tensors_of([leaf])]


def _names(step: Callable[..., Any], arguments: Sequence[Any], leaves: list[Leaf]) -> list[str]:
    code, first = getattr(step, "__code__", None), 1 if inspect.ismethod(step) else 0
    parameters = code.co_varnames[first : code.co_argcount] if code else ()
    named = zip(parameters, arguments, strict=False)
    return _for_each_tensor((path for name, x in named for path in nest.paths(x, name)), leaves)


def _within_invariant(tensor: Tensor, spec: Spec, path: str) -> Tensor:
    if not specs.compatible(tensor.spec.shape, spec.shape):
        raise ValueError(
            f"loop_vars{path} has the shape {tensor.shape} in an iteration, which does not fit its "
            f"shape invariant {describe_shape(spec.shape)}.\n  at {user_line()}"
        )
    return with_shape(tensor, spec.shape)


def _declared_state(arguments: Sequence[Any], leaves: list[Leaf], invariants: Any) -> list[Spec]:
    state = []
    declared = _flat_shapes(arguments, invariants)
    for path, leaf, shape in zip(nest.paths(arguments), leaves, declared, strict=True):
        parts = structures.tensors_of([leaf])
        shapes = component_shapes(leaf, shape) if isinstance(leaf, Bundle) else [shape] * len(parts)
        for part, invariant in zip(parts, shapes, strict=True):
            if specs.join_shapes(part.spec.shape, invariant.sizes) != invariant.sizes:
                raise ValueError(
                    f"loop_vars{path} enters the loop with the shape {part.shape}, which does not "
                    f"fit its shape invariant {invariant}.\n  at {user_line()}"
                )
            state.append(carried_spec(part)._replace(shape=invariant.sizes))
    return state


def _flat_shapes(structure: Any, invariants: Any) -> list[TensorShape]:
    """One shape for each leaf of `structure`. There, a list of sizes is a shape too."""
    if not nest.is_nested(structure):
        return [TensorShape(invariants)]
    if not nest.is_nested(invariants) or len(invariants) != len(structure):
        raise ValueError(
            f"shape_invariants must have the structure of loop_vars, but has {invariants!r} for "
            f"{structure!r}.\n  at {user_line()}"
        )
    groups = (_flat_shapes(structure[key], invariants[key]) for key in nest.keys(structure))
    return [shape for group in groups for shape in group]


def inside_loop() -> bool:
    """Return whether the body or the condition of a loop is being built, at any depth.

    >>> tf.inside_loop()
    False
    """
    return open_function(get_default_graph()).is_in_loop
