"""Each derivative of a function of traced values, from that of tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from autodiff.base.origins import user_line
from autodiff.gradients.builder import gradients
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import IDENTITY, with_shape
from autodiff.ops.base.shaping import reshape
from autodiff.ops.base.sources import placeholder
from autodiff.runtime.runner import Runner
from autodiff.runtime.state import State
from autodiff.tracing import nests
from autodiff.tracing.cells import Cell, strides_of
from autodiff.tracing.dispatch import traced_in
from autodiff.tracing.epilogue import Exportable, Exporter, Template
from autodiff.tracing.functions import Transform
from autodiff.tracing.numpy.operands import dtype_of, inexact, result, tensor
from autodiff.tracing.outside import Role
from autodiff.tracing.python.calls import call
from autodiff.tracing.python.objects import localised
from autodiff.tracing.staging.rows import open_within
from autodiff.tracing.trace import current
from autodiff.tracing.values import Scalar, TracedArray, is_number, is_python_number
from autodiff.transforms.arguments import refuse_complex_hessians
from autodiff.transforms.jacobians import jacobian
from autodiff.transforms.products import jvp
from autodiff.transforms.sparse import SparseDerivative, sparse_jacobian

Argnums = int | tuple[int, ...]


def _is_numeric(value: Any) -> bool:
    return is_number(value) or type(value) is TracedArray


def each(function: Callable[[Any], Any], value: Any) -> Any:
    """A new nest, with the function of each array and number."""
    if not nests.is_record(value):
        return function(value) if _is_numeric(value) else value
    open_within(value)
    held = nests.members(localised(value))
    return current().made(nests.rebuilt(value, {key: each(function, x) for key, x in held.items()}))


def numbers_in(value: Any) -> list[Any]:
    found: list[Any] = []
    each(found.append, value)
    return found


def like(value: Any, leaves: Sequence[Any]) -> Any:
    pending = iter(leaves)
    return each(lambda _: next(pending), value)


def _as_float(value: Any) -> Tensor:
    return tensor(value, inexact(dtype_of(value)))


class Traversal:
    """One call of the function, with new tensors to differentiate by in some arguments."""

    def __init__(self, function: Any, args: Sequence[Any], kwargs: Any, argnums: Argnums) -> None:
        positions = [
            self._position(k, len(args))
            for k in (argnums if isinstance(argnums, tuple) else [argnums])
        ]
        self.sources: list[Tensor] = []
        given = list(args)
        own = {k: self._copy(args[k], k) for k in dict.fromkeys(positions)}
        self._structure = {k: each(lambda _: 0.0, x) for k, x in own.items()}
        self._positions, self._is_single = positions, not isinstance(argnums, tuple)
        with (
            _undoing_writes([x for k, x in enumerate(args) if k not in own], kwargs),
            current().differentiating(self.sources),
        ):
            self.outcome = call(function, *(own.get(k, x) for k, x in enumerate(given)), **kwargs)
            self.outcome = each(lambda x: x.copy() if type(x) is TracedArray else x, self.outcome)

    @staticmethod
    def _position(k: int, count: int) -> int:
        if not -count <= k < count:
            raise TypeError(
                f"argnums has {k}, but the call has {count} positional arguments.\n  at "
                f"{user_line()}"
            )
        return k % count

    def _copy(self, argument: Any, position: int) -> Any:
        count, own = len(self.sources), each(self._source, argument)
        strange = [
            x
            for x in nests.leaves(own, nests.is_record)
            if not (_is_numeric(x) or x is None or type(x) is str or callable(x))
        ]
        if strange or len(self.sources) == count:
            raise TypeError(
                f"Argument {position} has a {type([*strange, argument][0]).__name__}, which "
                "cannot be differentiated by. Use arrays and numbers, "
                f"in tuples, lists, dicts or dataclasses.\n  at {user_line()}"
            )
        return own

    def _source(self, value: Any) -> Any:
        self.sources.append(source := IDENTITY(_as_float(value)))
        if type(value) is not TracedArray:
            return Scalar(source, is_python_number(value))
        blank = value.skeleton()
        return TracedArray(Cell(source, None if blank is None else strides_of(blank)))

    def as_arguments(self, leaves: Sequence[Any]) -> Any:
        """One leaf for each source, nested as the arguments are."""
        found = like(self._structure, leaves)
        return (
            found[self._positions[0]]
            if self._is_single
            else tuple(found[k] for k in self._positions)
        )

    def pulled_back(self, ys: list[Tensor], cotangents: list[Tensor] | None) -> Any:
        found = gradients(ys, self.sources, cotangents, unconnected_gradients="zero")
        return self.as_arguments(
            [
                result(with_shape(as_tensor(g), x.spec.shape))
                for g, x in zip(found, self.sources, strict=True)
            ]
        )


@contextmanager
def _undoing_writes(*arguments: Any) -> Iterator[None]:
    contents = {x.cell: x.cell.content for x in traced_in(arguments) if type(x) is TracedArray}
    contents = {cell: x.copy() if type(x) is np.ndarray else x for cell, x in contents.items()}
    yield
    for cell, content in contents.items():
        if cell.content is not content:
            cell.replace(content)


def _matching(values: Any, others: Sequence[Tensor], what: str) -> list[Tensor]:
    given = numbers_in(values)
    if len(given) == len(others):
        found = [tensor(x, other.dtype.numpy) for x, other in zip(given, others, strict=True)]
        if all(
            x.shape.is_compatible_with(other.shape) for x, other in zip(found, others, strict=True)
        ):
            return found
    shapes = [tuple(x.shape.as_list()) for x in others]
    raise ValueError(
        f"{what} must have the shapes {shapes}, not {[np.shape(x) for x in given]}.\n  at "
        f"{user_line()}"
    )


def _loss(value: Any) -> Tensor:
    if not _is_numeric(value) or np.size(value) != 1 or dtype_of(value).kind == "c":
        found = (
            f"{dtype_of(value)} of shape {np.shape(value)}"
            if _is_numeric(value)
            else f"a {type(value).__name__}"
        )
        raise TypeError(
            f"grad needs a function that returns one real number, not {found}. Sum it, or use "
            f"jacobian or has_aux=True.\n  at {user_line()}"
        )
    return reshape(y, []) if (y := _as_float(value)).spec.rank else y


@dataclass
class Derivative(Transform):
    argnums: Argnums = 0

    def __post_init__(self) -> None:
        given = tuple(self.argnums) if isinstance(self.argnums, list | tuple) else (self.argnums,)
        if not given or not all(isinstance(k, int | np.integer) for k in given):
            raise TypeError(
                f"argnums must be an integer or a tuple of them, not {self.argnums!r}.\n  at "
                f"{user_line()}"
            )
        self.argnums, self._positions = (
            given if isinstance(self.argnums, list | tuple) else self.argnums,
            given,
        )

    def role(self, position: int | None) -> Role:
        return Role.DIFFERENTIATED if position in self._positions else Role.COPY


@dataclass
class Gradient(Derivative):
    has_aux: bool = False
    with_value: bool = False
    name = "grad"

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        traversal = Traversal(function, args, kwargs, self.argnums)
        outcome = traversal.outcome
        if self.has_aux and not (type(outcome) in (tuple, list) and len(outcome) == 2):
            raise TypeError(
                f"With has_aux=True, the function must return a pair.\n  at {user_line()}"
            )
        slopes = traversal.pulled_back([_loss(outcome[0] if self.has_aux else outcome)], None)
        return (
            (outcome, slopes)
            if self.with_value
            else (slopes, outcome[1])
            if self.has_aux
            else slopes
        )


@dataclass
class Jacobian(Derivative):
    mode: str = "auto"
    is_hessian: bool = False
    name = "jacobian"

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        traversal = self._traversal(function, args, kwargs)

        def blocks(y: Any) -> Any:
            found = jacobian(
                _as_float(y), traversal.sources, self.mode, unconnected_gradients="zero"
            )
            return traversal.as_arguments(list(map(result, found)))

        return each(blocks, _results(traversal))

    def _traversal(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Traversal:
        traversal = Traversal(function, args, kwargs, self.argnums)
        refuse_complex_hessians(traversal.sources if self.is_hessian else [])
        return traversal


def _results(traversal: Traversal) -> Any:
    outcome = traversal.outcome
    if not numbers_in(outcome):
        raise TypeError(
            f"The function must return arrays or numbers, not a {type(outcome).__name__}.\n  at "
            f"{user_line()}"
        )
    return outcome


class _Sparse(Exportable):
    def __init__(self, derivative: SparseDerivative) -> None:
        self._derivative = derivative

    def template(self, exporter: Exporter) -> Template:
        values, sparsity = exporter.fetched(self._derivative.values), self._derivative.sparsity
        return lambda run: sparsity.to_scipy(values(run))


@dataclass
class SparseJacobian(Jacobian):
    name = "sparse_jacobian"

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        traversal = self._traversal(function, args, kwargs)
        if len(traversal.sources) != 1 or nests.is_record(traversal.outcome):
            raise TypeError(
                f"A sparse derivative is that of one array by one array.\n  at {user_line()}"
            )
        y = _as_float(_results(traversal))
        return _Sparse(
            sparse_jacobian(y, traversal.sources[0], self.mode, unconnected_gradients="zero")
        )


class HessianProduct(Derivative):
    name = "hvp"

    def role(self, position: int | None) -> Role:
        return Role.DIFFERENTIATED if position in (0, 1) else Role.COPY

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if len(args) < 2:
            raise TypeError(
                "This function takes a point and a vector, and then any others.\n  at "
                f"{user_line()}"
            )
        # The Hessian is symmetric, and a second reverse pass need not compute any loop again.
        traversal = Traversal(
            lambda *given: Gradient()(function, given, kwargs), (args[0], *args[2:]), {}, 0
        )
        return traversal.pulled_back(
            list(map(tensor, numbers_in(traversal.outcome))),
            _matching(args[1], traversal.sources, "The vector"),
        )


class Pushforward(Transform):
    """Its two arguments are the function's, and their tangents."""

    name = "jvp"

    def role(self, position: int | None) -> Role:
        return Role.DIFFERENTIATED

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        point, tangents = args
        traversal = Traversal(function, point, {}, tuple(range(len(point))))
        ys, directions = (
            list(map(_as_float, numbers_in(_results(traversal)))),
            _matching(tangents, traversal.sources, "The tangents"),
        )
        found = jvp(ys, traversal.sources, directions, unconnected_gradients="zero")
        return traversal.outcome, like(
            traversal.outcome,
            [result(with_shape(t, y.spec.shape)) for t, y in zip(found, ys, strict=True)],
        )


class _Pullback(Exportable):
    def __init__(self, traversal: Traversal) -> None:
        self._traversal, self._ys = traversal, list(map(_as_float, numbers_in(_results(traversal))))

    def __call__(self, cotangent: Any) -> Any:
        return self._traversal.pulled_back(
            self._ys, _matching(cotangent, self._ys, "The cotangent")
        )

    def template(self, exporter: Exporter) -> Template:
        """Outside the trace it computes the function again, from the arrays that this call read."""
        seeds, own = (
            [placeholder(y.dtype, y.shape, "cotangent") for y in self._ys],
            Exporter(exporter.outside),
        )
        found = own.template(self._traversal.pulled_back(self._ys, seeds), is_result=True)
        graph, runners = exporter.trace.graph, list[Runner]()
        exporter.later.append(
            lambda inputs, backend: runners.append(
                Runner(graph, list(own.fetches), [*inputs, *seeds], backend)
            )
        )

        def bound_to(run: Any) -> Callable[[Any], Any]:
            feeds = [np.array(x) for x in run.feeds]

            def pullback(cotangent: Any) -> Any:
                given = (
                    [cotangent]
                    if len(seeds) == 1 and not nests.is_record(cotangent)
                    else [x for x in nests.leaves(cotangent, nests.is_record) if x is not None]
                )
                if len(given) != len(seeds):
                    raise ValueError(
                        f"The cotangent must have {len(seeds)} arrays, as the value has.\n  at "
                        f"{user_line()}"
                    )
                return found(
                    run._replace(results=runners[0].run([*feeds, *given], State()), built={})
                )

            return pullback

        return bound_to


class Pullback(Pushforward):
    name = "vjp"

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        traversal = Traversal(function, args, {}, tuple(range(len(args))))
        return traversal.outcome, _Pullback(traversal)
