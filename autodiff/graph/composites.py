"""Ops that keep their own type in the user's graph, and are made of other ops when compiled."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from autodiff.base.specs import Spec
from autodiff.graph.definitions import Definition
from autodiff.graph.tensor import Graph, Tensor

PARAMETER = Definition("Parameter", lambda *, spec: spec)
"""A value that comes from outside: an input of an expansion, or a loop variable in a body."""


class Expansion(NamedTuple):
    """A composite written out in a graph of its own."""

    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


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

    def expansion(self, inputs: Sequence[Spec], attributes: dict[str, Any]) -> Expansion:
        return _trace(self, tuple(inputs), tuple(attributes.items()))

    def _infer_by_expanding(self, *inputs: Spec, **attributes: Any) -> list[Spec]:
        return [tensor.spec for tensor in self.expansion(inputs, attributes).outputs]


@functools.lru_cache(maxsize=1024)
def _trace(
    composite: Composite, inputs: tuple[Spec, ...], attributes: tuple[tuple[str, Any], ...]
) -> Expansion:
    with Graph().as_default():
        parameters = tuple(PARAMETER(spec=spec) for spec in inputs)
        return Expansion(parameters, tuple(composite.expand_here(parameters, dict(attributes))))
