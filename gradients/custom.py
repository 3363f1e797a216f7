"""`custom_gradient`, a function that brings its own rule, and the straight-through estimator."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from autodiff.base import nest
from autodiff.base.internals import internals
from autodiff.base.origins import user_line
from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.custom_parts import captured_by, shares_of_captures, within_rule_of
from autodiff.gradients.registry import Rule, gradient_of
from autodiff.gradients.sweep import Sweep
from autodiff.graph import analysis
from autodiff.graph.composites import Composite
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys, graph_of
from autodiff.graph.tensor import Operation, Tensor, TensorLike, number_of, origin_of
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import IDENTITY, stop_gradient
from autodiff.ops.state import state

__all__ = ["custom_gradient", "grad_pass_through"]

CUSTOM_GRADIENT = Composite(
    "IdentityN",
    lambda *inputs, results, covered: inputs[:results],
)
"""Passes on a function's results. After them its inputs are the `covered` arguments and variables,
for which the function's rule answers, and then any other tensors that the results depend on."""


def custom_gradient(f: Callable[..., Any] | None = None) -> Any:
    """Decorate a function that returns its result and a function from cotangents to gradients.

    If it reads trainable variables, that function takes `variables=` too, and returns the gradients
    of the arguments and the list of the variables' gradients. Any other tensor that it captures
    gets its gradient through the function's own ops. A rule may use the result, which at higher
    orders has the slope that the rule gives it.

    >>> @tf.custom_gradient
    ... def reversed_gradient(x):
    ...     return x, lambda cotangent: -cotangent
    >>> x = tf.constant(1.0)
    >>> print(tf.gradients(reversed_gradient(x), x)[0].eval())
    -1.0
    """
    if f is None:
        return custom_gradient
    if not callable(f):
        raise TypeError(f"custom_gradient decorates a function, not {f!r}.")

    @functools.wraps(f)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        if graph_of(nest.flatten(kwargs)):
            raise ValueError(
                f"Pass tensors to {wrapped.__name__} by position, to get their gradients."
            )
        # A method's own object is not one of the arguments that are differentiated.
        owner = args[:1] if args and not _is_convertible(args[0]) else ()
        with (graph_of(nest.flatten(args)) or get_default_graph()).as_default():
            return _call(functools.partial(f, *owner, **kwargs), args[len(owner) :])

    return wrapped


def _is_convertible(value: Any) -> bool:
    plain = int | float | complex | str | bytes | TensorLike
    return isinstance(value, plain) or nest.is_nested(value) or hasattr(value, "__array__")


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


def _call(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    graph = get_default_graph()
    arguments = [IDENTITY(as_tensor(value)) for value in nest.flatten(args)]
    first_op = internals(graph).last_number + 1
    returned = function(*nest.pack_sequence_as(args, arguments))
    if not (_is_pair(returned) and callable(returned[1])):
        raise TypeError(
            "A custom_gradient function must return its result and its gradient function, "
            f"not {returned!r}.\n  at {user_line()}"
        )
    structure, rule = returned
    results = [as_tensor(value) for value in nest.flatten(structure)]
    variables = _variables_behind(results, first_op)
    if variables and not _takes_variables(rule):
        raise TypeError(
            f"This custom_gradient function reads the variables {variables}, so its gradient "
            f"function must take the keyword `variables`.\n  at {user_line()}"
        )
    covered = [*arguments, *(variable.read_value() for variable in variables)]
    handles = {variable.handle for variable in variables}
    others = [
        state.read(x) if x.op.definition is state.VARIABLE else x
        for x in captured_by(results, arguments, first_op)
        if x not in handles
    ]
    op = CUSTOM_GRADIENT.build(
        *results, *covered, *others, results=len(results), covered=len(covered)
    )
    internals(op).function_ops = range(first_op, number_of(op))
    internals(op).gradient_function = _as_rule(rule, len(arguments), variables)
    return nest.pack_sequence_as(structure, op.outputs)


def _variables_behind(results: list[Tensor], first_op: int) -> list[Any]:
    reached = analysis.upstream(results, lambda node: number_of(analysis.op_of(node)) >= first_op)
    trainable = results[0].graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
    return sorted((v for v in trainable if v.handle.op in reached), key=lambda v: v.name)


def _takes_variables(rule: Callable[..., Any]) -> bool:
    parameters = inspect.signature(rule).parameters
    return "variables" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _as_rule(
    function: Callable[..., Any], arguments: int, variables: list[Any]
) -> Callable[..., Any]:
    @functools.wraps(function)
    def rule(op: Operation, *grads: Tensor | None) -> Sequence[Any]:
        returned = function(*grads, variables=variables) if variables else (function(*grads), ())
        if not _is_pair(returned):
            raise ValueError(
                "A gradient function that is given `variables` must return the gradients of the "
                f"arguments and the list of the variables' gradients, not {returned!r}, in the "
                f"{origin_of(op)}"
            )
        groups = list(map(nest.flatten, returned))
        if list(map(len, groups)) != [arguments, len(variables)]:
            raise ValueError(
                f"The gradient function returned {len(groups[0])} gradients for {arguments} "
                f"arguments, and {len(groups[1])} for {len(variables)} variables, in the "
                f"{origin_of(op)}"
            )
        return [*groups[0], *groups[1]]

    return rule


@gradient_of(CUSTOM_GRADIENT, takes_sweep=True)
def CustomGradient(op: Operation, sweep: Sweep) -> None:
    own = internals(op).gradient_function
    assert own is not None
    masks = [share and share.mask for share in map(sweep.arriving, op.outputs)]

    @functools.wraps(own)
    def rule(op: Operation, *grads: Tensor | None) -> Sequence[Any]:
        pairs = zip(grads, masks, strict=True)
        weights = [None if grad is None else Cotangent(grad, mask) for grad, mask in pairs]
        with within_rule_of(op):
            to_captures = shares_of_captures(op, weights, sweep)
            return [*[None] * len(grads), *own(op, *grads), *to_captures]

    sweep.apply(Rule(rule, is_users=True), op)


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that has the value of `f`, and the derivatives of the identity.

    Each result's gradient goes to the argument in its place, and none to what else `f` uses.

    >>> x = tf.constant(1.25)
    >>> y = 3 * tf.grad_pass_through(tf.round)(x)
    >>> print(y.eval(), tf.gradients(y, x)[0].eval())
    3.0 3.0
    """
    if not callable(f):
        raise TypeError(f"grad_pass_through takes a function, not {f!r}.")

    @public
    @functools.wraps(f)
    def passing(*args: Any, **kwargs: Any) -> Any:
        arguments = nest.map_structure(as_tensor, args)
        returned = f(*arguments, **kwargs)
        xs, ys = nest.flatten(arguments), nest.flatten(returned)
        if len(xs) != len(ys):
            raise ValueError(
                f"grad_pass_through needs one result for each argument, not {len(ys)} for "
                f"{len(xs)}. Pass the other arguments by keyword.\n  at {user_line()}"
            )
        return nest.pack_sequence_as(returned, list(map(_instead_of, xs, map(stop_gradient, ys))))

    return passing


@custom_gradient
def _instead_of(x: Tensor, value: Tensor) -> Any:
    return value, lambda cotangent: (cotangent, None)
