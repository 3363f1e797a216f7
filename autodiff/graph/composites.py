"""Ops that keep their own type in the user's graph, and are made of other ops when compiled."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from autodiff.base.internals import internals
from autodiff.base.specs import Spec
from autodiff.graph.definitions import Definition
from autodiff.graph.functions import PARAMETER
from autodiff.graph.tensor import Function, Graph, Tensor


class Composite(Definition):
    """An op given by `expand(*tensors, **attributes)`, whose attributes must be hashable.

    Its shape rule is its expansion's unless `infer` is given, and so is its gradient unless a rule
    is registered. It needs a rule wherever the expansion has a kink that the op lacks.
    """

    def __init__(
        self,
        name: str,
        expand: Callable[..., Tensor | Sequence[Tensor]],
        *,
        infer: Callable[..., Spec | Sequence[Spec]] | None = None,
        sympy: Callable[..., Any] | None = None,
        **traits: Any,
    ) -> None:
        super().__init__(name, infer or self._infer_by_expanding, **traits)
        self.expand = expand
        self.sympy = sympy
        self.has_own_shape_rule = infer is not None

    def expand_here(self, inputs: Sequence[Tensor], attributes: dict[str, Any]) -> list[Tensor]:
        outputs = self.expand(*inputs, **attributes)
        return [outputs] if isinstance(outputs, Tensor) else list(outputs)

    def expansion(self, inputs: Sequence[Spec], attributes: dict[str, Any]) -> Function:
        """The op written out, as the top level of a graph of its own."""
        return _trace(self, tuple(inputs), tuple(attributes.items()))

    def _infer_by_expanding(self, *inputs: Spec, **attributes: Any) -> list[Spec]:
        return [tensor.spec for tensor in self.expansion(inputs, attributes).results]


@functools.lru_cache(maxsize=1024)
def _trace(
    composite: Composite, inputs: tuple[Spec, ...], attributes: tuple[tuple[str, Any], ...]
) -> Function:
    return traced(functools.partial(composite.expand, **dict(attributes)), inputs)


def traced(build: Callable[..., Tensor | Sequence[Tensor]], inputs: Sequence[Spec]) -> Function:
    """What `build` makes of some tensors, as the top level of a graph of its own."""
    with Graph().as_default() as graph:
        function = internals(graph).top
        function.parameters = [PARAMETER(spec=spec) for spec in inputs]
        outputs = build(*function.parameters)
        function.results = [outputs] if isinstance(outputs, Tensor) else list(outputs)
        return function
