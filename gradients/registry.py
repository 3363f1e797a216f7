"""The one table of gradient rules, ours and users'.

A rule is `(op, *grads) -> grads`: from one cotangent for each output to one for each input. It
builds only ordinary ops, so what it builds can be differentiated again.

The cotangent of a complex number x + iy is d/dx + i d/dy. A holomorphic op multiplies that by the
conjugate of its slope. `adjusting.py` conjugates, so such a rule is the one for real numbers.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.graph.op_types import OpType
from autodiff.graph.tensor import Operation, number_of

__all__ = ["NoGradient", "NotDifferentiable", "RegisterGradient"]

Grads = Any
"""What a rule returns: a sequence with a cotangent or None for each input, or the only one."""

Function = TypeVar("Function", bound=Callable[..., Any])


class Slope(enum.IntEnum):
    """What a rule multiplies the cotangent by, and so whether a zero may come out as NaN."""

    CONSTANT = 0
    """A finite number, whatever the inputs are."""
    SMOOTH = 1
    """Something that is finite where the inputs are."""
    SINGULAR = 2


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Any]
    is_users: bool = False
    linear: bool = False
    """The op only moves and adds elements, so the rule also tells which inputs a mask covers."""
    adjoint: bool = False
    """It takes and gives complex cotangents as they are: it conjugates for itself, or its slope is
    real. So does a user's rule, a linear one, and that of an op with no complex output."""
    footprint: Callable[..., Any] | None = None
    """For an op that is not linear, the rule of a linear op that mixes the same elements."""
    reduces: bool = False
    """With a `footprint`: each input element goes into one output, so the rule is a product."""
    slope: Slope | Callable[..., Slope] = Slope.SINGULAR
    """A function gets the value of each input that is a finite constant, and None for the rest."""
    leaves_out: tuple[int, ...] | Callable[[Operation], tuple[int, ...]] = ()
    """The inputs of which the op may use only a part. Masks begin there."""
    of_rows: Callable[..., Any] | None = None
    """Given `(op, rows)`, the rows of each input that those rows of the output came from."""
    transparent: bool = False
    """The output is the input, so the two share one cotangent."""
    takes_wanted: bool = False
    """It gets the keyword `wanted`, a boolean for each input, since each costs it something."""
    takes_sweep: bool = False
    """It is called as `(op, sweep)`, and takes and adds cotangents itself. For control flow."""

    def is_conjugated(self, op: Operation) -> bool:
        """Whether the builder conjugates around it."""
        is_own = self.adjoint or self.linear or self.is_users
        return not is_own and any(y.dtype.is_complex for y in op.outputs)


RULES: dict[str, Rule | None] = {}
"""By op type, or by the name that `gradient_override_map` gives. None is "not differentiable"."""


def every_input(op: Operation) -> tuple[int, ...]:
    return tuple(range(len(op.inputs)))


def check_op_type(name: Any) -> None:
    if not isinstance(name, str):
        raise TypeError(f"An op type must be a string, not {name!r}.")


def _register(name: str, rule: Rule | None) -> None:
    check_op_type(name)
    if name in RULES:
        raise KeyError(
            f"A gradient is registered under '{name}' already. Register yours under a new name, "
            "and choose it with Graph.gradient_override_map."
        )
    RULES[name] = rule


def gradient_of(*definitions: OpType, **traits: Any) -> Callable[[Function], Function]:
    """Register one of our rules. An elementwise one may leave its results broadcast."""

    def register(function: Function) -> Function:
        for definition in definitions:
            _register(definition.name, Rule(function, **traits))
        return function

    return register


def also_named(definition: OpType, *names: str) -> None:
    """Let `gradient_override_map` choose an op's rule by TensorFlow's other types for that op."""
    for name in names:
        _register(name, RULES[definition.name])


def not_differentiable(*definitions: OpType) -> None:
    for definition in definitions:
        _register(definition.name, None)


def rule_name(op: Operation) -> str:
    return internals(op).gradient_name or op.definition.rule_name


def passes_gradient(op: Operation) -> bool:
    """False only if declared not differentiable. A missing rule is an error when it is needed."""
    return RULES.get(rule_name(op), True) is not None


def has_float_output(op: Operation) -> bool:
    return any(is_differentiable(y.dtype) for y in op.outputs)


def is_transparent(op: Operation) -> bool:
    """Whether the op's output is its input. An op that only borrows such a rule is not."""
    rule = RULES.get(rule_name(op))
    return internals(op).gradient_name is None and rule is not None and rule.transparent


def follows_functions(op: Operation) -> bool:
    """Whether the op has functions and their derivative, and not a formula of its own for one."""
    rule = RULES.get(rule_name(op)) if op.definition.owns_functions else None
    return rule is not None and rule.takes_sweep


def has_users_rule(op: Operation) -> bool:
    rule = RULES.get(rule_name(op))
    return internals(op).gradient_function is not None or (rule is not None and rule.is_users)


def answers_for(op: Operation, inner: Operation) -> bool:
    """Whether `inner` is part of the `custom_gradient` function whose rule `op` has."""
    return number_of(inner) in internals(op).function_ops


def answered_for(ops: Iterable[Operation]) -> set[int]:
    """The numbers of all that these ops answer for."""
    return {number for op in ops for number in internals(op).function_ops}


class RegisterGradient:
    """A decorator that registers a rule under an op type, or under a name of your choice.

    >>> @tf.RegisterGradient("Reversed")
    ... def reversed_gradient(op, grad):
    ...     return -grad
    >>> x = tf.constant(1.0)
    >>> with x.graph.gradient_override_map({"Identity": "Reversed"}):
    ...     y = tf.identity(x)
    >>> print(tf.gradients(y, x)[0].eval())
    -1.0
    """

    def __init__(self, op_type: str) -> None:
        check_op_type(op_type)
        self._op_type = op_type

    def __call__(self, f: Function) -> Function:
        if not callable(f):
            raise TypeError(f"RegisterGradient decorates a function, not {f!r}.")
        _register(self._op_type, Rule(f, is_users=True))
        return f


def NoGradient(op_type: str) -> None:
    """Declare that no gradient passes through ops of this type, or overridden by this name.

    >>> tf.NoGradient("Blocked")
    >>> x = tf.constant(1.0)
    >>> with x.graph.gradient_override_map({"Square": "Blocked"}):
    ...     print(tf.gradients(tf.square(x), x))
    [None]
    """
    _register(op_type, None)


NotDifferentiable = NoGradient
