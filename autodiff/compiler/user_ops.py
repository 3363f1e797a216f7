"""`define_op`: a user's own primitive."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec
from autodiff.compiler.c.user_expressions import UserExpression, parse
from autodiff.gradients.registry import RULES, Rule, check_op_type
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import DEFINITIONS
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor, TensorLike
from autodiff.loops.grids import Grid
from autodiff.loops.mapping import mapped
from autodiff.loops.procedures import Foreign
from autodiff.loops.writer import Writer
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.outside.user_kernels import Kernel, parameters_of, taken_by

__all__ = ["define_op"]

_LATEST: dict[str, UserOp] = {}
_NUMBERS = itertools.count(1)


class UserPrimitive(Primitive):
    """It stays out of `DEFINITIONS`, and pickles whole, so several may share a name."""

    def __init__(self, name: str, expression: UserExpression | None, elementwise: bool) -> None:
        self.expression = expression
        super().__init__(
            name,
            self._infer,
            numpy="",
            spell=_spell,
            native=self._native if expression else None,
            elementwise=elementwise,
            fresh=True,
            can_fail=True,
        )

    def __post_init__(self) -> None:
        self.rule_name = _unused_rule_name(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return UserPrimitive, (self.name, self.expression, self.elementwise)

    def outputs(self, inputs: Sequence[Spec], attributes: dict[str, Any]) -> list[Spec]:
        # A primitive's would call the kernel on small constants while the graph is built.
        return Definition.outputs(self, inputs, attributes)

    def _infer(self, *inputs: Spec, _kernel: Kernel, _narrowest: DType, **_: Any) -> list[Spec]:
        results = _kernel.outputs(inputs, widened=_narrowest is dtypes.float64)
        if self.expression and (needed := self.expression.inputs) > len(inputs):
            raise ValueError(f"`c` uses {needed} inputs")
        if not (self.elementwise or self.sympy):
            return results
        shape = specs.broadcast_shapes(*(x.shape for x in inputs))
        if len(results) != 1 or not specs.compatible(results[0].shape, shape):
            raise ValueError(
                "with `c`, `sympy` or a ufunc there is one result, of the inputs' broadcast shape "
                f"{specs.describe_shape(shape)}, but `infer` says {'; '.join(map(str, results))}"
            )
        return [results[0].like(shape)]

    def _native(self, writer: Writer, result: Spec, *inputs: Grid, **_: Any) -> Grid:
        assert self.expression is not None
        takes, own = tuple(x.dtype for x in inputs), self.expression
        return mapped(
            writer,
            result,
            Foreign("foreign", takes, result.dtype, own.weight, text=own.text),
            inputs,
        )


def _spell(*inputs: Spec, _narrowest: DType, **_: Any) -> str:
    # `_narrowest` is float16, but float64 in a program that was widened for checking.
    method = ".widened" if _narrowest is dtypes.float64 else ""
    return f"{{_kernel}}{method}({', '.join(f'{{{k}}}' for k in range(len(inputs)))})"


class UserOp:
    """What `define_op` returns. Call it on tensors. Keywords other than `name` are attributes."""

    def __init__(self, definition: UserPrimitive, kernel: Kernel, rule: Rule | None) -> None:
        self._definition, self._kernel, self._rule = definition, kernel, rule
        self._without_c = UserPrimitive(definition.name, None, definition.elementwise)
        self._without_c.sympy = definition.sympy
        self._use_rule(definition.rule_name)
        self.__name__ = definition.name

    def __call__(self, *inputs: Any, name: str | None = None, **options: Any) -> Any:
        self._check_options(options)
        if self._rule is not None:  # Only in another process is it missing.
            RULES.setdefault(self._definition.rule_name, self._rule)
        kernel = self._kernel
        with (graph_of(inputs) or get_default_graph()).as_default():
            tensors = self._tensors(inputs)
            op = self._definition_for(tensors).build(
                *tensors,
                name=name,
                _kernel=Kernel(kernel.function, kernel.infer, options) if options else kernel,
                _narrowest=dtypes.float16,
                **options,
            )
        return op.outputs[0] if len(op.outputs) == 1 else list(op.outputs)

    def _definition_for(self, inputs: Sequence[Tensor]) -> UserPrimitive:
        """In C an integer division by zero ends the process, so the kernel takes that case.

        It also takes complex inputs and results, since an expression is one of real numbers.
        """
        own = self._definition.expression
        if own and self._has_complex_numbers(inputs):
            return self._without_c
        has_integers = not all(x.dtype.is_floating for x in inputs)
        is_unsafe = own and own.divides and (has_integers or own.casts_to_integers)
        return self._without_c if is_unsafe else self._definition

    def _has_complex_numbers(self, inputs: Sequence[Tensor]) -> bool:
        given = [x.spec for x in inputs]
        try:
            results = self._kernel.outputs(given, widened=False)
        except (TypeError, ValueError):
            results = []  # Building the op raises this again, with the user's line.
        return any(x.dtype.is_complex for x in (*given, *results))

    def _use_rule(self, rule_name: str) -> None:
        self._definition.rule_name = self._without_c.rule_name = rule_name

    def _check_options(self, options: dict[str, Any]) -> None:
        if options and self._definition.expression:
            raise TypeError(
                f"{self.__name__} has a C expression, which cannot see the keywords "
                f"{sorted(options)}. Pass them as inputs."
            )
        if unknown := options.keys() - taken_by(self._kernel.function, options).keys():
            raise TypeError(f"The kernel of {self.__name__} has no keywords {sorted(unknown)}.")
        for key, value in options.items():
            if graph_of([value]):
                raise TypeError(f"Pass the tensor `{key}` to {self.__name__} by position.")
            try:
                hash(value)
            except TypeError:
                raise TypeError(
                    f"The attribute `{key}` of {self.__name__} must be hashable, as a tuple is."
                ) from None

    def _tensors(self, inputs: Sequence[Any]) -> list[Tensor]:
        """Numbers take the dtype of the float tensors, but for integers that may be indices."""
        floats = [x.dtype for x in inputs if isinstance(x, TensorLike) and x.dtype.is_inexact]
        kinds = "cfi" if self._definition.elementwise else "cf"

        def hint(value: Any) -> DType | None:
            if (
                not floats
                or graph_of([value])
                or (kind := np.asarray(value).dtype.kind) not in kinds
            ):
                return None
            return dtypes.complex_of(floats[0]) if kind == "c" else floats[0]

        return [as_tensor(value, hint(value)) for value in inputs]

    def __repr__(self) -> str:
        return f"<op {self.__name__}>"


def define_op(
    name: str,
    kernel: Callable[..., Any],
    *,
    infer: Callable[..., Any],
    gradient: Callable[..., Any] | None = None,
    c: str | None = None,
    sympy: Callable[..., Any] | None = None,
) -> UserOp:
    """Return a function that builds ops of a new type, which `kernel` computes on NumPy arrays.

    `infer` takes the inputs, which have `dtype` and `shape`, and returns the result's dtype and
    shape, or an input that has those. `gradient` is `(op, grad)`, as for `RegisterGradient`. `c`
    and `sympy` give one element of an elementwise op. Defining a name again changes no built op.

    >>> cube = tf.define_op(
    ...     "Cube",
    ...     lambda x: x**3,
    ...     infer=lambda x: (x.dtype, x.shape),
    ...     gradient=lambda op, grad: 3 * op.inputs[0] ** 2 * grad,
    ...     c="x * x * x",
    ... )
    >>> x = tf.constant(2.0)
    >>> print(cube(x).eval(), tf.gradients(cube(x), x)[0].eval())
    8.0 12.0
    """
    _check_name(name)
    _check_functions(kernel=kernel, infer=infer)
    _check_functions(
        **{k: f for k, f in [("gradient", gradient), ("sympy", sympy)] if f is not None}
    )
    if c is not None and not isinstance(c, str):
        raise TypeError(f'`c` must be a C expression such as "{{0}} * {{0}}", not {c!r}.')
    if gradient is not None and not (_takes(gradient, 2) or _needs(gradient) > 2):
        raise TypeError("`gradient` must take the op and the cotangent of each output: (op, grad).")
    is_ufunc = isinstance(kernel, np.ufunc) and kernel.signature is None and kernel.nout == 1
    expression = None if c is None else parse(c, [] if is_ufunc else _positional_names(kernel))
    definition = UserPrimitive(name, expression, elementwise=is_ufunc or c is not None)
    definition.sympy = None if sympy is None else _as_formula(sympy)
    rule = None if gradient is None else Rule(gradient, is_users=True)
    op = UserOp(definition, Kernel(kernel, infer), rule)
    _take_name(op, rule)
    return op


def _check_name(name: Any) -> None:
    check_op_type(name)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.>-]*", name):
        raise ValueError(f"{name!r} is not a valid op type. Use a letter, then letters or digits.")
    if name in DEFINITIONS or ((rule := RULES.get(name)) and not rule.is_users):
        raise ValueError(f"'{name}' is one of the library's op types. Choose another name.")


def _check_functions(**functions: Any) -> None:
    for what, function in functions.items():
        if not callable(function):
            raise TypeError(f"`{what}` must be a function, not {function!r}.")


def _take_name(op: UserOp, rule: Rule | None) -> None:
    """Make this the op that the name's rule is for. Ops of an earlier definition keep theirs."""
    name = op.__name__
    if earlier := _LATEST.get(name):
        earlier._use_rule(retired := _unused_rule_name(name))
        if name in RULES:
            RULES[retired] = RULES.pop(name)
    if rule is not None:
        if name in RULES:
            raise ValueError(f"A gradient is registered under '{name}' already. Give only one.")
        RULES[name] = rule
    op._use_rule(name)
    _LATEST[name] = op


def _unused_rule_name(name: str) -> str:
    return f"{name} (definition {next(_NUMBERS)})"


def _positional(function: Callable[..., Any]) -> list[inspect.Parameter]:
    kinds = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
    return [parameter for parameter in parameters_of(function) if parameter.kind in kinds]


def _positional_names(function: Callable[..., Any]) -> list[str]:
    return [parameter.name for parameter in _positional(function)]


def _needs(function: Callable[..., Any]) -> int:
    return sum(parameter.default is parameter.empty for parameter in _positional(function))


def _takes(function: Callable[..., Any], count: int) -> bool:
    is_variadic = any(p.kind is p.VAR_POSITIONAL for p in parameters_of(function))
    return is_variadic or _needs(function) <= count <= len(_positional(function))


def _as_formula(function: Callable[..., Any]) -> Callable[..., Any]:
    """A primitive's SymPy form, which gets the module first. The user's need not take it."""

    def formula(sympy: Any, *inputs: Any, _kernel: Kernel | None = None, **_: Any) -> Any:
        options = taken_by(function, _kernel.options if _kernel else {})
        unnamed = [p for p in _positional(function) if p.name not in options]
        needed = sum(parameter.default is parameter.empty for parameter in unnamed)
        wants_module = needed > len(inputs) or _positional_names(function)[:1] == ["sympy"]
        bound = functools.partial(function, *([sympy] if wants_module else []), **options)
        if not any(isinstance(x, np.ndarray) for x in inputs):
            return bound(*inputs)
        # An op that is not known to be elementwise gets whole arrays.
        return np.asarray(np.frompyfunc(bound, len(inputs), 1)(*inputs), object)

    return formula
